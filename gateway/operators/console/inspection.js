// The form in which the operator records a finding, and the findings that are news.

import { inspectionNotice, isDoneAfterAll, origin, toolName } from "./call.js";
import { act, button, closeButton, command, segments, toast } from "./controls.js";
import { h } from "./dom.js";
import { Drafts } from "./drafts.js";
import { evidenceNote } from "./evidence.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { jobAtRisk, riskAlert } from "./jobs.js";
import { respond } from "./screen.js";
import { detailsOf, onCall, onChange, store } from "./store.js";
import { harmAlert } from "./timeline.js";

const NOTE_LENGTH = 10;
const MAX_FINDINGS = 3;
const OUTCOMES = ["applied", "partial", "not_applied"];

/** Each has a `note` and an `outcome`, and `wasTried` once it was found wanting. */
const drafts = new Drafts("findings");
const saving = new Set();
/** Calls that someone else inspected, by id. One with a draft stays until it is dismissed. */
const news = new Map();

const fieldOf = (id) => `note.${id}`;
const lengthOf = (note) => [...note.trim()].length;
const isSaved = ({ id, inspection }) => inspection.role !== "agent" && inspection.note === drafts.get(id)?.note.trim();

onCall((call, before) => {
  if (!call.inspection || (before?.state !== "unknown" && !news.has(call.id))) return;
  if (isSaved(call)) return forget(call.id);
  if (call.alert && isDoneAfterAll(call) && !drafts.has(call.id)) return news.delete(call.id); // `store.alerts` has it, for every console
  news.set(call.id, call);
  if (document.activeElement?.id === fieldOf(call.id)) respond(fieldOf(call.id));
  else if (!drafts.get(call.id)?.note) drafts.delete(call.id);
  const passing = [...news.values()].filter((each) => !drafts.has(each.id));
  for (const { id } of passing.slice(0, -MAX_FINDINGS)) news.delete(id);
});

onChange(() => store.project || news.clear());

function forget(id) {
  for (const kept of [news, drafts, saving]) kept.delete(id);
}

export const isInspecting = (call) => drafts.has(call.id);

function begin(call) {
  if (!drafts.has(call.id)) drafts.set(call.id, { note: "", outcome: null, wasTried: false });
  if (call.inspection) news.set(call.id, call);
  respond(fieldOf(call.id));
}

/** Opens the form, if the call awaits a finding or has only an agent's. */
export function inspectButton(style, call) {
  if (call.state !== "unknown" || !(call.open || call.inspection?.role === "agent")) return null;
  const label = t(call.inspection ? "inspection.add" : "inspection.begin");
  return command(style, label, { onclick: () => begin(call), ...harmless });
}

function edit(id, change, focus) {
  drafts.set(id, { ...drafts.get(id), ...change });
  respond(focus);
}

async function save({ id, inspection }) {
  const { note, outcome } = drafts.get(id);
  if (lengthOf(note) < NOTE_LENGTH) return edit(id, { wasTried: true }, fieldOf(id));
  if (inspection && !outcome) return edit(id, { wasTried: true });
  if (saving.has(id)) return;
  saving.add(id);
  respond();
  const params = { id, note: note.trim(), outcome: outcome ?? undefined, beside: inspection ? true : undefined };
  const saved = await act("calls.inspect", params);
  if (!saved) return saving.delete(id);
  if (!store.open.has(id)) forget(id); // Otherwise its event is still to come, and is no news.
  toast(() => t("inspection.saved"));
}

/** Adds to what was typed, and leaves the outcome to the operator. */
function fillButton(id, evidence) {
  const words = evidenceNote(evidence);
  const onclick = () => {
    const { note } = drafts.get(id);
    edit(id, { note: note.includes(words) ? note : [note.trim(), words].filter(Boolean).join("\n") }, fieldOf(id));
  };
  return words && button("plain.small", t("console.fill_note"), { onclick });
}

export function inspectionForm(call, full) {
  const draft = drafts.get(call.id);
  if (!draft) return inspectButton(call.inspection ? "plain.small" : "primary", call);
  const id = fieldOf(call.id);
  const missing = NOTE_LENGTH - lengthOf(draft.note);
  const invalid = draft.wasTried && missing > 0;
  const lacksOutcome = call.inspection && draft.wasTried && !draft.outcome;
  const choose = (outcome) => edit(call.id, { outcome: outcome === draft.outcome ? null : outcome });
  const outcomeLabel = t(call.inspection ? "inspection.own_outcome" : "inspection.outcome");
  const isSaving = saving.has(call.id);
  return h(
    "div.inspection",
    null,
    h("label.strong", { for: id }, t("inspection.note")),
    h("textarea", {
      id,
      rows: 3,
      maxlength: 10000,
      value: draft.note,
      readonly: isSaving,
      placeholder: t("inspection.example"),
      "aria-describedby": `${id}.hint`,
      "aria-invalid": invalid,
      oninput: ({ target }) => edit(call.id, { note: target.value }),
    }),
    h(
      "div.under-note",
      null,
      h(
        "p.hint",
        { id: `${id}.hint`, class: invalid && "invalid" },
        missing > 0 ? t("inspection.missing", { count: missing }) : t("inspection.unchecked"),
      ),
      fillButton(call.id, full?.evidence),
    ),
    h("p.strong", null, outcomeLabel),
    segments(
      outcomeLabel,
      OUTCOMES.map((word) => [word, t(`outcome.${word}`)]),
      draft.outcome,
      choose,
    ),
    lacksOutcome && h("p.invalid", { role: "alert" }, t("inspection.choose_outcome")),
    command(
      "primary",
      t("inspection.save"),
      { onclick: () => save(call), disabled: isSaving },
      isSaving ? "running" : "unlock",
    ),
  );
}

/** After another operator's finding, what was typed can no longer be saved, but it can be copied. */
function ownWords(call) {
  if (call.inspection.role === "agent") return inspectionForm(call);
  const note = drafts.get(call.id)?.note;
  return note && h("div", null, h("p.strong", null, t("inspection.unsaved")), h("p.written", null, note));
}

function finding(call) {
  const dismiss = () => {
    forget(call.id);
    if (call.alert && isDoneAfterAll(call)) act("calls.dismiss", { id: call.id });
    respond();
  };
  const isWrong = isDoneAfterAll(call);
  const warning = isWrong && [h("p.strong", null, t("console.done_after_all")), h("p", null, t("console.done_after_all_why"))];
  const said = h("div", { role: "status" }, h("p", null, toolName(call), " ", origin(call)), warning, inspectionNotice(call));
  return h(
    "div.notice.finding",
    { key: call.id, class: isWrong ? "bad" : "good" },
    icon(isWrong ? "warning" : "unlock"),
    h("div", null, said, ownWords(call)),
    closeButton(dismiss, { losesWork: call.alert || drafts.has(call.id) }),
  );
}

/** Finds out what became of the calls that were inspected while this page was away, with a draft on them. */
function catchUp() {
  for (const id of [...drafts.keys()].filter((each) => !store.open.has(each) && !news.has(each))) {
    const { call, error } = detailsOf({ id });
    if (error?.reason === "not_found" || (call?.inspection && isSaved(call))) forget(id);
    else if (call?.inspection) news.set(id, call);
  }
}

export function recentFindings() {
  catchUp();
  const alerts = store.alerts.filter((call) => !news.has(call.id) || !isDoneAfterAll(call));
  const viewOf = (call) => (isDoneAfterAll(call) ? finding : jobAtRisk(call) ? riskAlert : harmAlert);
  return [...alerts.map((call) => viewOf(call)(call)), ...[...news.values()].map(finding)];
}
