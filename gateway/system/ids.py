"""Call ids: short enough to type, and in the order of time, which keeps the journal's index cheap."""

import itertools
import random

_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"
_PAIRS = [first + second for first in _LETTERS for second in _LETTERS]
_EPOCH = 1_767_225_600
# An odd step visits every tail once, and keeps neighbours far apart, so that a typo names no other call.
_tails = itertools.count(random.SystemRandom().getrandbits(30), 0x278DDE6D)


def new_id(now: float) -> str:
    return _spelt(now, next(_tails) % 2**30)


def ordered_id(now: float) -> str:
    """In the order of time to the millisecond, where a call's is to the second."""
    return _spelt(now, int(now % 1 * 1024) << 20 | next(_tails) % 2**20)


def _spelt(now: float, tail: int) -> str:
    number = (int(now) - _EPOCH) % 2**30 << 30 | tail
    return "".join([_PAIRS[number >> shift & 1023] for shift in (50, 40, 30, 20, 10, 0)])
