// Going back to before a call: what it would cost, the operator's consent to that, and how it ended.

import { reasonText, stateOf } from "./call.js";
import { button, causeText, command, notice } from "./controls.js";
import { h } from "./dom.js";
import { write } from "./exact.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { sentence, sentences, t } from "./language.js";
import { redraw, respond } from "./screen.js";
import { link, onChange, store } from "./store.js";

const ENDED = ["succeeded", "failed", "unknown"];
/** The refusals that mean that there is more to lose than the operator was shown. */
const OUTDATED = ["stale_version", "discard_required"];
/** The lists of a preview that need consent, each with the flag that gives it. */
const CONSENTS = { later: "force", would_lose: "discard" };

/**
 * By call, one of: `{busy}`, the code of what it waits for; `{preview, accepted, moved}`, a question;
 * `{result}`, the restore's own call; `{error}`.
 */
const attempts = new Map();

onChange(() => store.project || attempts.clear());

const question = (preview, moved = false) => ({ preview, accepted: new Set(), moved });
const previewOf = (call) => link.request("calls.preview_restore", { id: call.id });

async function attempt(call, busy, work) {
  attempts.set(call.id, { busy });
  respond(`restore.${call.id}`);
  attempts.set(call.id, await work().catch((error) => ({ error })));
  redraw();
}

/** Consent is for what was read, so the preview is taken again, and any difference takes a new decision. */
async function restore(call, { preview, accepted }) {
  const fresh = await previewOf(call);
  if (write(fresh) !== write(preview)) return question(fresh, true);
  const flags = Object.fromEntries([...accepted].map((list) => [CONSENTS[list], true]));
  const result = await link.request("calls.restore", { id: call.id, ...flags });
  return OUTDATED.includes(result.reason) ? question(await previewOf(call), true) : { result };
}

function loss(tone, list, asked) {
  const lines = sentences(asked.preview, list).map((line) => h("li", null, line));
  if (!lines.length) return null;
  const onchange = ({ target }) => {
    asked.accepted[target.checked ? "add" : "delete"](list);
    respond();
  };
  const box = h("input", { type: "checkbox", checked: asked.accepted.has(list), onchange });
  return notice(
    tone,
    tone === "plain" ? "info" : "warning",
    h("p.strong", null, t(`console.restore_${list}`)),
    h("ul.losses", null, lines),
    list in CONSENTS && h("label.check.strong", null, box, t(`console.accept_${list}`)),
  );
}

function questionView(call, asked) {
  const needed = Object.keys(CONSENTS).filter((list) => asked.preview[list].length > 0);
  const disabled = !needed.every((list) => asked.accepted.has(list));
  const go = () => attempt(call, "console.restoring", () => restore(call, asked));
  const cancel = () => {
    attempts.delete(call.id);
    respond();
  };
  return h(
    "div.stack.tight.question",
    null,
    h("h4", null, t(call.restores ? "console.undo_question" : "console.restore_question")),
    asked.moved && notice("doubt", "warning", h("p", null, t("console.restore_moved"))),
    h("p", null, !needed.length && `${t("console.restore_safe")} `, t("console.restore_keeps")),
    loss("wait", "later", asked),
    loss("bad", "would_lose", asked),
    loss("plain", "not_undone", asked),
    h(
      "div.controls",
      null,
      command("primary", t("console.restore_confirm"), { onclick: go, disabled }, "undo"),
      button("plain", t("console.restore_cancel"), { onclick: cancel, ...harmless }),
    ),
  );
}

/** How a restore stands, on its own card and on that of the call which it undoes. */
export function restoreNotice(call, ...more) {
  const { tone, icon: iconName } = stateOf(call);
  const ending = { succeeded: "console.restored", refused: "console.not_restored", failed: "console.restore_failed" }[call.state];
  const detail = sentence(call, "detail");
  const title = h("p.strong", null, ending ? t(ending) : (reasonText(call) ?? t("console.restoring")));
  return notice(tone, iconName, title, detail && h("p", null, detail), more);
}

function progress(call, { busy, preview, result, error }) {
  if (busy) return h("p.busy", null, icon("running"), t(busy));
  if (preview) return questionView(call, attempts.get(call.id));
  if (error) return notice("bad", "warning", h("p", null, causeText(error)));
  return result && restoreNotice(result, result.restorable && h("p.hint", null, t("console.restore_undo_hint")));
}

function offer(call) {
  const why = sentence(call, "no_way_back");
  if (!call.restorable) return why && h("p.muted", null, h("span.strong", null, t("console.no_way_back")), ". ", why);
  if (store.others.some(({ name }) => name === call.machine)) {
    return h("p.muted", null, t("console.point_elsewhere", { machine: call.machine }));
  }
  const onclick = () => attempt(call, "console.previewing", async () => question(await previewOf(call)));
  const label = t(call.restores ? "console.undo_restore" : "console.go_back");
  return command("plain", label, { onclick, ...harmless }, "undo");
}

export function wayBack(call) {
  const current = attempts.get(call.id) ?? {};
  if (!ENDED.includes(call.state) || !(call.restorable || call.no_way_back)) return null;
  return h(
    "div.stack.tight.way-back",
    { id: `restore.${call.id}`, tabindex: -1 },
    h("div", { "aria-live": "polite" }, progress(call, current)),
    !current.busy && !current.preview && offer(call),
  );
}
