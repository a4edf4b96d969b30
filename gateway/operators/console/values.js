// Arguments, results and diffs. Whatever is cut says so, beside a button that shows the rest.

import { button, clip } from "./controls.js";
import { h, memo } from "./dom.js";
import { isContainer, write } from "./exact.js";
import { splitHidden } from "./hidden.js";
import { diffLine, language, t } from "./language.js";
import { respond } from "./screen.js";

const PROSE_CHARACTERS = 1000;
const FIRST = { lines: 24, characters: 1200, hidden: 100 };
// What one click adds: enough for any script, too little to hang the page.
const MORE = { lines: 2000, characters: 100000, hidden: 2500 };
const INLINE_CHARACTERS = 200;
const MAX_ROWS = 40;
const MAX_DEPTH = 3;
const MAX_PARTS = 20;
const FIRST_NAMES = 20;
const SCRIPT_NAME = /(^|_)(code|script|source|python|verse|command)$/i;
const AFTER_LINE = /(?<=\n)/;
const AFTER_SCRIPT_LINE = /(?<=\n|\r(?!\n))/; // for Python, a lone CR ends a line too
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp|avif|bmp)$/;

const unfolded = new Map();
const asJson = new Set();
let revision = 0;

function changeView(change, focus) {
  change();
  revision += 1;
  respond(focus);
}

/** Builds its content again only if `inputs`, the language or the unfolding changed. */
export function lasting(selector, inputs, build) {
  return memo(selector, [revision, language(), ...inputs], build);
}

/** Long text, a line a row. `place` names it across redraws, and `rowProps(line, number)` styles a row. */
export function block(place, text, { style = "plain", rowProps = () => null } = {}) {
  const clicks = unfolded.get(place) ?? 0;
  const limit = (what) => FIRST[what] + clicks * MORE[what];
  const end = limit("characters") + (text.codePointAt(limit("characters") - 1) > 0xffff ? 1 : 0);
  const pieces = splitHidden(text.slice(0, end), true).slice(0, 2 * limit("hidden") + 1);
  const lines = pieces.join("").split(style === "numbered" ? AFTER_SCRIPT_LINE : AFTER_LINE, limit("lines"));
  const rest = text.length - lines.join("").length - (text.endsWith("\n") ? 1 : 0);
  const rows = lines.map((line, index) => h("span.line", rowProps(line, index + 1), line.replace(/\n$/, "")));
  const unfold = (count) => ({ key: "fold", onclick: () => changeView(() => unfolded.set(place, count)) });
  return h(
    "div.block",
    { class: style },
    h("pre", null, rows),
    rest > 0 && button("more", t("value.rest", { count: rest }), unfold(clicks + 1)),
    rest <= 0 && clicks > 0 && button("more.less", t("value.fold"), unfold(0)),
  );
}

export function diff(place, text) {
  let inHunk = false;
  const rowClass = (line) => {
    if (line.startsWith("@@")) inHunk = true;
    if (line.startsWith("@@") || (!inHunk && /^(---|\+\+\+) /.test(line))) return "heading";
    return line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : null;
  };
  const own = /^--- .*\n\+\+\+ .*|(?<=\n)\\ .*/g; // its heading and its remarks, never a line of the file
  const shown = text.replace(own, (lines) => lines.split("\n").map(diffLine).join("\n"));
  return block(place, shown, { style: "diff", rowProps: (line) => ({ class: rowClass(line) }) });
}

export const json = (place, value) => block(place, write(value, ""));

function isScript(name, value) {
  return typeof value === "string" && value !== "" && (value.includes("\n") || SCRIPT_NAME.test(name));
}

function holdsScript(value, depth) {
  if (!isContainer(value) || depth > MAX_DEPTH) return false;
  return Object.entries(value).some(([name, item]) => isScript(name, item) || holdsScript(item, depth + 1));
}

/** Unfolds the script among the arguments at `place`, and goes to one of its marked lines. */
export function revealLine(place, number) {
  const clicks = Math.max(unfolded.get(`${place}.script`) ?? 0, Math.ceil(number / MORE.lines));
  const unfold = () => {
    asJson.delete(place);
    if (!document.getElementById(`${place}.line.${number}`)) unfolded.set(`${place}.script`, clicks);
  };
  changeView(unfold, `${place}.line.${number}`);
}

function markedScript(text, { place, lines }) {
  const rowProps = (_, number) =>
    lines.has(number) ? { class: "marked", id: `${place}.line.${number}`, tabindex: -1 } : null;
  return block(`${place}.script`, text, { style: "numbered", rowProps });
}

/** `script`, if it is somewhere in `value`, has the `path` to it. */
function entries(place, value, depth, script) {
  const pairs = Object.entries(value);
  if (pairs.length > MAX_ROWS || pairs.some(([name]) => name.length > INLINE_CHARACTERS)) return json(place, value);
  const row = ([name, item], index) => {
    const within = script?.path[0] === name ? { ...script, path: script.path.slice(1) } : null;
    const shown = entry(`${place}.${index}`, name, item, depth, within);
    const label = Array.isArray(value) ? `[${name}]` : /^\S(.*\S)?$/.test(name) ? name : write(name);
    return h(
      "div",
      { class: shown.tag !== "code" && "tall" },
      h("dt", null, h("code", null, label)),
      h("dd", null, shown),
    );
  };
  return h("dl.entries", null, pairs.map(row));
}

