// The connections, and the sheet of one: its health, its tools and its configuration.

import { nobodyNotice, reachesNobody } from "./access.js";
import { classification, machineOf, resendsNotice } from "./call.js";
import { configuration, hasUnsavedEdits, paidForm } from "./configuration.js";
import { act, aside, button, chip, command, errorNotice, facts, notice, searchBox, toast } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { health, needsCare, stateChip } from "./health.js";
import { icon } from "./icons.js";
import { named, ofKind, shortTime, t } from "./language.js";
import { leftovers } from "./leftovers.js";
import { keepPlace } from "./place.js";
import { reloadButton } from "./review.js";
import { respond } from "./screen.js";
import { newConnection } from "./server.js";
import { refreshSheet, showConnection, store } from "./store.js";
import { block, diff, json, lasting, part } from "./values.js";

const TABS = ["health", "tools", "configuration"];
const TOOL_BATCH = 100;

let tab = "health";
let view = null;
let isAdding = false;

function choose(name) {
  isAdding = false;
  view = { search: "", room: TOOL_BATCH, opened: new Set() };
  showConnection(name);
}

keepPlace(
  "connection",
  () => store.sheet.name,
  (name) => name === store.sheet.name || choose(name),
  { isStep: true },
);
keepPlace(
  "tab",
  () => tab,
  (name) => TABS.includes(name) && (tab = name),
);

function change(edit) {
  Object.assign(view, edit);
  respond();
}

function changedTool(connection, tool) {
  const { digest, diff: text } = tool.change;
  const accept = async () => {
    const params = { connection: connection.name, tool: tool.upstream_name, digest };
    if (await act("tools.accept", params)) toast(() => t("tools.accepted"));
    refreshSheet({ now: true });
  };
  return h(
    "article.changed",
    { key: `${tool.name} ${digest}`, "aria-label": tool.name },
    h("h3", null, h("code.tool", null, tool.name)),
    h("p", null, t("tools.changed")),
    lasting("div", [text], () => diff(`change.${digest}`, text)),
    command("primary", t("tools.accept"), { onclick: accept }, "check"),
  );
}

function toolRow(connection, tool, form) {
  const isOpen = view.opened.has(tool.name);
  const place = `tool.${connection.name}.${tool.name}`;
  const onclick = () => {
    if (!view.opened.delete(tool.name)) view.opened.add(tool.name);
    respond();
  };
  const chips = [
    tool.withheld && chip("bad", t("tools.withheld")),
    tool.paid && chip("wait", t("mark.paid"), "coin"),
    tool.confirm && chip("wait", t("tools.confirm")),
    tool.effect === "read" ? chip("plain", t("tools.read")) : chip("live", t("tools.mutating")),
  ];
  const head = h(
    "button.tool-head",
    { type: "button", "aria-expanded": isOpen, onclick },
    h("span.summary", null, h("code.tool", null, tool.name), h("span.marks", null, chips)),
    icon("chevron"),
  );
  const body = () =>
    h(
      "div.stack.call-body",
      null,
      tool.problem &&
        notice(
          "wait",
          "warning",
          h("p", null, t(tool.withheld ? "tools.unusable" : "tools.repaired")),
          aside(tool, "problem"),
        ),
      resendsNotice(tool),
      store.isLocal && form.check(tool.upstream_name, t("settings.paid"), t("settings.paid_hint")),
      facts([
        [t("call.classification"), classification(tool)],
        [t("tools.upstream_name"), h("code", null, tool.upstream_name)],
      ]),
      tool.description && part(place, t("tools.description"), block(place, String(tool.description))),
      Object.keys(tool.annotations ?? {}).length > 0 &&
        part(place, t("tools.annotations"), json(`${place}.hints`, tool.annotations)),
    );
  return h("li.call", { key: tool.name }, head, isOpen && body());
}

function tools(connection) {
  const all = connection.tools ?? [];
  if (!all.length) return h("p.muted", null, t("tools.none"));
  const wanted = view.search.trim().toLowerCase();
  const found = all.filter((tool) => tool.name.toLowerCase().includes(wanted));
  const rest = found.length - view.room;
  const { form, save } = paidForm(connection);
  return [
    all
      .filter((tool) => tool.change)
      .slice(0, view.room)
      .map((tool) => changedTool(connection, tool)),
    searchBox(t("tools.search"), view.search, (search) => change({ search })),
    found.length
      ? h(
          "ul.calls",
          null,
          found.slice(0, view.room).map((tool) => toolRow(connection, tool, form)),
        )
      : h("p.muted", null, t("tools.no_match")),
    rest > 0 &&
      button("plain", t("tools.more", { count: rest }), { onclick: () => change({ room: view.room + TOOL_BATCH }) }),
    h("p.hint", null, t("tools.hint")),
    form.edits.size > 0 && form.element(save, form.saveBar()),
  ];
}

