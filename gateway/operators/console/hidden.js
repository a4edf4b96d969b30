// Characters that draw nothing, look like a space, or reorder the text around them.

const UNSEEN = String.raw`[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\uFFFC]`;
// One selector after an emoji only picks its coloured form.
const ORDINARY = String.raw`[ \t\n]|(?<=\p{Extended_Pictographic})\uFE0F`;
const IN_CODE = new RegExp(`((?!${ORDINARY})${UNSEEN})`, "u");
// French prose is full of no-break spaces, which matter only in code.
const IN_PROSE = new RegExp(String.raw`((?!${ORDINARY}|[\u00A0\u202F])${UNSEEN})`, "u");

/** Cuts text around its hidden characters, which land at the odd places. */
export function splitHidden(text, isCode) {
  return text.split(isCode ? IN_CODE : IN_PROSE);
}

export function nameOf(character) {
  if (character === "\r") return "CR";
  return `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}

/** For places that take no markup: attributes, the tab's title, notifications. */
export function spellOut(text) {
  return splitHidden(text, false)
    .map((part, place) => (place % 2 ? `⟨${nameOf(part)}⟩` : part))
    .join("");
}
