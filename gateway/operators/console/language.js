// The words of the page, and its numbers and times, in the operator's language.

import { kinds } from "./catalog.js";
import { codesOf, inCatalog, render } from "./message.js";
import { recall } from "./saved.js";

const LANGUAGES = ["en", "fr"];
const DIFF_LINES = new Map(codesOf("diff").map((code) => [render({ code, params: {} }, "en"), code]));
let current = "en";
let formats = null;

export const language = () => current;

/** The operator's own choice, else the project's language, else the browser's. */
export function chooseLanguage(projectLanguage) {
  const wishes = [recall("language"), projectLanguage, navigator.language.slice(0, 2)];
  const chosen = wishes.find((wish) => LANGUAGES.includes(wish)) ?? "en";
  if (formats && chosen === current) return;
  current = document.documentElement.lang = chosen;
  const locale = navigator.languages.find((tag) => /^[a-z]{2}-[A-Z]{2}$/.test(tag) && tag.startsWith(chosen)) ?? chosen;
  const unit = (name, digits) =>
    new Intl.NumberFormat(locale, { style: "unit", unit: name, unitDisplay: "short", maximumFractionDigits: digits });
  formats = {
    number: new Intl.NumberFormat(locale),
    time: new Intl.DateTimeFormat(locale, { timeStyle: "medium" }),
    day: new Intl.DateTimeFormat(locale, { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" }),
    full: new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "medium" }),
    milliseconds: unit("millisecond", 0),
    seconds: unit("second", 1),
    minutes: unit("minute", 1),
  };
}

export const knows = (key) => inCatalog(key) || inCatalog(`page.${key}`);

/** A sentence of the operator protocol: the code beside the field if it is known, else its English. */
export const sentence = (record, field) => translated(record[field], record[`${field}_code`]);

/** A sentence that came as its code alone. */
export const said = (coded) => render(coded, current, undefined, quoted);

/** Those of a field that is a list. */
export const sentences = (record, field) =>
  record[field].map((english, index) => translated(english, record[`${field}_code`]?.[index]));

/** The language in which `sentence` gives it. */
export const languageOf = (record, field) => (isKnown(record[`${field}_code`]) ? current : "en");

/** The catalog sets commands and keys between backticks, as a terminal's reader expects. A page has quotes. */
const quoted = (template) => template.replace(/\x60(.+?)\x60/g, current === "fr" ? "«\u00a0$1\u00a0»" : "“$1”");

const isKnown = (coded) => coded && inCatalog(coded.code);
const translated = (english, coded) => (isKnown(coded) ? render(coded, current, undefined, quoted) : english);

/** A sentence of the catalog, with its `{names}` filled in. Those of the topic `page` go by their short name. */
export function t(key, params = {}) {
  if (!knows(key)) throw new Error(`No string for ${key}`);
  return render({ code: inCatalog(key) ? key : `page.${key}`, params }, current, number, quoted);
}

/** A line that Écluse itself writes in a diff. Diffs are stored in English. */
export const diffLine = (line) => (DIFF_LINES.has(line) ? t(DIFF_LINES.get(line)) : line);

export const ofKind = (kind) => ({ title: kinds[kind].title[current], about: quoted(kinds[kind].about[current]) });

/** The name of a protocol keyword. One from a newer machine of a studio is shown as it comes. */
export const named = (group, word) => (knows(`${group}.${word}`) ? t(`${group}.${word}`) : String(word));

export const number = (value) => formats.number.format(value);
export const fullTime = (seconds) => formats.full.format(seconds * 1000);
export const dayTime = (seconds) => formats.day.format(seconds * 1000);

export function shortTime(seconds) {
  const date = new Date(seconds * 1000);
  return (date.toDateString() === new Date().toDateString() ? formats.time : formats.day).format(date);
}

export function duration(seconds) {
  if (seconds < 1) return formats.milliseconds.format(Math.max(0, seconds) * 1000);
  return seconds < 120 ? formats.seconds.format(seconds) : formats.minutes.format(seconds / 60);
}
