"""What a webhook is sent. Arguments stay out, and no name can become markup, a link or a mention."""

import html

from ..core.calls import Call
from ..core.message import Message
from ..home.redaction import Scrubber
from ..protocol.wire import Json
from ..text.words import Words, visible
from .call_log import alert_summary

NAME_LENGTH = 80
# Look-alikes for what opens a mention or ends a code span.
_HARMLESS = str.maketrans({"@": "＠", "`": "ˋ", "<": "‹", ">": "›"})


def compose(form: str, call: Call, project_id: str, language: str, scrub: Scrubber) -> Json:
    def name(text: str) -> str:
        plain = visible(scrub(text))[:NAME_LENGTH].translate(_HARMLESS)
        return f"`{plain}`" if form == "discord" else plain

    words = Words(language)
    if call.is_done_after_all:
        code = "terminal.notify_done_after_all"
    elif call.has_job_at_risk and not call.open:
        code = "jobs.notify"
    elif call.harm_seq and not call.open:
        code = "terminal.notify_harm"
    elif call.state == "unknown":
        code = "terminal.notify_unknown" if call.locks else "terminal.notify_unknown_free"
    else:
        code = "terminal.notify_held"
    tool = name(f"{call.tool} ({call.operation})" if call.operation else call.tool)
    lines = [words(Message(code, agent=name(call.agent), tool=tool))]
    if call.state == "awaiting_approval" and call.hold != "confirm":
        lines.append(words(Message(f"terminal.hold_{call.hold}")))
    lines.append(" · ".join(map(name, (project_id, call.machine, call.id))))
    text = "\n".join(lines)
    if form == "discord":
        return {"content": text, "allowed_mentions": {"parse": []}}
    if form == "slack":
        # Slack shows the block. `text` is for notifications, and is the only part where it reads entities.
        block = {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
        return {"text": html.escape(text, quote=False), "mrkdwn": False, "blocks": [block]}
    return alert_summary(call) | {"project": project_id, "text": text}
