// What going back would bring back and take away, by name. For a checkpoint, each thing has a tick.

import { button, clip } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { shortTime, t } from "./language.js";
import { respond } from "./screen.js";

const FIRST_ROWS = 8;
const MOST_ROWS = 500;
const FIRST_NAMES = 6;
const NAME_CHARACTERS = 120;

const unfolded = new Set();

export const named = (name) => clip(name, NAME_CHARACTERS);

function some(names) {
  const rest = names.length - FIRST_NAMES;
  return `${names.slice(0, FIRST_NAMES).map(named).join(", ")}${rest > 0 ? ` ${t("console.more_names", { count: rest })}` : ""}`;
}

const lines = (byFate) =>
  Object.entries(byFate).flatMap(([fate, names]) => (names.length ? [t(`console.fate_${fate}_names`, { names: some(names) })] : []));

/** Each row has a `label`, some `hints`, and the `paths` or the `scene` that its tick stands for. */
function sceneRow(preview, scene) {
  return { scene, label: t("console.scene_of", { name: scene }), hints: lines(preview.objects[scene]) };
}

function levelRow(preview, paths) {
  const actors = (fate) => paths.filter((path) => preview.files[path].fate === fate && preview.labels[path]).map((path) => preview.labels[path]);
  const byFate = Object.fromEntries(["comes_back", "reverts", "goes"].map((fate) => [fate, actors(fate)]));
  return { paths, label: t("console.saved_level", { count: paths.length }), hints: lines(byFate) };
}

function fileRow(preview, path) {
  const { fate, at } = preview.files[path];
  return { paths: [path], label: named(path), hints: [t(`console.fate_${fate}`, { time: at ? shortTime(at) : "" })] };
}

/** A level's files go back together, and a scene's own file with that scene. */
function rowsOf(preview, paths) {
  const level = paths.filter((path) => preview.files[path].in_level);
  const files = paths.filter((path) => !preview.files[path].in_level && !preview.files[path].in_scene);
  return [level.length > 0 && levelRow(preview, level), ...files.map((path) => fileRow(preview, path))].filter(Boolean);
}

function rowView({ scene, paths, label, hints }, { chosen }, choose) {
  const words = h("span.choice", null, h("span.strong", null, label), hints.map((hint) => h("span.hint", null, hint)));
  if (!choose) return h("li", { key: scene ?? paths[0] }, words);
  const [list, own] = scene ? ["scenes", [scene]] : ["paths", paths];
  const onchange = ({ target }) => {
    const mine = new Set(own);
    choose({ ...chosen, [list]: [...chosen[list].filter((each) => !mine.has(each)), ...(target.checked ? own : [])] });
  };
  const box = h("input", { type: "checkbox", checked: chosen[list].includes(own[0]), onchange, ...harmless });
  return h("li", { key: `${list}.${own[0]}` }, h("label.check", null, box, words));
}

function section(place, title, rows, preview, choose) {
  if (!rows.length) return null;
  const shown = rows.slice(0, unfolded.has(place) ? MOST_ROWS : FIRST_ROWS);
  const count = rows.length - shown.length;
  const onclick = () => {
    unfolded.add(place);
    respond();
  };
  const more = unfolded.has(place)
    ? h("p.hint", null, t("console.more_names", { count }))
    : button("quiet.small", t("console.all_names", { count }), { onclick, ...harmless });
  const list = h("ul.goes-back", null, shown.map((row) => rowView(row, preview, choose)));
  return h("div", { key: title }, h("p.strong", null, t(title)), list, count > 0 && more);
}

/** `choose(chosen)` is given the `paths` and `scenes` that are then ticked. Without it, only the chosen are shown. */
export function choices(place, preview, choose) {
  const { scenes, paths } = choose ? preview : preview.chosen;
  const isGoing = (path) => preview.files[path].fate === "goes" && !preview.files[path].in_level;
  const back = [...scenes.map((scene) => sceneRow(preview, scene)), ...rowsOf(preview, paths.filter((path) => !isGoing(path)))];
  return [
    section(`${place}.back`, "console.will_come_back", back, preview, choose),
    section(`${place}.goes`, "console.will_go", rowsOf(preview, paths.filter(isGoing)), preview, choose),
    choose && section(`${place}.others`, "console.will_stay", rowsOf(preview, preview.others), preview, choose),
  ];
}
