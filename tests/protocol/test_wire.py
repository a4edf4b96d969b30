"""The parsers that every door shares."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecluse.protocol import wire
from ecluse.protocol.replies import messages_in, number_of
from ecluse.protocol.sse import EventParser

QUICK = settings(max_examples=100, derandomize=True, database=None, deadline=None)
TEXT = st.text('"\\,[{:ud8é\0\n\u2028\U0001f600', max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=15,
)


def count(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(count, children))


@QUICK
@given(VALUES, st.booleans())
def test_a_value_is_the_same_parsed_stored_and_sent(value, escaped):
    parsed = wire.parse(json.dumps(value, ensure_ascii=escaped).encode())
    assert repr(parsed) == repr(json.loads(wire.text(parsed))) == repr(json.loads(wire.encode(parsed)))
    assert repr(parsed) == repr(value)


@QUICK
@given(VALUES)
def test_values_are_counted_whatever_their_strings_hold(value):
    data, values = wire.text([value] * 4).encode(), 4 * count(value) + 1
    assert wire.parse(data, values=2 * values) == [value] * 4
    with pytest.raises(wire.BadJson, match="json_values"):
        wire.parse(data, values=values - 2)


def test_the_depth_limit_is_exact_and_whatever_is_taken_can_be_sent():
    for depth in (128, 300):
        data = b"[" * depth + b"]" * depth
        assert wire.encode(wire.parse(data, depth)) == data
        with pytest.raises(wire.BadJson, match="json_depth"):
            wire.parse(data, depth - 1)


@QUICK
@given(st.sampled_from([b"\n", b"\r", b"\r\n"]), st.lists(st.integers(0, 90), max_size=8))
def test_events_are_the_same_however_the_stream_is_cut(newline, cuts):
    stream = b"\xef\xbb\xbfdata: a\ndata:  b\n\n: note\ndatas: no\n\n"
    stream += b"id: 7\nretry: 250\ndata:\n\ndata:\xff\n\ndata: c"
    stream = stream.replace(b"\n", newline)
    parser, cuts = EventParser(), [0, *sorted(cuts), len(stream)]
    events = [event for at in range(len(cuts) - 1) for event in parser.feed(stream[cuts[at] : cuts[at + 1]])]
    assert events == [b"a\n b", b"\xff"]
    assert (parser.last_id, parser.retry_seconds, parser.buffered) == ("7", 0.25, 7)


def test_an_id_counts_once_its_event_is_whole_and_a_retry_has_no_cap():
    parser = EventParser()
    parser.feed(b"retry: 90000\nid: 1\n\nid: a\0b\n\nid: 2\ndata: cut")
    assert (parser.last_id, parser.retry_seconds) == ("1", 90)
    parser.restart()
    assert (parser.feed(b"data: whole\n\n"), parser.last_id) == ([b"whole"], "1")


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        (rb"\ud83c", "\ufffd"),
        (rb"\uDF0A a", "\ufffd a"),
        (rb"\ud83c\ud83c\udf0a", "\ufffd🌊"),
        (rb"\\ud83c \\\ud83c", "\\ud83c \\\ufffd"),
        ("🌊港é".encode() + "🌊".encode()[:2], "🌊港é\ufffd"),
        ("港".encode()[:2] + b"...", "\ufffd..."),
        ("\ud83c".encode(errors="surrogatepass"), "\ufffd"),
    ],
)
def test_half_a_character_is_replaced_in_a_reply_and_refused_in_a_request(sent, read):
    data = b'{"text":"%b"}' % sent
    [(message, stored)] = messages_in(data, 8, 100)
    assert message == wire.parse(stored) == {"text": read}
    with pytest.raises(wire.BadJson):
        wire.parse(data)


def test_only_a_whole_number_is_one_of_the_gateways_ids():
    assert [number_of(id) for id in (7, 7.0, "7")] == [7] * 3
    assert [number_of(id) for id in (7.5, True, "7a", None, [7])] == [None] * 5
