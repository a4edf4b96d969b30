// One project's clients, to connect or disconnect, and its check-up.

import { initPlan } from "./adding.js";
import { chip, command, notice } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { language, said, t } from "./language.js";
import { ask, failure, Planning, waiting } from "./planning.js";
import { respond } from "./screen.js";

const ICONS = { ok: "done", warning: "warning", problem: "failed" };
const TONES = { ok: "good", warning: "wait", problem: "bad" };
const NEW_SERVERS = "init";

/** `open` is the plan on show, and `outcome` what the last one did. Each names its client, or `NEW_SERVERS`. */
let sheet = null;

export function showSetup(config, isNew) {
  sheet = { config, isNew, clients: {}, check: {}, open: null, outcome: null };
  load(sheet);
}

async function load(shown) {
  shown.check = {};
  shown.clients = await ask("clients.list", { config: shown.config });
  const check = shown.clients.result ? ask("projects.check", { config: shown.config }) : shown.clients;
  shown.checking = check;
  const answer = await check;
  if (shown.checking === check) shown.check = answer;
  respond();
}

function show(name, method, params) {
  [sheet.open, sheet.outcome] = [name && { name, method, planning: new Planning(method, params) }, null];
  respond();
}

const finish = (shown, name) => (result) => {
  [shown.open, shown.outcome] = [null, { name, ...result }];
  load(shown);
};

function outcome(name) {
  if (sheet.outcome?.name !== name) return null;
  const { told, warnings = [] } = sheet.outcome;
  const lines = (messages) => messages.map((message) => h("p", null, said(message)));
  return h(
    "div.stack.tight",
    { role: "status" },
    told.length > 0 && notice("good", "done", lines(told)),
    warnings.length > 0 && notice("wait", "warning", lines(warnings)),
  );
}

function clientPlan({ name, title }, { planning, method }) {
  const leaves = method === "plans.disconnect";
  const names = (...codes) => planning.lines(...codes).map(({ params }) => params.name);
  const words = () => {
    const servers = leaves ? names("setup.puts_back") : names("setup.takes_out");
    return [
      h("p", null, t(leaves ? "projects.disconnect_means" : "projects.connect_means", { client: title })),
      servers.length > 0 && h("p", null, t(leaves ? "projects.servers_back" : "projects.servers_move", { servers })),
    ];
  };
  const label = t(leaves ? "projects.disconnect_now" : "projects.connect_now", { client: title });
  return [
    planning.plan && [words(), planning.questions(), planning.notes(), planning.details()],
    planning.buttons(label, finish(sheet, name), () => show(null)),
  ];
}

function client(each) {
  const { name, title, connected, tied } = each;
  const shows = (method) => ({ onclick: () => show(name, method, { config: sheet.config, client: name }), ...harmless });
  const open = sheet.open?.name === name && sheet.open;
  const actions = [
    connected
      ? command("quiet.small", t("projects.connect_again"), shows("plans.connect"))
      : command("plain.small", t("projects.connect"), shows("plans.connect")),
    tied && command(connected ? "plain.small" : "quiet.small", t("projects.disconnect"), shows("plans.disconnect")),
  ];
  return h(
    "li.stack.tight",
    { key: name, "data-client": name, tabindex: -1 },
    h(
      "div.controls",
      null,
      h("h4", null, title),
      chip(connected ? "dot good" : "plain", t(connected ? "projects.connected" : "projects.not_connected")),
      !open && h("div.controls.last", null, actions),
    ),
    open ? clientPlan(each, open) : outcome(name),
  );
}

function clients() {
  const { result, error } = sheet.clients;
  if (!result) return failure(error) || waiting(t("loading"));
  if (!result.clients.length) return h("p", null, t("projects.no_client"));
  const isFirst = !result.clients.some(({ connected }) => connected);
  return [
    isFirst && notice("wait", "info", h("p", null, t(sheet.isNew ? "projects.last_step" : "projects.none_connected"))),
    h("ul.parted", null, result.clients.map(client)),
  ];
}

function finding({ level, subject, message, advice }) {
  return h(
    "li.checked",
    { class: TONES[level] },
    icon(ICONS[level]),
    h(
      "div",
      null,
      h("p.written", null, h("span.strong", null, said(subject)), " · ", said(message)),
      advice && h("p.muted.written", null, said(advice)),
    ),
  );
}

function checkUp() {
  const { result, error } = sheet.check;
  if (!result) return failure(error) || waiting(t("projects.checking"));
  // The list above already says which clients are not connected.
  const apart = (sheet.clients.result?.clients ?? []).filter(({ tied }) => !tied).map(({ title }) => title);
  const isSaid = ({ subject, advice }) =>
    advice?.code === "projects.instead_connect_one" ||
    (advice?.code === "projects.instead_connect_again" && apart.includes(said(subject)));
  const findings = result.findings.filter((each) => !isSaid(each));
  const [fine, others] = [true, false].map((isOk) => findings.filter(({ level }) => (level === "ok") === isOk));
  return [
    h("ul.stack.tight", null, [...result.reads, ...others].map(finding)),
    fine.length > 0 &&
      h(
        "details",
        null,
        h("summary", null, t("projects.fine", { count: fine.length })),
        h("ul.stack.tight", null, fine.map(finding)),
      ),
  ];
}

function newServers() {
  if (sheet.open?.name !== NEW_SERVERS) {
    const look = () => show(NEW_SERVERS, "plans.init", { folder: sheet.config, language: language() });
    return [outcome(NEW_SERVERS), command("plain.small", t("projects.look_again"), { onclick: look, ...harmless }, "search")];
  }
  const plan = initPlan(sheet.open.planning, t("projects.add_them"), finish(sheet, NEW_SERVERS), () => show(null));
  return h("section.sheet.stack", null, plan);
}

export function setup() {
  if (!sheet) return null;
  const isDone = sheet.check.result || sheet.check.error;
  const again = { onclick: () => load(sheet), disabled: !isDone, ...harmless };
  return [
    h("section.sheet.stack", { id: "clients" }, h("h3", null, t("projects.clients")), clients()),
    h(
      "section.sheet.stack",
      { id: "check" },
      h(
        "div.controls",
        null,
        h("h3", null, t("projects.check")),
        command("plain.small.last", t("projects.check_again"), again, "retry"),
      ),
      checkUp(),
    ),
    newServers(),
  ];
}
