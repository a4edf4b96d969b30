// Going back to before a call or a message: what it would do, the operator's consent to that, and how it ended.

import { reasonText, stateOf } from "./call.js";
import { choices, named } from "./choices.js";
import { button, causeText, command, notice } from "./controls.js";
import { h } from "./dom.js";
import { write } from "./exact.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { sentence, sentences, shortTime, t } from "./language.js";
import { link } from "./link.js";
import { redraw, respond } from "./screen.js";
import { onCall, onChange, store } from "./store.js";

const ENDED = ["succeeded", "failed", "unknown"];
/** The refusals that mean that there is more to lose, or to see to, than the operator was shown. */
const OUTDATED = ["stale_version", "discard_required", "editor_open"];
/** The lists of a preview that need consent, each with the flag that gives it. */
const CONSENTS = { later: "force", would_lose: "discard" };
const METHODS = {
  call: { preview: "calls.preview_restore", restore: "calls.restore" },
  checkpoint: { preview: "checkpoints.preview", restore: "checkpoints.restore" },
};

/**
 * By place on the page, one of: `{busy}`, the code of what it waits for; `{wish, preview, accepted, moved}`, a
 * question; `{result}`, the restore's own call; `{error}`. A wish has a `kind`, a `question` and its `params`.
 */
const attempts = new Map();

onChange(() => store.project || attempts.clear());
// Once a restore is undone, what it said is no longer true.
onCall((call) => attempts.forEach(({ result }, place) => call.undone_by && result?.id === call.id && attempts.delete(place)));

const previewOf = (wish) => link.request(METHODS[wish.kind].preview, wish.params);
const question = (wish, preview, moved = false) => ({ wish, preview, accepted: new Set(), moved });

async function attempt(place, busy, work) {
  attempts.set(place, { busy });
  respond(place);
  attempts.set(place, await work().catch((error) => ({ error })));
  redraw();
}

const begin = (place, wish) => attempt(place, "console.previewing", async () => question(wish, await previewOf(wish)));

/** A tick shows at once. What it would cost follows, and needs its own consent. */
async function choose(place, asked, chosen) {
  const wish = { ...asked.wish, params: { id: asked.wish.params.id, ...chosen } };
  const waiting = { ...question(wish, { ...asked.preview, chosen }), isStale: true };
  attempts.set(place, waiting);
  respond();
  const next = await previewOf(wish).then((preview) => question(wish, preview), (error) => ({ error }));
  if (attempts.get(place) === waiting) attempts.set(place, next);
  redraw();
}

/** Consent is for what was read, so the preview is taken again, and any difference takes a new decision. */
async function restore({ wish, preview, accepted }) {
  const atStake = ({ version, chosen, later, would_lose, obstacles }) => write([version, chosen, later, would_lose, obstacles]);
  const fresh = await previewOf(wish);
  if (atStake(fresh) !== atStake(preview)) return question(wish, fresh, true);
  const flags = Object.fromEntries([...accepted].map((list) => [CONSENTS[list], true]));
  const shown = wish.kind === "checkpoint" ? preview.chosen : {};
  const result = await link.request(METHODS[wish.kind].restore, { ...wish.params, ...shown, ...flags });
  return OUTDATED.includes(result.reason) ? question(wish, await previewOf(wish), true) : { result };
}

function loss(tone, list, asked) {
  const lines = sentences(asked.preview, list).map((line) => h("li", null, line));
  if (!lines.length) return null;
  const onchange = ({ target }) => {
    asked.accepted[target.checked ? "add" : "delete"](list);
    respond();
  };
  const box = h("input", { type: "checkbox", checked: asked.accepted.has(list), disabled: asked.isStale, onchange });
  return notice(
    tone,
    tone === "plain" ? "info" : "warning",
    h("p.strong", null, t(`console.restore_${list}`)),
    h("ul.losses", null, lines),
    list in CONSENTS && h("label.check.strong", null, box, t(`console.accept_${list}`)),
  );
}

