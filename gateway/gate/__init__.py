"""The gate. It alone moves a call from state to state, and it alone sends a server work.

Other folders import only the names below. To read it, take its files in this order:

- intake.py       A request is refused, joins an earlier call, or becomes a new one.
- mutation.py     A mutation's life, from its arrival to its outcome.
- transitions.py  Each step of that life, as a plain function of a journal transaction.
- sending.py      The one place where bytes leave for a server.
- read.py         A read's life. It is decided in memory, so reads go on while the journal is out.
- restore.py      An operator's restore, which passes the rules by and takes the same steps.
- inspections.py  What lifts the lock.
- recovery.py     What a crash, a silent machine and time do to calls.
- gate.py         What agents, operators and the server may ask for; lookups.py, what they may look at.
- memory.py, waiters.py, turns.py: the calls in memory, who waits for them, and whose turn it is.
- watchers.py     How evidence and restore points get their turn before and after a mutation.

Every step obeys `core.rules.decide`, the seven rules, and `core.calls.TABLE`, the legal moves. A mutation's
step runs under the project's lock, and memory follows from the journal's events.

The promises, each with the function that keeps it and its test in tests/promises/test_promises.py:

1. A mutation is on disk as running before its first byte leaves.
   `Mutation._attempt` sends only once `transitions.start` has returned true from a synced commit
   (`journal.sqlite` and `journal.postgres`, for a durable write).
   test_1_a_mutation_is_on_disk_as_running_before_it_leaves
2. It is sent at most once.
   `core.calls.TABLE` has no way back from running, `Sender.converse` never tries twice, and
   `Intake._repeated` joins a repeat to the call that it repeats. Below it, `upstream.http` follows no
   redirect of a call, and raises `NotSent` only on proof.
   test_2_a_mutation_is_sent_at_most_once
3. Refused and cancelled mean never sent.
   `transitions.unsent` and `transitions.decided` leave a running mutation alone. The one exception is
   `Declined`, which only the gateway's own tools and checks raise, before they touch anything.
   test_3_refused_and_cancelled_mean_never_sent
4. The transaction that marks a call running checks every rule again.
   `transitions.start`.
   test_4_the_start_checks_every_rule_again
5. An approval covers one call, as shown, to that server and project folder, once.
   `transitions.decided` checks the card's version, which the console and `ecluse watch` always give, and
   `transitions.start` its tool, destination and budget.
   test_5_an_approval_covers_one_call_to_one_server
6. The lock is a query over unknown results without an inspection.
   `journal.records.Records.locked`, which `transitions.facts_of` asks, and `read.refusal` does not.
   test_6_only_an_inspection_lifts_the_lock
7. What nothing classifies is mutating, and an error refuses the mutation.
   `core.classify.classify`; `Mutation._write_or_hold_back` and `Mutation.run` for errors;
   `sending.look` for the gateway's own reads, classified too but for built-in connectors' scripts.
   test_7_doubt_and_errors_send_nothing
8. An agent's credential cannot approve, lift a stop or loosen anything.
   `operators.access.LocalAccess.admit` guards the methods that do; `inspections.inspect_as_agent` has
   the rest. With a token of its own, a hook lifts a stop on the user's next message: `agents.hook_endpoint`.
   test_8_an_agent_loosens_nothing
9. Outcomes are never rewritten.
   `core.calls.move` has no way out of a finished state; `transitions.finish` adds a late answer beside it.
   test_9_an_outcome_is_never_rewritten

tests/promises/test_machine.py holds all nine over random histories of this very code.

Where nothing may be awaited:

- From `Intake._repeated` until the waiter attends the call, or two repeats could both become new calls.
- From `Mutation._can_leave_at_once` to `transitions.start`, so that nothing slow precedes a call's row.
- From `Mutation._is_wanted` to `transitions.start`: a call starts only while its agent is waiting.
- Inside a transition. It may run twice after a rollback, so it changes nothing but its transaction.

And a mutation that timed out keeps its turn until the lock is committed (`Mutation._record_silence`).
If the commit of `start` stalls, a read may borrow the turn: the mutation is then running, and waits for it.
"""

from .gate import Gate, open_gate
from .intake import Request
from .lookups import Lookups
from .memory import Machine, TrackedCall
from .read import Relay
from .restore import Restore
from .sending import NotARead, look, send_restore, unusable_looks
from .transitions import recover
from .turns import Turn
from .waiters import Pending, Question, Waiter
from .watchers import Attempt, Card, CardWork, Watcher

__all__ = [
    "Attempt",
    "Card",
    "CardWork",
    "Gate",
    "Lookups",
    "Machine",
    "NotARead",
    "Pending",
    "Question",
    "Relay",
    "Request",
    "Restore",
    "TrackedCall",
    "Turn",
    "Waiter",
    "Watcher",
    "look",
    "open_gate",
    "recover",
    "send_restore",
    "unusable_looks",
]
