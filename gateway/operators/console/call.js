// What is said about a call wherever it appears: in the list, on an approval, under the lock.

import { aside, chip, clip, decisionText, facts, notice, operatorName } from "./controls.js";
import { h } from "./dom.js";
import { removes } from "./evidence.js";
import { hasSetback } from "./jobs.js";
import { duration, fullTime, knows, named, shortTime, t } from "./language.js";
import { store } from "./store.js";
import { answerPart, lasting, prose } from "./values.js";

const NAME_CHARACTERS = 120;
const LOOKS = new Map([
  ["awaiting_approval", ["wait", "pause"]],
  ["queued", ["live", "running"]],
  ["running", ["live", "running"]],
  ["succeeded", ["good", "done"]],
  ["refused", ["bad", "blocked"]],
  ["cancelled", ["plain", "cancelled"]],
  ["failed", ["bad", "failed"]],
  ["unknown", ["doubt", "unknown"]],
]);

export function stateOf(call) {
  if (call.agent_left) return { tone: "wait", icon: "pause", label: t("state.agent_left") };
  const [tone, icon] = LOOKS.get(call.state) ?? ["plain", "info"];
  if (call.state !== "succeeded") return { tone, icon, label: named("state", call.state) };
  if (call.effect === "read") return { tone: "plain", icon: "eye", label: t("state.completed") };
  const label = t(call.verified ? "state.verified" : "state.executed");
  // Green would say that all is well.
  if (hasSetback(call)) return { tone: "plain", icon: "failed", label };
  return { tone: removes(call) ? "plain" : tone, icon: call.restores ? "undo" : icon, label };
}

export function toolName(call) {
  if (call.restores) return h("span.tool", null, t("console.restore"));
  const operation = call.operation && h("span.operation", null, ` › ${clip(call.operation, NAME_CHARACTERS)}`);
  return h("code.tool", null, clip(call.tool, NAME_CHARACTERS), operation);
}

/** The top of a card that needs the operator. */
export function heading(id, call, full) {
  return h("div.title", null, h("h3", { id }, toolName(call)), h("span.marks", null, marks(call, full)), origin(call));
}

export const machineOf = ({ machine }) => (store.machines.size > 1 ? machine : null);

export function origin(call, { connection = true } = {}) {
  // A restore is filed under the agent whose call it undoes, but an operator asked for it.
  const who = call.restores ? operatorName(call.decided_by) : call.agent;
  const open = call.open_project?.split(/[\\/]/).at(-1); // the card has the whole path
  const words = [who, connection && call.connection, open && clip(open, NAME_CHARACTERS), machineOf(call), shortTime(call.created_at)];
  return h(
    "span.origin",
    null,
    words.filter(Boolean).map((word) => h("span", null, word)),
  );
}

const wasNeverSent = ({ state, reason }) => state === "refused" || state === "cancelled" || reason === "not_sent";

/** The identical change that, with this one, would do the thing twice. Only a call's details know of a finished one. */
function twinOf(call, full) {
  if (wasNeverSent(call)) return null;
  if (call.hold === "duplicate") return call.twin;
  return full ? full.twin : store.open.has(call.twin) && call.twin;
}

export function marks(call, full) {
  return [call.paid && chip("wait", t("mark.paid"), "coin"), twinOf(call, full) && chip("doubt", t("mark.twin"))];
}

/** Why the call is in its state, for a reason that the console knows or not. */
export function reasonText(call) {
  const key = [`reason.${call.state}.${call.reason}`, `reason.${call.reason}`, `reason.${call.state}`].find(knows);
  if (key) return t(key, { reason: call.reason });
  return call.reason ? t("reason.other", { reason: call.reason }) : null;
}

export function twinNotice(call, full) {
  const id = twinOf(call, full);
  const unsettled = call.hold === "duplicate" ? "call.doubted" : "call.twin";
  const key = knows(`call.twin_${full?.twin_state}`) ? `call.twin_${full.twin_state}` : unsettled;
  return id && notice("doubt", "warning", h("p", null, t(key, { id })));
}