function entry(place, name, value, depth, script) {
  if (script?.path.length === 0 && typeof value === "string") return markedScript(value, script);
  if (script?.path.length > 0 && isContainer(value)) return entries(place, value, depth + 1, script);
  if (isScript(name, value)) return block(place, value, { style: "numbered" });
  if (typeof value === "string") {
    return value.length > INLINE_CHARACTERS ? block(place, value) : h("code.string", null, value);
  }
  if (holdsScript(value, depth)) return entries(place, value, depth + 1);
  const text = write(value);
  if (text.length <= INLINE_CHARACTERS / 2) return h("code.literal", null, text);
  const isObject = isContainer(value) && !Array.isArray(value);
  return isObject && depth <= MAX_DEPTH ? entries(place, value, depth + 1) : json(place, value);
}

/** A titled part of a card. With `raw`, a switch shows that value as JSON in place of `content`. */
export function part(place, title, content, raw) {
  const isRaw = raw !== undefined && asJson.has(place);
  const onclick = () => changeView(() => asJson.delete(place) || asJson.add(place));
  const toggle = h("button.raw", { type: "button", "aria-pressed": isRaw, title: t("value.raw"), onclick }, "JSON");
  return h(
    "div.part",
    null,
    h("div.part-head", null, h("h4", null, title), raw !== undefined && toggle),
    isRaw ? json(`${place}.raw`, raw) : content,
  );
}

export function argumentsPart(place, value, script = null) {
  if (!Object.keys(value ?? {}).length) return part(place, t("call.arguments"), h("p.muted", null, t("value.none")));
  return part(place, t("call.arguments"), entries(place, value, 1, script && { ...script, place }), value);
}

/** One line that tells a call from its neighbours. The card itself shows everything. */
export function gist(value) {
  const pairs = Object.entries(value ?? {});
  const isCommand = (name, item) => name === "command" && typeof item === "string" && !item.includes("\n");
  const plain = pairs.filter(([name, item]) => item !== "" && name !== "version" && (isCommand(name, item) || !isScript(name, item)));
  if (!plain.length && pairs.some(([, item]) => item !== "")) return t("console.a_script");
  const texts = plain
    .slice(0, 4)
    .map(([, item]) => ([item].flat().every((each) => typeof each === "string") ? [item].flat().join(", ") : write(item)));
  return clip(texts.join(" · "), INLINE_CHARACTERS).replace(/[ \t\r\n]+/g, " ");
}

/** The first `list` of `count` names. Each may have a `label`, and something `beside` it. */
export function names(place, list, count, { label = String, beside = () => null } = {}) {
  const shown = unfolded.get(place) ? list : list.slice(0, FIRST_NAMES);
  const folded = list.length - shown.length;
  const onclick = () => changeView(() => unfolded.set(place, 1));
  const rest = folded
    ? button("quiet.small", t("console.all_names", { count: folded }), { onclick })
    : count > list.length && h("span.hint", null, t("console.more_names", { count: count - list.length }));
  const item = (name) => {
    const extra = beside(name);
    return h("li", { class: extra && "with-button" }, h("code", null, clip(label(name), INLINE_CHARACTERS)), extra);
  };
  return h("ul.names", null, shown.map(item), rest && h("li", null, rest));
}

/** Only inline raster data is drawn. An address stays text. */
export function picture(image, alt) {
  const data = image?.data ?? image?.blob;
  if (typeof data !== "string" || typeof image.mimeType !== "string" || !IMAGE_TYPE.test(image.mimeType)) return null;
  return h("img.picture", { src: `data:${image.mimeType};base64,${data}`, alt });
}

function answerItem(place, item) {
  const body = item?.type === "resource" ? item.resource : item;
  if (typeof body?.text === "string") return block(place, body.text);
  return picture(body, t("value.image")) ?? json(place, item);
}

/** A server's answer: its MCP `result`, or its JSON-RPC `error`. */
export function answerPart(place, title, { result, error }) {
  if (error) return part(place, title, json(place, error));
  if (!result) return null;
  const items = Array.isArray(result.content) ? result.content : [];
  const shown = items.slice(0, MAX_PARTS).map((item, index) => answerItem(`${place}.${index}`, item));
  if (items.length > MAX_PARTS) shown.push(json(`${place}.rest`, items.slice(MAX_PARTS)));
  return part(place, title, shown.length ? shown : json(place, result.structuredContent ?? result), result);
}

/** Sentences as a paragraph, unless they are long enough to need folding. */
export const prose = (place, text) =>
  text.length > PROSE_CHARACTERS ? block(place, text) : h("p.written", null, text);
