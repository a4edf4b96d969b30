"""An agent's inspection: the gate checks that it has looked, and looks again itself."""

import json

from ..core.calls import Call
from ..core.connector import NamedRead
from ..upstream.connection import Connection
from . import findings
from .context import Context
from .findings import Inspection, Objection
from .surveying import Surveyor


def named_reads(connection: Connection, reads: tuple[NamedRead, ...]) -> list[NamedRead]:
    """Those of the connector's reads that this server has."""
    return [read for read in reads if read.tool in connection.catalog.tools]


async def inspect_as_agent(
    context: Context, surveyor: Surveyor, call: Call, inspection: Inspection, mode: str
) -> Objection | None:
    is_open = call.state == "unknown" and not call.inspection and call.machine_id == context.rules.machine_id
    has_read = is_open and await _has_read(context, call, inspection.by)
    if has_read and call.evidence:
        await surveyor.again(call)
    return await context.journal.write(
        lambda tx: findings.inspect_as_agent(tx, context.rules, call.id, inspection, mode, has_read)
    )


async def _has_read(context: Context, call: Call, agent: str) -> bool:
    """Whether the agent has made a read that can tell, since the result became unknown."""
    await context.batch.flush()
    reads = await context.journal.read(lambda records: records.reads_since(call, agent))
    connection = context.upstreams.with_id(call.connection_id)
    if not connection:
        return False
    found = connection.classify(call.upstream_tool, json.loads(call.arguments or "{}"))
    return has_made_one(named_reads(connection, found.inspect_with), reads)


def has_made_one(named: list[NamedRead], reads: list[Call]) -> bool:
    """Where none is named, any read counts."""
    made = [(read.upstream_tool, read.operation, json.loads(read.arguments or "{}")) for read in reads]
    return any(wanted.is_met_by(*read) for wanted in named for read in made) if named else bool(reads)
