// The calls that wait for the operator, oldest first, so that a new one moves nothing.

import { changedToolNotice, heading, reasonText, resendsNotice, stateOf, twinNotice } from "./call.js";
import { act, button, command, decisionText, errorNotice, notice, toast } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { priceLine } from "./jobs.js";
import { knows, t } from "./language.js";
import { isOnline } from "./link.js";
import { noteField, rejection } from "./note.js";
import { claim, risks, scriptOf } from "./risks.js";
import { redraw, respond } from "./screen.js";
import { detailsOf, heldCalls, heldCount, onCall, showHeld, store } from "./store.js";
import { argumentsPart, diff, lasting, part } from "./values.js";

const BATCH = 20;
const LINGER_MS = 3000;
/** The holds that need no words beyond the card's marks. */
const PLAIN_HOLDS = ["confirm", "risky"];

/** The cards on screen by id: `call`, `ticked`, the method that is `deciding` it, and its `outcome` if settled elsewhere. */
const cards = new Map();
let room = BATCH;

onCall((call) => {
  const card = cards.get(call.id);
  if (!card) return;
  if (call.state === "awaiting_approval") {
    // Held again, perhaps for a new reason: it takes a new decision.
    Object.assign(card, { ticked: false, deciding: false, outcome: null });
  } else if (!card.deciding && !card.outcome) {
    // Settled by someone else. The card stays a moment to say so, and the next does not slide under the pointer.
    Object.assign(card, { ticked: false, outcome: call });
    setTimeout(() => {
      if (card.outcome === call && cards.get(call.id) === card) cards.delete(call.id);
      redraw();
    }, LINGER_MS);
  }
});

function deal(held) {
  const waiting = new Set(held.map((call) => call.id));
  for (const [id, card] of cards) if (waiting.has(id) === Boolean(card.outcome)) cards.delete(id);
  if (!cards.size) room = BATCH;
  for (const call of held) {
    const card = cards.get(call.id);
    // A tick is for the version that was read.
    if (card && card.call.version === call.version) card.call = call;
    else if (card || cards.size < room) cards.set(call.id, { call, ticked: false, deciding: false, outcome: null });
  }
}

async function decide(card, method) {
  if (card.deciding || card.outcome) return;
  Object.assign(card, { deciding: method, ticked: false });
  respond();
  const { id, version } = card.call;
  const params = method === "calls.approve" ? { id, version } : rejection(card.call);
  if (!(await act(method, params))) card.deciding = false;
  else if (method === "calls.refuse") toast(() => t("reason.denied"));
}

function tick(chosen, ticked) {
  for (const card of chosen) card.ticked = ticked;
  respond();
}

function cardView(card, several) {
  const { call, outcome } = card;
  const { call: full, error } = detailsOf(call);
  const place = `held.${call.id}`;
  const whole = call.arguments_omitted ? full : call;
  const isWhole = Boolean(whole) && !whole.arguments_omitted;
  // Nothing is allowed before its arguments, and any proposed change, are on the card.
  const isCurrent = full && full.version === call.version;
  card.ready = isWhole && Boolean(isCurrent || error) && !outcome;
  const box = h("input", {
    type: "checkbox",
    "aria-label": t("approval.tick", { tool: call.tool, agent: call.agent }),
    checked: card.ticked,
    disabled: !card.ready || Boolean(card.deciding) || !isOnline(),
    onchange: ({ target }) => tick([card], target.checked),
  });
  const choice = (style, label, method, iconName) => {
    const disabled = Boolean(card.deciding || outcome) || (method === "calls.approve" && !card.ready);
    const isBusy = card.deciding === method;
    const props = { onclick: () => decide(card, method), disabled, "aria-busy": isBusy };
    return command(style, label, props, isBusy ? "running" : iconName);
  };
  const hold = call.hold && !PLAIN_HOLDS.includes(call.hold) && `hold.${call.hold}`;
  return h(
    "article.approval",
    {
      key: call.id,
      class: outcome && "settled",
      "aria-labelledby": place,
      "data-call": call.id,
      "data-detailed": call.id,
    },
    h("header", null, heading(place, call, full), several && h("label.tick", null, box)),
    h(
      "div.stack",
      null,
      priceLine(call, full),
      risks(place, call, full),
      hold && notice("wait", "info", h("p", null, knows(hold) ? t(hold) : t("reason.other", { reason: call.hold }))),
      changedToolNotice(call),
      twinNotice(call, full),
      resendsNotice(call),
      claim(full),
      lasting("div.stack", [full?.preview, isWhole, Boolean(full)], () => {
        const change = full?.preview && part(`${place}.diff`, t("call.proposed"), diff(`${place}.diff`, full.preview));
        return [isWhole && argumentsPart(place, whole.arguments, scriptOf(full)), change];
      }),
      full?.payload_missing && notice("wait", "warning", h("p", null, t("call.payload_missing"))),
      errorNotice(error),
      noteField(place, call),
    ),
    h(
      "footer",
      { key: call.version }, // New buttons for a new version: a click or a key aimed at the old one is lost.
      choice("primary", t("approval.allow"), "calls.approve", "check"),
      choice("danger", t("approval.refuse"), "calls.refuse"),
      choice("quiet.last", t("approval.close"), "calls.close"),
      outcome &&
        h("p.verdict", null, icon("info"), decisionText(outcome) ?? reasonText(outcome) ?? stateOf(outcome).label),
    ),
  );
}

function together() {
  const ready = [...cards.values()].filter((card) => card.ready && !card.deciding);
  const ticked = ready.filter((card) => card.ticked);
  const paid = ticked.filter((card) => card.call.paid).length;
  const all = h("input", {
    type: "checkbox",
    checked: ready.length > 0 && ticked.length === ready.length,
    disabled: !isOnline(),
    onchange: ({ target }) => tick(ready, target.checked),
  });
  const allow = () => ticked.forEach((card) => decide(card, "calls.approve"));
  return h(
    "div.together",
    { class: ticked.length > 0 && "active", "data-floats": ticked.length > 0 },
    h("label.check", null, all, t("approval.tick_all")),
    paid > 0 && h("span.chip.wait", null, icon("coin"), t("approval.paid", { count: paid })),
    command("primary.last", t("approval.allow_ticked", { count: ticked.length }), {
      onclick: allow,
      disabled: !ticked.length,
    }),
  );
}

export function approvals() {
  const held = heldCalls();
  deal(held);
  if (!cards.size) return null;
  const several = cards.size > 1;
  const unseen = held.filter((call) => !cards.has(call.id)).length + store.heldBehind;
  const showMore = () => {
    room += BATCH;
    showHeld(room);
    respond();
  };
  return h(
    "section.approvals",
    { id: "approvals", tabindex: -1, "aria-labelledby": "approvals-title" },
    h(
      "div.section-head",
      null,
      h("h2", { id: "approvals-title" }, t("state.awaiting_approval")),
      held.length > 0 && h("span.count", null, heldCount()),
      h("p.muted", null, t("approval.hint")),
    ),
    [...cards.values()].map((card) => cardView(card, several)),
    unseen > 0 && button("plain", t("approval.more", { count: unseen }), { onclick: showMore, ...harmless }),
    several && together(),
  );
}
