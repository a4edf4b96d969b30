"""`/health`. Anyone who reaches the gateway may ask, so it names nothing."""

from ..project import Project
from ..protocol import web


async def answer_health(project: Project, send: web.Send) -> None:
    """A lock or a server that is down is not the gateway's ill health: restarting it would mend neither."""
    gate, status = project.lookups.status(), "ok"
    if gate.journal_error:
        status = "journal_unavailable"
    elif gate.draining:
        status = "stopping"
    await web.respond(send, 200 if status == "ok" else 503, {"status": status})