function questionView(place, asked) {
  const { wish, preview } = asked;
  const needed = Object.keys(CONSENTS).filter((list) => preview[list].length > 0);
  const isIdle = !preview.chosen.paths.length && !preview.chosen.scenes.length;
  const isBlocked = preview.obstacles.length > 0;
  const disabled = asked.isStale || isIdle || isBlocked || !needed.every((list) => asked.accepted.has(list));
  const go = () => attempt(place, "console.restoring", () => restore(asked));
  const cancel = () => {
    attempts.delete(place);
    respond();
  };
  const assurance = [!needed.length && `${t("console.restore_safe")} `, t("console.restore_keeps")];
  return h(
    "div.stack.tight.question",
    null,
    h("h4", null, t(wish.question, { time: shortTime(preview.at), name: wish.name })),
    asked.moved && notice("doubt", "warning", h("p", null, t("console.restore_moved"))),
    choices(place, preview, wish.kind === "checkpoint" && ((chosen) => choose(place, asked, chosen))),
    h("p", null, isIdle ? t("console.restore_idle") : assurance),
    loss("bad", "obstacles", asked),
    loss("wait", "later", asked),
    loss("bad", "would_lose", asked),
    loss("plain", "not_undone", asked),
    h(
      "div.controls",
      null,
      isBlocked
        ? command("primary", t("console.restore_again"), { onclick: () => begin(place, wish), ...harmless })
        : command("primary", t("console.restore_confirm"), { onclick: go, disabled }, "undo"),
      button("plain", t("console.restore_cancel"), { onclick: cancel, ...harmless }),
    ),
  );
}

/** How a restore stands, on its own card and on that of what it undoes. */
export function restoreNotice(call, ...more) {
  if (call.undone_by) return notice("plain", "undo", h("p", null, t("console.restore_undone")));
  const { tone, icon: iconName } = stateOf(call);
  const ending = { succeeded: "console.restored", refused: "console.not_restored", failed: "console.restore_failed" }[call.state];
  const detail = sentence(call, "detail");
  const title = h("p.strong", null, ending ? t(ending) : (reasonText(call) ?? t("console.restoring")));
  return notice(tone, iconName, title, detail && h("p", null, detail), more);
}

function progress(place) {
  const { busy, preview, result, error } = attempts.get(place) ?? {};
  if (busy) return h("p.busy", null, icon("running"), t(busy));
  if (preview) return questionView(place, attempts.get(place));
  if (error) return notice("bad", "warning", h("p", null, causeText(error)));
  return result && restoreNotice(result, result.restorable && h("p.hint", null, t("console.restore_undo_hint")));
}

/** An `offer`, then the question and the answer that take its place. */
function panel(place, offer) {
  const { busy, preview } = attempts.get(place) ?? {};
  return h(
    "div.stack.tight.way-back",
    { id: place, tabindex: -1 },
    h("div", { "aria-live": "polite" }, progress(place)),
    !busy && !preview && offer,
  );
}

const isElsewhere = ({ machine }) => store.others.some(({ name }) => name === machine);
const elsewhere = ({ machine }) => h("p.muted", null, t("console.point_elsewhere", { machine }));

function callOffer(call, place) {
  const why = sentence(call, "no_way_back");
  if (!call.restorable) return why && h("p.muted", null, h("span.strong", null, t("console.no_way_back")), ". ", why);
  if (isElsewhere(call)) return elsewhere(call);
  const [label, asks] = call.restores ? ["undo_restore", "undo_question"] : ["go_back", "restore_question"];
  const onclick = () => begin(place, { kind: "call", question: `console.${asks}`, params: { id: call.id } });
  return command("plain", t(`console.${label}`), { onclick, ...harmless }, "undo");
}

export function wayBack(call) {
  const place = `restore.${call.id}`;
  if (!ENDED.includes(call.state) || !(call.restorable || call.no_way_back)) return null;
  return panel(place, callOffer(call, place));
}

/** For one removed object or file. Its question comes in the call's own `wayBack`. */
export function bringBack(call, name, label) {
  const isKept = call.restorable || call.no_way_back_code?.code !== "restore.dropped";
  if (!isKept || call.restores || call.undone_by || isElsewhere(call) || !ENDED.includes(call.state)) return null;
  const wish = { kind: "call", question: "console.bring_back_question", name: named(label), params: { id: call.id, only: [name] } };
  const props = { onclick: () => begin(`restore.${call.id}`, wish), "aria-label": t("console.bring_back_named", { name: named(label) }) };
  return command("quiet.small", t("console.bring_back"), { ...props, ...harmless }, "undo");
}

export function wayBackToCheckpoint(place, checkpoint) {
  const { id, title } = checkpoint;
  const wish = { kind: "checkpoint", question: title ? "console.message_question" : "console.moment_question", params: { id } };
  const label = t(title ? "console.back_to_message" : "console.back_to_moment");
  const offer = command("plain.small", label, { onclick: () => begin(place, wish), ...harmless }, "undo");
  return panel(place, isElsewhere(checkpoint) ? elsewhere(checkpoint) : checkpoint.restorable && offer);
}
