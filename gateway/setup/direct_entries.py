"""Which of a client's direct entries `connect` takes out, and why the others stay."""

from collections.abc import Mapping

from ..core.message import Message
from .carry import Carrier
from .clients.effective import Setting
from .clients.layout import Place
from .findings import Findings, shared_advice
from .plan import Plan
from .recognise import EDITORS, Match
from .servers import Server
from .trial import Trial


def apply_edit(findings: Findings, edit: Setting) -> bool:
    """False if the file already had it."""
    file = findings.files[edit.path]
    steps = len(file.steps)
    (file.append if edit.item else file.set)(edit.keys, edit.value)
    return len(file.steps) > steps


class DirectEntries:
    """A connection without a trial is taken to work."""

    def __init__(self, findings: Findings, plan: Plan, profile: str, trials: Mapping[str, Trial]) -> None:
        self._survey, self._plan, self._profile, self._trials = findings, plan, profile, trials
        self._carrier = Carrier(findings.files[findings.config.path], plan, findings.client.title, profile)
        self._given = self._carrier.profile().grant(findings.config.connections).connections

    def take_out(self) -> None:
        for server, match in self._survey.direct:
            if match and match.connection in self._given:
                trial = self._trials.get(match.connection)
                self._carrier.carry(server.limits, match.connection, trial.tools if trial else {})
            if reason := self._why_it_stays(server, match):
                self._plan.note(Message("setup.stays_direct", entry=server.said, reason=reason))
            elif match and (error := self._failure(match)):
                self._plan.note(
                    Message("setup.copy_fails", entry=server.said, connection=match.connection, error=error)
                )
            elif match:
                self._take_out(server, match)
        for server, match in self._survey.off if not self._survey.gateways else ():
            if match and match.connection in self._given:
                self._note("setup.off_yet_given", server, match)

    def loses_a_user_entry(self) -> bool:
        """Whatever the trials say, so that the gateway's entry goes where the user was shown."""
        return any(
            entry.place.scope == "user"
            for server, match in self._survey.direct
            if match and not self._why_it_stays(server, match)
            for entry in self._to_delete(server, match)
        )

    def _note(self, code: str, server: Server, match: Match) -> None:
        self._plan.note(Message(code, entry=server.said, connection=match.connection, profile=self._profile))

    def _why_it_stays(self, server: Server, match: Match | None) -> Message | None:
        if server.obstacle:
            return server.obstacle
        if match is None:
            return Message("setup.no_connection")
        if server.place.shared:
            return _shared(server.place)
        for other in self._to_switch_off(server, match):
            if self._survey.effective.switch_off(other.place, other.name) is None:
                return Message(
                    "setup.no_off_switch", path=str(other.place.path), client=self._survey.client.title
                )
        return None

    def _failure(self, match: Match) -> Message | None:
        trial = self._trials.get(match.connection)
        return trial.error if trial and not self._is_closed_editor(match) else None

    def _is_closed_editor(self, match: Match) -> bool:
        """The entry reaches it no better, and would go around the gate as soon as it opens."""
        trial = self._trials.get(match.connection)
        is_silent = bool(trial and trial.error and trial.error.code == "connection.nothing_answers")
        is_editor = self._survey.config.connections[match.connection].kind in EDITORS
        return is_silent and is_editor and not match.difference

    def _is_twin(self, hidden: Server, match: Match) -> bool:
        return hidden.place.is_own and not hidden.obstacle and self._survey.match(hidden) == match

    def _to_switch_off(self, server: Server, match: Match) -> list[Server]:
        """The entries of this name that other folders still need."""
        loaded = (other for other in server.hidden if not other.off and not other.place.shared)
        others = [other for other in loaded if match.difference or not self._is_twin(other, match)]
        return [server, *others] if server.place.inherited else others

    def _to_delete(self, server: Server, match: Match) -> list[Server]:
        entries = [server] if self._to_switch_off(server, match) else [server, *server.hidden]
        return [entry for entry in entries if entry.place.is_own and not entry.off]

    def _take_out(self, server: Server, match: Match) -> None:
        findings, plan = self._survey, self._plan
        kept = self._to_switch_off(server, match)
        edits = [edit for other in kept if (edit := findings.effective.switch_off(other.place, other.name))]
        for entry in self._to_delete(server, match):
            path, keys = entry.place.path, (*entry.place.keys, entry.name)
            holds_the_switch = any((edit.path, edit.keys[:-1]) == (path, keys) for edit in edits)
            if not holds_the_switch:
                findings.files[path].delete(keys)
                plan.add(path, Message("setup.takes_out", name=entry.name, connection=match.connection))
        for entry in server.hidden:
            if entry.place.shared and not entry.off:
                plan.note(Message("setup.stays_direct", entry=entry.said, reason=_shared(entry.place)))
        for other, edit in zip(kept, edits, strict=True):
            if apply_edit(findings, edit):
                plan.add(edit.path, Message("setup.switches_off", entry=other.said))
            if other.place.inherited and not findings.layout.project_hooks_reach:
                plan.note(
                    Message("setup.direct_from_subfolders", entry=other.said, client=findings.client.title)
                )
        if match.difference:
            differs = Message(
                "setup.not_quite", entry=server.said, connection=match.connection, how=match.difference
            )
            plan.note(differs)
        if match.connection not in self._given:
            self._note("setup.profile_lacks", server, match)
        if self._is_closed_editor(match):
            self._note("setup.editor_closed", server, match)
        plan.to_try.append(match.connection)


def _shared(place: Place) -> Message:
    return Message("setup.shared_file", owner=place.shared, advice=shared_advice(place))
