// Makes a sentence of a `{code, params}`, by the rules of text/catalog.py. The gateway serves its catalog.

import catalog from "./catalog.js";

export const inCatalog = (code) => Object.hasOwn(catalog.en, code);
export const codesOf = (topic) => Object.keys(catalog.en).filter((code) => code.startsWith(`${topic}.`));

/** The catalog's own words go through `own`. */
export function render({ code, params }, language, showNumber = number, own = String) {
  const show = (value) => {
    if (Array.isArray(value)) return value.map(show).join(", ");
    if (typeof value === "string") return value;
    return value?.code ? render(value, language, showNumber, own) : showNumber(value, language);
  };
  if (!inCatalog(code)) return show([code, ...Object.values(params)]); // Another release stored it.
  const entry = catalog[language][code];
  const template = typeof entry === "string" ? entry : entry[plural(params.count, language)];
  return own(template).replace(/\{(\w+)\}/g, (_, name) => (Object.hasOwn(params, name) ? show(params[name]) : ""));
}

function plural(count, language) {
  if (typeof count?.valueOf() !== "number") return "other";
  const isOne = language === "fr" ? Number(count) < 2 : Number(count) === 1;
  return isOne ? "one" : "other";
}

function number(value, language) {
  const text = String(Number(Number(value).toFixed(3)));
  return language === "fr" ? text.replace(".", ",") : text;
}
