// The list of calls, a page at a time.

import {
  decisionLine,
  inspectionNotice,
  isDoneAfterAll,
  lateAnswer,
  lateMark,
  marks,
  origin,
  reasonText,
  record,
  resendsNotice,
  stateOf,
  toolName,
  twinNotice,
} from "./call.js";
import { act, aside, causeText, chip, clip, command, errorNotice, notice, searchBox, select, toast } from "./controls.js";
import { h } from "./dom.js";
import { evidencePart, headline, removes } from "./evidence.js";
import { write } from "./exact.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { inspectButton } from "./inspection.js";
import { hasSetback, jobName, jobsPart } from "./jobs.js";
import { sentence, t } from "./language.js";
import { isOnline } from "./link.js";
import { noteField, rejection } from "./note.js";
import { keepPlace } from "./place.js";
import { restoreNotice, wayBack } from "./restore.js";
import { claim, risks, scriptOf } from "./risks.js";
import { respond } from "./screen.js";
import { detailsOf, isFiltered, onCall, onChange, setQuery, store } from "./store.js";
import { firstNames, historyNotice, timeline } from "./timeline.js";
import { answerPart, argumentsPart, diff, gist, lasting, part, prose } from "./values.js";

const FILTERS = ["awaiting_approval", "running", "succeeded", "refused", "cancelled", "failed", "unknown"];
const LEAD_CHARACTERS = 60;
const CLOSABLE = ["awaiting_approval", "queued"];

/** The unfolded cards by id. They stay while they are read, even if newer calls push them off the page. */
const opened = new Map();
/** What this page has added to the project. */
const added = new Set();

onCall((call) => opened.has(call.id) && opened.set(call.id, call));
onChange(() => store.project || opened.clear());

export function ask(change, focus) {
  opened.clear();
  setQuery(change);
  respond(focus);
}

const filters = ({ agent, search, state, cleared }) => ({ agent, search, state, cleared });
keepPlace("filters", () => filters(store.query), ask);

async function clear() {
  if (!(await act("calls.clear", store.query.agent === null ? {} : { agent: store.query.agent }))) return;
  ask({ cleared: false, search: "", state: "" });
  toast(() => t("list.cleared"));
}

