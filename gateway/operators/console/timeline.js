// The list of calls as a creator remembers it: each message heads its changes, and reads fold away.

import { act, button, chip, clip, closeButton, notice } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { jobName } from "./jobs.js";
import { number, sentence, sentences, shortTime, t } from "./language.js";
import { wayBackToCheckpoint } from "./restore.js";
import { respond } from "./screen.js";
import { detailsOf, store } from "./store.js";
import { picture } from "./values.js";

const TITLE_CHARACTERS = 200;
const NAME_CHARACTERS = 60;

/** The checkpoints whose reads are shown. Those above the newest go by an empty id. */
const unfolded = new Set();

const isQuietRead = (call) => call.effect === "read" && call.state === "succeeded";
const quote = (title) => t("console.message", { title: clip(title, TITLE_CHARACTERS) });

/** Some of what a call was seen to change. */
export function firstNames({ evidence }) {
  const names = evidence?.first_names ?? [];
  const count = Object.values(evidence?.counts ?? {}).reduce((sum, each) => sum + each, 0);
  return names.map((name) => clip(name, NAME_CHARACTERS)).join(", ") + (names.length && count > names.length ? "…" : "");
}

function cost({ credits, unpriced }) {
  const spent = Object.values(credits).reduce((sum, each) => sum + each, 0);
  return [
    spent > 0 && chip("wait", t("evidence.credits", { count: spent }), "coin"),
    unpriced > 0 && chip("wait", t("console.unpriced_short", { count: unpriced }), "coin"),
  ];
}

function thumbnail(id) {
  const after = id && detailsOf({ id }).call?.evidence?.pictures?.after;
  return id && h("div.thumbnail", { "data-detailed": id }, picture(after, t("console.picture_message")));
}

/** Where another agent's work came in between, a checkpoint's later calls are under a plainer head. */
function head(call, isRepeat) {
  const known = store.page.checkpoints?.find(({ id }) => id === call.checkpoint);
  const title = h("h3", null, call.title ? quote(call.title) : t("console.work_of", { agent: call.agent }));
  if (isRepeat || !known) return h("li.moment.plainer", { key: `${call.checkpoint}.${isRepeat}` }, title);
  const did = sentence(known, "headline") ?? t("console.changes", { count: known.changes });
  const bought = [...new Set((known.jobs ?? []).filter(({ state }) => state !== "failed").map(jobName))];
  const words = h(
    "div.words",
    null,
    title,
    h("p.origin", null, h("span", null, known.agent), h("span", null, shortTime(known.at))),
    h("p.did", null, h("span", null, did), cost(known), known.is_undone && chip("plain", t("console.undone"), "undo")),
    bought.length > 0 && h("p.hint", null, t("jobs.bought", { names: bought })),
  );
  return h(
    "li.moment",
    { key: `${call.checkpoint}.0`, "data-checkpoint": known.id },
    h("div.moment-head", null, words, thumbnail(known.pictured_call)),
    wayBackToCheckpoint(`restore.${known.id}`, known),
  );
}

function fold(id, run, count) {
  const isOpen = unfolded.has(id);
  const onclick = () => {
    if (!unfolded.delete(id)) unfolded.add(id);
    respond();
  };
  const label = t(isOpen ? "console.hide_reads" : "console.show_reads", { count });
  const toggle = button("quiet.small", label, { onclick, "aria-expanded": isOpen, ...harmless }, "eye");
  return count > 0 && h("li.reads", { key: `reads.${id}.${run}` }, toggle);
}

/** `card(call)` draws a row, and `isOpen(call)` keeps a read in sight. The order stays that of the calls. */
export function timeline(calls, card, isOpen) {
  if (!calls.some((call) => call.checkpoint)) return calls.map(card);
  const [rows, runs] = [[], new Map()];
  let [current, reads] = ["", 0];
  const endRun = () => rows.push(fold(current, runs.get(current) ?? 0, reads));
  for (const call of calls) {
    if (call.checkpoint && call.checkpoint !== current) {
      endRun();
      runs.set(call.checkpoint, (runs.get(call.checkpoint) ?? -1) + 1);
      [current, reads] = [call.checkpoint, 0];
      rows.push(head(call, runs.get(current)));
    } else if (call.restores && current) {
      endRun();
      runs.set("", (runs.get("") ?? 0) + 1);
      [current, reads] = ["", 0];
      rows.push(h("li.moment.plainer", { key: `restore.${call.id}` }, h("h3", null, t("console.went_back"))));
    }
    const folds = isQuietRead(call) && !isOpen(call);
    reads += folds;
    if (!folds || unfolded.has(current)) rows.push(card(call));
  }
  endRun();
  return rows;
}

/** For a change that nobody approved, and that removed something from before its checkpoint. */
export function harmAlert(call) {
  const { id, agent, title, machine, checkpoint } = call;
  const seen = sentence(call.evidence, "headline");
  const said = h(
    "div",
    { role: "status" },
    h("p.strong", null, t("console.harm", { agent, seen })),
    h("p", null, firstNames(call)),
    h("p.muted", null, title ? t("console.harm_after", { message: quote(title) }) : shortTime(call.started_at)),
  );
  const back = call.undone_by
    ? h("p.strong", null, t("console.undone"))
    : wayBackToCheckpoint(`alert.${id}`, { id: checkpoint, title, machine, restorable: true });
  const dismiss = closeButton(() => act("calls.dismiss", { id }), { losesWork: true });
  return h("div.notice.finding.harm", { key: id, class: call.undone_by ? "plain" : "bad" }, icon("trash"), h("div", null, said, back), dismiss);
}

/** What is missing from the folder's history, if anything. */
export function historyNotice() {
  const { history } = store.project;
  if (history?.problem) return notice("wait", "warning", h("p.strong", null, t("console.no_history")), h("p", null, sentence(history, "problem")));
  if (history?.first_look) {
    const { done, total } = history.first_look;
    return h("p.busy", null, icon("running"), t("console.first_look", { done: number(done), total: number(total) }));
  }
  const lines = history?.not_kept_count > 0 && sentences(history, "not_kept").map((line) => h("li", null, line));
  const title = lines && h("summary", null, t("console.not_kept", { count: history.not_kept_count }));
  return lines && h("details.not-kept", null, title, h("ul.losses", null, lines));
}
