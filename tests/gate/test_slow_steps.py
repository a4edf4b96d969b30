"""Cancels, reloads and faults that come in the middle of a step, on a clock that the test moves."""

from ecluse.gate import recovery
from ecluse.journal.writer import PATIENCE_SECONDS
from support.scripted import scripted
from support.simulation import PlantedFault


async def changes_and_stops_still_work(history):
    wish = await history.build()
    history.spawn("eve stops bob", history.gate.stop, ["bob"])
    await history.rest()
    assert wish.told.state == "succeeded" and history.lookups.agent_state("bob").stopped


@scripted
async def test_a_call_that_is_cancelled_while_the_journal_hangs_blocks_nothing(history):
    await history.build()
    await history.loop.run_until_idle()
    assert [call.state for call in history.lookups.awaited_calls("ada")] == ["new"]
    await history.cancel()
    for _ in range(2):
        await history.advance(PATIENCE_SECONDS, journal_hangs=True)
    await history.rest()
    assert not history.judge.ledger and not history.disk.unfinished()
    await changes_and_stops_still_work(history)


@scripted
async def test_a_call_that_is_cancelled_before_it_is_recorded_leaves_no_card(history):
    await history.call("ada", "shop", "build", "agent")
    await history.loop.run_until_idle()
    assert [call.state for call in history.lookups.awaited_calls("ada")] == ["new"]
    await history.cancel()
    await history.advance(0.1)
    assert [(call.state, call.reason) for call in history.disk.history(9)] == [
        ("cancelled", "client_cancelled")
    ]


@scripted
async def test_a_reload_that_overtakes_the_start_binds_it(history):
    await history.build()
    await history.loop.run_until_idle()
    history.spawn("eve reloads", history.reconfigure, lambda: {"confirm": {"editor"}})
    await history.catch_up()
    assert [call.state for call in history.disk.unfinished()] == ["awaiting_approval"]
    assert not history.judge.ledger


@scripted
async def test_two_failed_batches_keep_the_later_record_of_a_read(history):
    history.servers.slowness = 0.5  # Enough to hold every answer.
    await history.call("ada", "editor", "look", "agent")
    await history.loop.run_until_idle()
    while not history.judge.ledger:
        await history.let_go()
        await history.loop.run_until_idle()
    history.servers.slowness = 0
    await history.advance(0.1, journal_hangs=True)
    await history.let_go()
    await history.advance(0.1, journal_hangs=True)
    history.fates = ["failed"]
    await history.advance(3)
    assert [call.state for call in history.disk.history(9)] == ["succeeded"]


@scripted
async def test_a_follower_that_raises_stops_the_gateway(history):
    def follow(event):
        raise PlantedFault

    history.hear = follow
    history.spawn("eve stops bob", history.gate.stop, ["bob"])
    await history.catch_up()
    assert isinstance(history.faults.pop(), PlantedFault) and history.lookups.agent_state("bob").stopped


@scripted
async def test_the_loop_that_expires_calls_starts_again_after_a_fault(history):
    expire, planted = recovery._expire, [PlantedFault()]

    def fail_once(*args):
        if planted:
            raise planted.pop()
        expire(*args)

    history.patch.setattr(recovery, "_expire", fail_once)
    await history.call("ada", "shop", "build", "agent")
    await history.catch_up()
    await history.hang_up()
    [card] = history.disk.unfinished()
    history.spawn("eve approves", history.gate.approve, card.id, f"eve, on card {card.version}")
    await history.advance(700)
    assert not planted and history.disk.call(card.id).hold == "agent_away"
