"""A paid call's price, and the balance, for its card and its budget."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio

from ..core.calls import Call
from ..core.classify import Classification
from ..core.prices import Price
from ..core.surveys import Query
from ..gate import Attempt, Card, CardWork, NotARead, Turn, Watcher, look
from ..protocol.wire import Json
from ..upstream.connection import Connection
from ..upstream.link import Lost, NotSent

# A card waits no longer for a service than this.
PATIENCE_SECONDS = 4


class Prices(Watcher):
    def describe(self, call: Call, connection: Connection, found: Classification, arguments: Json) -> Json:
        if not found.paid:
            return {}
        connector, tool = connection.policy.connector, call.upstream_tool
        rules = connector.job_rules(tool, arguments)
        is_followed = connection.settings.evidence and any(r.tool in connection.catalog.tools for r in rules)
        return {"price": connector.price(tool, arguments), "jobs_due": is_followed}

    def card_work(self, call: Call, connection: Connection, arguments: Json) -> CardWork | None:
        return partial(_fill_card, call, connection, arguments) if call.paid else None

    def has_work(self, call: Call, connection: Connection) -> bool:
        if not call.paid or call.price:
            return False
        return bool(connection.policy.connector.estimate(call.upstream_tool, connection.catalog.tools))

    @asynccontextmanager
    async def around(self, attempt: Attempt) -> AsyncIterator[None]:
        attempt.facts["price"] = await _price(attempt.turn, attempt.call.upstream_tool, attempt.arguments)
        yield


async def price_of(connection: Connection, tool: str, arguments: Json) -> Price | None:
    with Turn(connection) as turn:
        return await _price(turn, tool, arguments)


async def _price(turn: Turn, tool: str, arguments: Json) -> Price | None:
    connector = turn.connection.policy.connector
    price, estimate = (
        connector.price(tool, arguments),
        connector.estimate(tool, turn.connection.catalog.tools),
    )
    return estimate.read(await _ask(turn, estimate.query(arguments))) if estimate and not price else price


async def _fill_card(call: Call, connection: Connection, arguments: Json, card: Card) -> None:
    plan = connection.policy.connector.survey_plan(
        call.upstream_tool, arguments, True, connection.catalog.tools
    )
    with Turn(connection) as turn:
        card.facts["price"] = await _price(turn, call.upstream_tool, arguments)
        if plan.balance and connection.settings.evidence:
            card.facts["balance"] = plan.balance.read(await _ask(turn, plan.balance.look))


async def _ask(turn: Turn, query: Query) -> Json:
    with anyio.move_on_after(PATIENCE_SECONDS), suppress(NotARead, NotSent, Lost):
        await turn.connect()
        return await look(turn, query)
    return {}
