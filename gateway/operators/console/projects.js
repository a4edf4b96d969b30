// The Projects page: its frame, the list, and its start.

import { adding, startAdding } from "./adding.js";
import { act, button, chip, command, notice, toastList } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { chooseLanguage, said, t } from "./language.js";
import { isOnline, link } from "./link.js";
import { keepPlace, returnToPlace, savePlace } from "./place.js";
import { ownCause } from "./planning.js";
import { languageSwitch, theme } from "./preferences.js";
import { mount, redraw, respond } from "./screen.js";
import { setup, showSetup } from "./setup.js";
import { takeFragment, welcome } from "./welcome.js";

const POLL_MS = 2000;
const ADDING = "adding";

let language = null;
let projects = null;
/** `null` for the list, `ADDING`, or the config of the project being set up. */
let current = null;
let opening = null;

function go(place, isNew = false) {
  current = place;
  if (isOnline()) load(isNew);
  respond("title");
}

function load(isNew = false) {
  if (current === ADDING) startAdding();
  else if (current) showSetup(current, isNew);
  refresh();
}

async function refresh() {
  const answer = await link.request("projects.list").catch(() => null);
  projects = answer?.projects ?? projects;
  redraw();
}

async function openConsole(config) {
  opening = config;
  respond();
  const answer = await act("projects.open", { config }, ownCause);
  opening = null;
  if (answer) location.assign(answer.address);
}

const openButton = ({ config }) =>
  command("primary", t(opening === config ? "projects.opening" : "projects.open"), {
    onclick: () => openConsole(config),
    disabled: opening !== null,
    ...harmless,
  });

function card(project) {
  const { config, name, folder, problem, running, locked, held } = project;
  const isQuiet = !problem && !locked && !held;
  return h(
    "li.tile",
    { key: config },
    h("div.grows", null, h("h3", null, name), h("p.hint", null, folder)),
    h(
      "div.marks",
      null,
      held > 0 && chip("wait", t("nav.held", { count: held }), "pause"),
      locked && chip("doubt", t("nav.locked"), "lock"),
      isQuiet && chip("plain", t(held === undefined ? "projects.stopped" : "projects.quiet")),
      running && chip("dot good", t("projects.running")),
    ),
    problem && notice("bad", "warning", h("p", null, said(problem))),
    h(
      "div.controls",
      null,
      !problem && openButton(project),
      command("plain", t("projects.set_up"), { onclick: () => go(config), ...harmless }, "plug"),
    ),
  );
}

const title = (text, ...rest) => h("div.section-head", null, h("h2", { id: "title", tabindex: -1 }, text), rest);
const back = () => button("quiet.small", t("projects.all"), { onclick: () => go(null), ...harmless }, "undo");

function list() {
  const style = projects.length ? "plain.last" : "primary.last";
  return [
    title(t("projects.title"), command(style, t("projects.add"), { onclick: () => go(ADDING), ...harmless }, "plus")),
    projects.length
      ? h("ul.stack.tight", null, projects.map(card))
      : h("div.empty", null, icon("folder"), h("p.strong", null, t("projects.none")), h("p", null, t("projects.none_hint"))),
  ];
}

function view() {
  if (current === ADDING) return [back(), title(t("projects.add")), adding((config) => go(config, true))];
  if (current === null) return list();
  const project = projects.find(({ config }) => config === current);
  const forget = async () => (await act("projects.forget", { config: current }, ownCause)) && go(null);
  return [
    back(),
    title(project?.name ?? "", project && !project.problem && openButton(project)),
    setup(),
    h(
      "div.controls",
      null,
      command("plain.small", t("projects.forget"), { onclick: forget }, "close"),
      h("p.hint", null, t("projects.forget_hint")),
    ),
  ];
}

function page() {
  chooseLanguage(language);
  document.documentElement.dataset.theme = theme();
  const waiting = (projects ?? []).reduce((sum, { held, locked }) => sum + (held ?? 0) + (locked ? 1 : 0), 0);
  document.title = `${waiting ? `(${waiting}) ` : ""}${t("projects.title")} · Écluse`;
  if (!projects || link.phase === "passphrase" || link.phase === "signed_out") {
    const name = projects?.find(({ config }) => config === current)?.name;
    const locked = name ? [t("projects.protected_one", { name }), " ", back()] : t("projects.protected");
    return welcome({ signedOut: h("p", null, t("projects.signed_out")), locked });
  }
  savePlace();
  const brand = h("div.brand", null, h("img", { src: "/console/icon.svg", alt: "" }), h("h1", null, "Écluse"));
  return [
    h(
      "header.bar",
      null,
      h("div.narrow.plain-bar", null, brand, languageSwitch()),
      h("div", { role: "alert" }, link.phase === "offline" && h("p.cut", null, icon("warning"), t("projects.lost"))),
    ),
    h("main.narrow.stack", { key: current ?? "list", tabindex: -1 }, view(), toastList()),
  ];
}

link.listen({
  greeting: () => ({}),
  welcomed(answer) {
    language = answer.language;
    load();
  },
  event() {},
  acted: refresh,
  phaseChanged: () => respond(link.phase === "passphrase" ? "secret" : null),
});

function arrive() {
  const { code, project } = takeFragment();
  current = project ?? current;
  link.signIn(code ? { code } : null);
}

keepPlace("view", () => current, go, { isStep: true });
mount(document.getElementById("app"), page);
returnToPlace();
arrive();
addEventListener("hashchange", () => location.hash && arrive());
addEventListener("popstate", returnToPlace);
setInterval(() => isOnline() && refresh(), POLL_MS);