function tabs(connection) {
  const go = (name) => {
    tab = name;
    respond(`tab-${name}`);
  };
  const onkeydown = (event) => {
    const at = TABS.indexOf(tab);
    const to = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    go(TABS.at(to % TABS.length));
  };
  const one = (name) =>
    h(
      "button",
      {
        type: "button",
        role: "tab",
        id: `tab-${name}`,
        "aria-selected": name === tab,
        tabindex: name === tab ? 0 : -1,
        onclick: () => go(name),
      },
      t(`tab.${name}`),
      name === "tools" &&
        connection.changed_tools?.length > 0 &&
        h("span.count", null, connection.changed_tools.length),
    );
  return h("div.tabs", { role: "tablist", "aria-label": connection.name, onkeydown }, TABS.map(one));
}

function sheet(summary) {
  const { connection, error } = store.sheet;
  const panel = { health, tools, configuration }[tab];
  return h(
    "section.content.sheet",
    { key: `sheet ${summary.name}`, id: "sheet", tabindex: -1, "aria-labelledby": "sheet-title" },
    h("div.section-head", null, h("h2", { id: "sheet-title" }, summary.name), stateChip(summary)),
    nobodyNotice(connection ?? summary),
    tabs(summary),
    h(
      "div.stack",
      { key: tab, role: "tabpanel", "aria-labelledby": `tab-${tab}` },
      h("h3.spoken", null, t(`tab.${tab}`)),
      errorNotice(error),
      connection ? panel(connection) : !error && h("p.muted", null, t("loading")),
    ),
  );
}

function row(connection) {
  const onclick = () => {
    choose(connection.name);
    respond("sheet");
  };
  const words = [
    ofKind(connection.kind).title,
    t("tools.count", { count: connection.tool_count ?? 0 }),
    machineOf(connection),
  ];
  const changed = connection.changed_tools?.length;
  const asks = connection.confirm ? "tools.confirm" : connection.confirm_risky && "console.asks_if_risky";
  const marks = [
    reachesNobody(connection) && chip("wait", t("settings.nobody"), "warning"),
    asks && chip("plain", t(asks), "pause"),
    changed > 0 && chip("wait", t("tools.changed_count", { count: changed }), "warning"),
    hasUnsavedEdits(connection.name) && chip("wait", t("config.unsaved")),
  ];
  return h(
    "li",
    { key: `${connection.name} ${connection.machine}` },
    h(
      "button.connection",
      { type: "button", "aria-current": !isAdding && connection.name === store.sheet.name, onclick },
      h("span.strong", null, connection.name),
      stateChip(connection),
      h("span.muted", null, words.filter(Boolean).join(" · ")),
      marks.some(Boolean) && h("span.marks", null, marks),
    ),
  );
}

function machine({ name, alive, seen_at: seenAt, connections: links }) {
  const state = chip(`dot ${alive ? "good" : "plain"}`, t(alive ? "machines.alive" : "machines.silent"));
  const line = (link) => h("p.muted", null, link.name, " · ", named("link", link.health ?? link.state));
  return h(
    "article.agent",
    { key: name, "aria-label": name },
    h("header", null, h("h3", null, name), state),
    alive ? h("div", null, links.map(line)) : h("p.muted", null, t("machines.seen", { time: shortTime(seenAt) })),
  );
}

function addition() {
  const leave = (name) => {
    isAdding = false;
    if (name) {
      tab = "health";
      choose(name);
    }
    respond("sheet");
  };
  return h(
    "section.content.sheet",
    { key: "addition", id: "sheet", tabindex: -1, "aria-labelledby": "sheet-title" },
    h("div.section-head", null, h("h2", { id: "sheet-title" }, t("settings.new_connection"))),
    h("div.stack.sheet-body", null, newConnection(leave)),
  );
}

function addButton() {
  const onclick = () => {
    isAdding = true;
    respond("sheet");
  };
  return store.isLocal && command("plain.small", t("settings.add_connection"), { onclick, ...harmless }, "plus");
}

function nothing() {
  const hint = h("p.muted", null, t("sheet.none_hint"));
  return h("div.content.empty", null, icon("plug"), h("p.strong", null, t("sheet.none")), hint);
}

export function connections() {
  const all = store.connections;
  const current = all.find(({ name }) => name === store.sheet.name) ?? all.find(needsCare) ?? all[0];
  if (current && current.name !== store.sheet.name && !isAdding) choose(current.name);
  return [
    h(
      "section.side",
      { key: "connections", "aria-labelledby": "connections-title" },
      h("div.section-head", null, h("h2", { id: "connections-title" }, t("nav.connections"))),
      h("ul.stack.tight", null, all.map(row)),
      store.config && h("div.controls", null, addButton(), reloadButton()),
      leftovers(),
      store.others.length > 0 && [
        h("div.section-head", null, h("h2", null, t("machines.title"))),
        store.others.map(machine),
      ],
    ),
    isAdding && store.config ? addition() : current ? sheet(current) : nothing(),
  ];
}