/** For a held call whose tool had changed before it came. If it changes later, the call's hold says so. */
export function changedToolNotice(call) {
  const connection = store.connections.find(
    ({ name, machine }) => name === call.connection && machine === call.machine,
  );
  const isChanged = call.hold !== "tool_changed" && connection?.changed_tools?.includes(call.upstream_tool);
  return isChanged && notice("wait", "warning", h("p", null, t("hold.tool_changed")));
}

export function decisionLine(call) {
  const words = [decisionText(call), call.decided_at && shortTime(call.decided_at)];
  return call.decision && h("p.strong.decision", null, words.filter(Boolean).join(" · "));
}

export function resendsNotice({ resends }) {
  return resends && notice("wait", "warning", h("p", null, t("console.resends")));
}

/** Whether a late answer has proved a finding wrong. */
export const isDoneAfterAll = (call) => Boolean(call.late_success) && call.inspection?.outcome === "not_applied";

/** What the gate made of a call or a tool, and on whose word. */
export function classification(subject) {
  const sentences = [t(subject.effect === "read" ? "class.read" : "class.mutating")];
  if (knows(`source.${subject.source}`)) sentences.push(t(`source.${subject.source}`));
  if (subject.effect !== "read") sentences.push(t(subject.locks ? "class.locks" : "class.never_locks"));
  return [h("p", null, sentences.join(" ")), aside(subject, "why")];
}

/** The finding that counts, after the agent's if it was added beside one. */
export function inspectionNotice({ id, inspection }) {
  return [inspection.earlier, inspection].map((each) => each && finding(`note.${id}.${each.role}`, each));
}

function finding(place, { by, role, outcome, note, at }) {
  const words = [
    role === "agent" ? t("inspection.by_agent", { name: by }) : t("inspection.by_operator", { name: operatorName(by) }),
  ];
  if (outcome) words.push(named("outcome", outcome));
  if (at) words.push(shortTime(at));
  return [h("p.strong", null, words.join(" · ")), prose(place, note)];
}

export function lateMark(call) {
  if (call.late_error) return chip("bad", t("mark.late_error"));
  return call.has_late_answer && chip("plain", t(call.late_success ? "mark.late_success" : "mark.late"));
}

export function lateAnswer(place, call, full) {
  const late = full?.late_answer;
  if (!late) return null;
  const isError = Boolean(call.late_error || late.error || late.result?.isError);
  const verdict = isError
    ? notice("bad", "failed", h("p", null, t("call.late_error")))
    : call.late_success && notice("plain", "done", h("p", null, t("call.late_success")));
  return lasting("div.stack", [late, call.open, isError], () => [
    verdict,
    answerPart(`${place}.late`, t("call.late", { time: shortTime(late.at) }), late),
    call.open && h("p.muted", null, t("call.late_note")),
  ]);
}

export function record(call) {
  const time = (seconds) => seconds && fullTime(seconds);
  return facts([
    [t("call.classification"), classification(call)],
    [t("call.connection"), call.connection && !call.connection.startsWith("@") && [call.connection, " › ", h("code", null, call.upstream_tool)]],
    [t("call.open_project"), call.open_project],
    [t("machine"), machineOf(call)],
    [t("console.restores"), call.restores && h("code", null, call.restores)],
    [t("console.asked_by"), call.restores && operatorName(call.decided_by)],
    [t("call.created"), time(call.created_at)],
    [t("call.decision"), call.decision && time(call.decided_at)],
    [t("call.started"), time(call.started_at)],
    [t("call.finished"), time(call.finished_at)],
    [t("call.duration"), call.started_at && call.finished_at && duration(call.finished_at - call.started_at)],
    [t("tokens.label"), call.tokens && t("tokens.estimate", { count: call.tokens })],
    [t("call.id"), h("code", null, call.id)],
  ]);
}