async function exportDiagnostic() {
  const diagnostic = await act("diagnostic.export");
  if (!diagnostic) return;
  const href = URL.createObjectURL(new Blob([write(diagnostic, ""), "\n"], { type: "application/json" }));
  const stamp = new Date().toISOString().slice(0, 19).replaceAll(":", "");
  Object.assign(document.createElement("a"), { href, download: `ecluse-${store.project.id}-${stamp}Z.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  toast(() => t("list.exported"));
}

function payloads(call, full) {
  const place = `list.${call.id}`;
  const change = t(call.state === "succeeded" ? "call.diff" : "call.proposed");
  return lasting("div.stack", [full, change], () => [
    !(full ?? call).arguments_omitted && argumentsPart(place, (full ?? call).arguments, scriptOf(full)),
    full?.preview && part(`${place}.diff`, change, diff(`${place}.diff`, full.preview)),
    full && answerPart(`${place}.result`, t("call.result"), full),
    full?.payload_missing && h("p.muted", null, t("call.payload_missing")),
  ]);
}

function outcomeNotice(call) {
  if (call.restores) return restoreNotice(call);
  const reason = reasonText(call);
  const harm = call.state === "failed" && call.evidence?.verdict === "changed" && ` ${t("call.failed_after")}`;
  const said = [h("p", null, reason, harm), aside(call, "detail"), addProjectButton(call)];
  return reason && notice(stateOf(call).tone, "info", said);
}

function addProjectButton({ id, may_add_project: mayAdd, open_project: name }) {
  if (!mayAdd) return null;
  if (added.has(name)) return h("p.strong", { role: "status" }, t("call.project_added", { name }));
  const onclick = async () => {
    if (await act("calls.add_project", { id }, causeText)) added.add(name);
    respond();
  };
  return command("plain.small.remedy", t("call.add_project"), { onclick });
}

function body(call) {
  const { call: full, error } = detailsOf(call);
  const place = `list.${call.id}`;
  const close = { onclick: () => act("calls.close", rejection(call)) };
  return h(
    "div.stack.call-body",
    { "data-detailed": call.id },
    !call.restores && decisionLine(call),
    outcomeNotice(call),
    call.note && part(`${place}.note`, t("console.agent_note"), prose(`${place}.note`, call.note)),
    call.state === "unknown" && !call.locks && h("p.muted", null, t("call.no_lock")),
    isDoneAfterAll(call) && notice("bad", "warning", h("p", null, t("console.done_after_all_why"))),
    call.inspection && notice(isDoneAfterAll(call) ? "plain" : "good", "unlock", inspectionNotice(call)),
    jobsPart(call),
    evidencePart(place, call, full),
    wayBack(call),
    risks(place, call, full),
    twinNotice(call, full),
    resendsNotice(call),
    claim(full),
    call.restores ? full?.preview && part(`${place}.diff`, t("call.diff"), diff(`${place}.diff`, full.preview)) : payloads(call, full),
    !full && !error && h("p.muted", null, t(isOnline() ? "loading" : "call.offline")),
    errorNotice(error),
    lateAnswer(place, call, full),
    call.state === "succeeded" &&
      !call.restores &&
      h("p.hint", null, t(call.verified ? "call.verified" : "call.succeeded")),
    record(call),
    CLOSABLE.includes(call.state) && [
      !call.restores && noteField(place, call),
      command("plain", t("approval.close"), close),
    ],
    inspectButton("plain", call),
  );
}

/** What a row says first, in plain words. */
function lead(call) {
  if (call.restores) {
    const said = call.state === "succeeded" && !call.undone_by && sentence(call, "detail");
    return h("span.lead", null, said || t(call.undone_by ? "console.went_back" : "console.asked_to_go_back"));
  }
  if (call.jobs?.length) {
    const ended = h("span.headline", { class: hasSetback(call) && "removal" }, sentence(call, "jobs_headline"));
    return h("span.lead", null, ended, call.jobs[0].prompt && h("span.lead-names", null, ` · ${jobName(call.jobs[0])}`));
  }
  const listed = firstNames(call);
  if (call.evidence) return h("span.lead", null, headline(call), listed && h("span.lead-names", null, ` · ${listed}`));
  const place = call.connection === "@client" ? t("console.the_files") : call.connection || call.tool;
  const wasSent = call.started_at && call.reason !== "not_sent" && call.state !== "refused";
  const kind = call.effect === "read" ? "read" : wasSent ? "change" : "wish";
  return h("span.lead", null, t(`console.row_${kind}`, { place: clip(place, LEAD_CHARACTERS) }));
}

function card(call) {
  const state = stateOf(call);
  const isOpen = opened.has(call.id);
  const onclick = () => {
    if (!opened.delete(call.id)) opened.set(call.id, call);
    respond();
  };
  const about = !call.restores && lasting("span.gist", [call.id, t("console.a_script")], () => gist(call.arguments));
  const what = h("span.what", null, toolName(call), about);
  const waitsFor = call.state === "queued" && sentence(call, "detail");
  const chips = [
    marks(call),
    lateMark(call),
    (call.undone_by || call.partly_undone_by) && chip("plain", t(call.undone_by ? "console.undone" : "console.partly_undone")),
    isDoneAfterAll(call) ? chip("bad", t("console.done_after_all")) : call.inspection && chip("good", t("mark.inspected")),
    chip(`state ${state.tone}`, state.label),
  ];
  const badge = removes(call) && call.state === "succeeded" ? { tone: "bad", icon: "trash" } : state;
  const why = waitsFor || (call.reason === "wrong_project" && sentence(call, "detail"));
  const words = h("span.words", null, lead(call), why && h("span.headline.muted", null, why), what, origin(call, { connection: false }));
  const head = h(
    "button.call-head",
    { type: "button", "aria-expanded": isOpen, onclick },
    h("span.badge", { class: badge.tone }, icon(badge.icon)),
    h("span.summary", null, words, h("span.marks", null, chips)),
    icon("chevron"),
  );
  const props = { key: call.id, class: call.undone_by ? "undone" : removes(call) && "removes", tabindex: -1, "data-call": call.id };
  return h("li.call", props, h("h3", null, head), isOpen && body(call));
}

function empty() {
  const searching = isFiltered(store.query);
  return h(
    "div.empty",
    null,
    icon(searching ? "search" : "activity"),
    h("p.strong", null, t(searching ? "list.no_match" : "list.empty")),
    !searching && h("p.muted", null, t(store.query.cleared ? "list.empty_history" : "list.empty_hint")),
  );
}

function pager() {
  const { cursors } = store.query;
  const { calls, hasOlder } = store.page;
  if (!hasOlder && !cursors.length) return null;
  const turn = (to) => ({ onclick: () => ask({ cursors: to }, "actions-title"), ...harmless });
  return h(
    "div.pager",
    null,
    command("plain.small", t("list.newer"), { disabled: !cursors.length, ...turn(cursors.slice(0, -1)) }),
    h("span.muted", null, t("list.page", { number: cursors.length + 1 })),
    command("plain.small", t("list.older"), { disabled: !hasOlder, ...turn([...cursors, calls.at(-1)?.id]) }),
  );
}

/** The page of calls, or `nothing` if it has none. */
export function callList(nothing) {
  const { query, page } = store;
  const listed = new Map(page.calls?.map((call) => [call.id, call]));
  for (const id of opened.keys()) {
    if (listed.has(id)) opened.set(id, listed.get(id));
    else if (!isOnline()) opened.delete(id); // reloading the page of calls would not bring it up to date
  }
  const pushedOff = [...opened.values()].filter(
    (call) => !listed.has(call.id) && (query.agent ?? call.agent) === call.agent,
  );
  const calls = [...(page.calls ?? []), ...pushedOff.sort((a, b) => b.created_at - a.created_at)];
  const rows = page.checkpoints ? timeline(calls, card, ({ id }) => opened.has(id)) : calls.map(card);
  return [
    query.cursors.length > 0 &&
      command("quiet.small", t("list.latest"), { onclick: () => ask({}, "actions-title"), ...harmless }, "activity"),
    calls.length ? h("ul.calls", null, rows) : page.calls && nothing,
    pager(),
  ];
}

export function activity() {
  const { query, page } = store;
  const states = [["", t("list.all_states")], ...FILTERS.map((state) => [state, t(`state.${state}`)])];
  const searching = isFiltered(query);
  const history = h("input", {
    type: "checkbox",
    checked: query.cleared || searching,
    disabled: searching || !isOnline(),
    onchange: ({ target }) => ask({ cleared: target.checked }),
    ...harmless,
  });
  const tool = (label, onclick, iconName) =>
    command("quiet.small.tool-button", label, { title: label, onclick }, iconName);
  return h(
    "section.content",
    { key: "actions", tabindex: -1, "aria-labelledby": "actions-title" },
    h(
      "div.section-head",
      null,
      h("h2", { id: "actions-title", tabindex: -1 }, t("list.title")),
      h(
        "div.controls",
        null,
        tool(t("list.clear"), clear, "clear"),
        tool(t("list.export"), exportDiagnostic, "download"),
      ),
    ),
    h(
      "div.filters",
      null,
      searchBox(t("list.search"), query.search, (search) => ask({ search }), !isOnline()),
      select(t("list.state"), states, query.state, (state) => ask({ state })),
      h("label.check", null, history, t("list.history")),
    ),
    historyNotice(),
    errorNotice(page.error),
    callList(empty()),
  );
}
