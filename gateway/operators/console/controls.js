// The small parts that every view shares, and how a button's request reaches the gateway.

import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { knows, languageOf, named, sentence, t } from "./language.js";
import { isOnline, link } from "./link.js";
import { redraw, respond } from "./screen.js";

const TOAST_MS = 6000;
const MAX_TOASTS = 3;
const ASIDE_CHARACTERS = 2000;

const busy = new Set();
let toasts = [];
let lastToast = 0;

export function button(style, label, props, iconName) {
  return h(`button.button.${style}`, { type: "button", ...props }, iconName && icon(iconName), h("span", null, label));
}

/** A button that needs the gateway. */
export function command(style, label, props, iconName) {
  return button(style, label, { ...props, disabled: !isOnline() || props.disabled }, iconName);
}

export function chip(tone, label, iconName) {
  return h("span.chip", { class: tone }, iconName && icon(iconName), label);
}

export function notice(tone, iconName, ...content) {
  return h("div.notice", { class: tone }, icon(iconName), h("div", null, content));
}

/** For a summary, whose whole text is shown elsewhere. */
export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length).replace(/[\uD800-\uDBFF]$/, "")}…` : text;
}

/** A sentence of the gateway's own. It may come in English, so it only ever follows a translated one. */
export function aside(record, field) {
  const text = sentence(record, field);
  return text ? h("p.aside", { lang: languageOf(record, field) }, clip(text, ASIDE_CHARACTERS)) : null;
}

/** Rows of [label, value]. A row with no value is left out. */
export function facts(rows) {
  const shown = rows.filter(([, value]) => value);
  return h(
    "dl.facts",
    null,
    shown.map(([label, value]) => h("div", null, h("dt", null, label), h("dd", null, value))),
  );
}

/** One choice among a few, each [value, label]. Arrow keys change nothing, so a mode is never loosened in passing. */
export function segments(label, choices, chosen, choose, props = {}) {
  const segment = ([value, text, title]) =>
    h(
      "button",
      { type: "button", title, "aria-pressed": value === chosen, onclick: () => choose(value), ...props },
      text,
    );
  return h("div.segments", { role: "group", "aria-label": label }, choices.map(segment));
}

/** Choices are [value, label], the values being strings. */
export function select(label, choices, chosen, choose) {
  const onchange = ({ target }) => choose(target.value);
  const options = choices.map(([value, text]) => h("option", { key: value, value }, text));
  const field = h("select", { "aria-label": label, value: chosen, disabled: !isOnline(), onchange }, options);
  return h("div.select", null, field, icon("chevron"));
}

export function searchBox(label, value, change, disabled = false) {
  const oninput = ({ target }) => change(target.value);
  const field = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    value,
    maxlength: 200,
    disabled,
    oninput,
  });
  return h("div.search", null, icon("search"), field);
}

/** The gateway's name for an operator who gave none is an English word. */
export const operatorName = (name) => (name === "operator" ? t("operator.nameless") : name);

export function decisionText(call) {
  if (!call.decision) return null;
  const key = `decision.${call.decision}`;
  return knows(key) ? t(key, { name: operatorName(call.decided_by) ?? t("operator") }) : call.decision;
}

export function errorText(error) {
  if (error.reason === "conflict") {
    const { call } = error;
    if (call?.inspection) return t("error.inspected", { name: operatorName(call.inspection.by) });
    if (call && call.state !== "awaiting_approval")
      return t("error.decided", { outcome: decisionText(call) ?? named("state", call.state) });
  }
  return t(knows(`error.${error.reason}`) ? `error.${error.reason}` : "error.other");
}

/** For a request that races no other operator. If the gateway cannot do it as things stand, it says why itself. */
export const causeText = (error) => (error.reason === "conflict" ? sentence(error, "message") : errorText(error));

export function errorNotice(error) {
  return error && notice("bad", "warning", h("p", null, errorText(error)), aside(error, "message"));
}

/** Sends one request, unless the same one is still under way. Gives its result, or null after saying why not. */
export async function act(method, params = {}, explain = errorText) {
  const key = JSON.stringify([method, params]);
  if (busy.has(key)) return null;
  busy.add(key);
  try {
    return await link.request(method, params);
  } catch (error) {
    const detail = () => explain(error) !== sentence(error, "message") && aside(error, "message");
    toast(() => explain(error), { tone: "bad", detail });
    return null;
  } finally {
    busy.delete(key);
    link.acted();
    respond();
  }
}

/**
 * `text` and `detail` are functions, so that a toast follows a change of language. Good news leaves by itself.
 * A toast takes the place of one with the same `id`, and goes once it no longer `holds`.
 */
export function toast(text, { tone = "good", detail = null, id = ++lastToast, holds = () => true } = {}) {
  const kept = toasts.filter((other) => other.tone !== "good" && other.id !== id);
  toasts = [...kept, { id, text, tone, detail, holds }].slice(-MAX_TOASTS);
  if (tone === "good") setTimeout(() => dismiss(id), TOAST_MS);
  redraw();
}

export const hasToast = (id) => toasts.some((other) => other.id === id);

function dismiss(id) {
  toasts = toasts.filter((other) => other.id !== id);
  respond();
}

export function closeButton(onclick, { losesWork = false } = {}) {
  const props = { type: "button", "aria-label": t("dismiss"), onclick, ...(losesWork ? {} : harmless) };
  return h("button.button.quiet.square", props, icon("close"));
}

export function toastList() {
  toasts = toasts.filter(({ holds }) => holds());
  const item = ({ id, text, tone, detail }) =>
    h(
      "div.toast",
      { key: id, class: tone, onclick: tone === "good" ? () => dismiss(id) : null },
      icon(tone === "good" ? "done" : "warning"),
      h("div", null, h("p", null, text()), detail?.()),
      closeButton(() => dismiss(id)),
    );
  return h("div.toasts", { role: "status", "aria-atomic": false, "data-floats": true }, toasts.map(item));
}
