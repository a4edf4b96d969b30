// What a change seems about to do, in plain words, and what its agent says of it.

import { clip } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { knows, sentence, t } from "./language.js";
import { revealLine } from "./values.js";

const ICONS = new Map([
  ["deletes", "trash"],
  ["files", "file"],
  ["network", "globe"],
  ["programs", "program"],
  ["reshapes", "info"],
  ["unclear", "unknown"],
]);
const SHOWN_LINES = 5;
const CLAIM_CHARACTERS = 300;

function markName(mark, full) {
  const kinds = (full?.deletes?.length ? full.deletes : ["something"]).map((kind) => t(`console.deleted_${kind}`));
  return knows(`console.mark_${mark}`) ? t(`console.mark_${mark}`, { kinds }) : mark;
}

/** Where a call's script is among its arguments, and which of its lines bear a mark. */
export function scriptOf(full) {
  if (!full?.script_argument) return null;
  return { path: full.script_argument.split("."), lines: new Set(Object.values(full.marked_lines ?? {}).flat()) };
}

function lineLinks(place, lines = []) {
  const link = (line) =>
    h(
      "button.line-link",
      { type: "button", onclick: () => revealLine(place, line), ...harmless },
      t("console.line", { line }),
    );
  const rest = lines.length - SHOWN_LINES;
  return [
    lines.slice(0, SHOWN_LINES).map(link),
    rest > 0 && h("span.hint", null, t("console.more_lines", { count: rest })),
  ];
}

function item(tone, iconName, label, ...more) {
  return h("li", { class: tone }, icon(iconName), h("div", null, h("span.risk", null, label), more));
}

function promise(call) {
  if (call.restorable === false && call.effect !== "read") {
    return item("wait", "warning", t("console.no_way_back"), h("span.hint", null, sentence(call, "no_way_back")));
  }
  const reachesOut = call.marks?.some((mark) => !["deletes", "reshapes", call.stays_in_project && "files"].includes(mark));
  const hint = t(reachesOut ? "console.way_back_partly" : "console.way_back_whole");
  return call.restorable && item("plain", "undo", t("console.way_back"), h("span.hint", null, hint));
}

/** `place` is that of the card's arguments. A call that has not left also says whether it can be undone. */
export function risks(place, call, full) {
  const marked = (mark) =>
    item(
      { deletes: "bad", reshapes: "plain" }[mark] ?? "wait",
      ICONS.get(mark) ?? "warning",
      markName(mark, full),
      lineLinks(place, full?.marked_lines?.[mark]),
    );
  const isWaiting = call.state === "awaiting_approval" || call.state === "queued";
  const items = [...(call.marks ?? []).map(marked), isWaiting && promise(call)].filter(Boolean);
  return items.length > 0 && h("ul.risks", { "aria-label": t("console.risks") }, items);
}

/** The script's first comment. The agent wrote it, so it is quoted, and never stands as the card's own words. */
export function claim(full) {
  if (!full?.claim) return null;
  const quote = h("blockquote", null, clip(full.claim, CLAIM_CHARACTERS));
  return h("figure.claim", null, h("figcaption", null, t("console.claim")), quote);
}
