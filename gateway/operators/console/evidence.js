// What the gateway saw for itself, before and after a change.

import { act, causeText, clip, command, notice, toast } from "./controls.js";
import { h } from "./dom.js";
import { spellOut } from "./hidden.js";
import { icon } from "./icons.js";
import { fullTime, knows, sentence, shortTime, t } from "./language.js";
import { isOnline } from "./link.js";
import { bringBack } from "./restore.js";
import { respond } from "./screen.js";
import { outdate } from "./store.js";
import { lasting, names, picture } from "./values.js";

const KINDS = ["removed", "added", "changed"];
const BY_NAME = new Intl.Collator(undefined, { numeric: true });
const NOTE_NAMES = 5;
const NOTE_NAME_CHARACTERS = 60;

/** The calls whose new survey is under way. */
const looking = new Set();

export const removes = (call) => !call.restores && call.evidence?.counts.removed > 0;

/** A few words for a row: "+3 objects", "4 jobs, 80 credits". */
export function headline(call) {
  if (!call.evidence) return null;
  const props = { class: removes(call) ? "removal" : call.evidence.verdict !== "changed" && "muted" };
  return h("span.headline", props, sentence(call.evidence, "headline"));
}

/** The names, by what became of them. Removals come first. */
function groups({ parts: surveyed = [], files }) {
  const hasFiles = KINDS.some((kind) => files?.counts[kind] > 0);
  const parts = hasFiles ? [...surveyed.filter(({ unit }) => unit !== "files"), { ...files, unit: "files" }] : surveyed;
  return KINDS.flatMap((kind) =>
    parts
      .filter((part) => part.counts[kind] > 0)
      .map((part) => {
        const [key, count] = [`evidence.${part.unit}_${kind}`, part.counts[kind]];
        const label = t(knows(key) ? key : `evidence.items_${kind}`, { count });
        const comesBack = kind === "removed" && (part.unit === "objects" || Boolean(part.labels));
        const nameOf = (name) => (Object.hasOwn(part.labels ?? {}, name) ? part.labels[name] : name);
        return { kind, count, label, comesBack, nameOf, isFiles: Boolean(part.labels), names: part[kind].toSorted(BY_NAME.compare) };
      }),
  );
}

function pictures(pair) {
  const figure = (moment) => {
    const image = picture(pair?.[moment], t(`console.picture_${moment}`));
    return image && h("figure", { key: moment }, image, h("figcaption", null, t(`console.${moment}`)));
  };
  const figures = ["before", "after"].map(figure).filter(Boolean);
  return figures.length > 0 && h("div.pictures", null, figures);
}

function findings(place, seen, call) {
  const group = ({ kind, count, label, comesBack, nameOf, isFiles, names: list }, index) => {
    const beside = (name) => comesBack && call && (isFiles || call.restorable) && bringBack(call, name, nameOf(name));
    const listed = names(`${place}.${index}`, list, count, { label: nameOf, beside });
    return h("div.named", { class: `named-${kind}` }, h("p.strong", null, label), listed);
  };
  const unkept = seen.files?.not_kept ?? [];
  const cost = t(seen.shared ? "console.cost_shared" : "console.cost", { count: seen.credits });
  const problem = sentence(seen, "problem");
  return [
    seen.verdict !== "changed" && h("p.strong", null, sentence(seen, "headline")),
    knows(`console.verdict_${seen.verdict}`) && h("p.muted", null, t(`console.verdict_${seen.verdict}`)),
    problem && h("p.muted", null, problem),
    groups(seen).map(group),
    unkept.length > 0 && h("div.named", null, h("p.muted", null, t("console.not_kept", { count: unkept.length })), names(`${place}.unkept`, unkept, 0)),
    seen.credits > 0 && h("p.strong.cost", null, icon("coin"), cost),
    seen.shared && notice("wait", "info", h("p", null, t("console.shared"))),
    pictures(seen.pictures),
  ];
}

async function lookAgain(call) {
  if (looking.has(call.id)) return;
  looking.add(call.id);
  respond();
  const surveyed = await act("calls.survey", { id: call.id }, causeText);
  looking.delete(call.id);
  outdate(call.id);
  if (surveyed) toast(() => sentence(surveyed.evidence.later ?? surveyed.evidence, "headline"));
}

/** Only an unknown result is surveyed again: on any other call, that would put later edits on the agent. */
function lookAgainButton(call) {
  if (call.state !== "unknown") return null;
  const isBusy = looking.has(call.id);
  const props = { onclick: () => lookAgain(call), "aria-busy": isBusy };
  return command("plain.small", t("console.look_again"), props, isBusy ? "running" : "eye");
}

/** Other people may have worked since the call, so this is kept apart from what the call did. */
function laterPart(place, later) {
  return lasting("div.stack.tight.later", [later], () => [
    h("h4", null, t("console.later", { time: shortTime(later.at) })),
    h("p.muted", null, t("console.later_hint")),
    findings(`${place}.later`, { ...later, shared: false }),
  ]);
}

export function evidencePart(place, call, full) {
  const seen = full?.evidence;
  if (!seen) return null;
  const time = seen.verdict !== "pending" && h("span.hint", null, t("console.seen_at", { time: shortTime(seen.at) }));
  return h(
    "div.evidence",
    null,
    h("div.evidence-head", null, h("div", null, h("h4", null, t("console.evidence")), time), lookAgainButton(call)),
    lasting("div.stack.tight", [seen, call.undone_by, isOnline()], () => findings(`${place}.seen`, seen, place.startsWith("list.") && call)),
    seen.later && laterPart(place, seen.later),
  );
}

/** The evidence as a sentence for an inspection's note, or null if it proves nothing. */
export function evidenceNote(seen) {
  if (seen?.verdict !== "changed" && seen?.verdict !== "unchanged") return null;
  const group = ({ label, count, nameOf, names: list }) => {
    const first = list.slice(0, NOTE_NAMES).map((name) => spellOut(clip(nameOf(name), NOTE_NAME_CHARACTERS)));
    return `${label} (${first.join(", ")}${count > first.length ? "…" : ""})`;
  };
  const found = groups(seen).map(group);
  if (seen.credits > 0) found.push(t("evidence.credits", { count: seen.credits }));
  const words = found.length ? found : sentence(seen, "headline");
  const note = t("console.note", { time: fullTime(seen.at), seen: words });
  return seen.shared ? `${note} ${t("console.shared")}` : note;
}
