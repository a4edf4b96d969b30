// Adding a project: its folder, then what `init` would write there.

import { command } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { language, t } from "./language.js";
import { ask, failure, lineText, Planning, waiting } from "./planning.js";
import { respond } from "./screen.js";

let [folder, error, typed, planning] = [null, null, "", null];

export function startAdding() {
  planning = null;
  browse(folder?.path);
}

async function browse(path) {
  const answer = await ask("folders.list", { path });
  [folder, error] = [answer.result ?? folder, answer.error];
  if (!error) typed = folder.path;
  respond();
  return !error;
}

async function choose(path) {
  if (await browse(path)) planning = new Planning("plans.init", { folder: folder.path, language: language() });
  respond("title");
}

function chooser() {
  const item = (iconName, label, onclick, key) =>
    h("li", { key }, h("button.folder", { type: "button", onclick, ...harmless }, icon(iconName), label));
  const onsubmit = (event) => {
    event.preventDefault();
    choose(typed);
  };
  const oninput = ({ target }) => (typed = target.value);
  return [
    folder.islands.length > 0 &&
      h(
        "section.sheet.stack.tight",
        null,
        h("h3", null, t("projects.islands")),
        h(
          "ul.folders",
          null,
          folder.islands.map(({ name, path }) => item("globe", name, () => choose(path), path)),
        ),
      ),
    h(
      "form.sheet.stack.tight",
      { onsubmit },
      h("h3", null, h("label", { for: "folder" }, t("projects.folder"))),
      h("p.muted", null, t("projects.folder_hint")),
      h(
        "div.controls",
        null,
        h("input.grows", { id: "folder", type: "text", value: typed, oninput, required: true, spellcheck: "false" }),
        command("primary", t("projects.choose"), { type: "submit", ...harmless }),
      ),
      failure(error),
      h(
        "ul.folders",
        { key: folder.path, "aria-label": t("projects.inside") },
        folder.parent && item("undo", t("projects.up"), () => browse(folder.parent), "up"),
        folder.inside.map(({ name, path }) => item("folder", name, () => browse(path), path)),
      ),
    ),
  ];
}

/** What `init` found and would write. A project's own page uses it too, for what is new. */
export function initPlan(planning, label, done, cancel) {
  const lines = planning.plan && planning.lines();
  const items = lines?.map((line) => h("li", null, lineText(line)));
  return [
    planning.plan && [
      planning.questions(),
      h("h3", null, t("projects.will_write")),
      lines.length ? h("ul.bullets", null, items) : h("p", null, t("projects.nothing_new")),
      h("p.muted", null, t("projects.only_one_file")),
      planning.notes(),
    ],
    planning.buttons(label, done, cancel),
  ];
}

export function adding(added) {
  if (!folder) return failure(error) || waiting(t("loading"));
  if (!planning) return chooser();
  const cancel = () => {
    planning = null;
    respond("folder");
  };
  const plan = initPlan(planning, t("projects.create"), ({ config }) => added(config), cancel);
  return h("section.sheet.stack", null, h("p.strong", null, folder.path), plan);
}
