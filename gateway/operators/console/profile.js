// The form of one profile: whether it may change anything, and its connections and tools.

import { agentsOf, connectionLabel, lists, withConnection } from "./access.js";
import { button, chip, notice, searchBox } from "./controls.js";
import { h } from "./dom.js";
import { Form, change, group, toggled } from "./form.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { respond } from "./screen.js";
import { store } from "./store.js";

const TOOL_BATCH = 50;

/** The connection whose tools are unfolded. */
let list = { connection: null, search: "", room: TOOL_BATCH };

function showTools(edit) {
  list = { ...list, ...edit };
  respond();
}

export const received = ({ tool_count: count, tokens }) => t("settings.receives", { count, tokens });

/** What the profile's keys make of each tool, as `profiles.list` tells it. */
function readRules({ hidden }) {
  const [unlisted, notOnly] = [new Set(hidden.tools), new Set(hidden.only_tools)];
  const denied = new Map(Object.entries(hidden.deny_tools).map(([glob, names]) => [glob, new Set(names)]));
  const patterns = [...denied.keys()].filter((glob) => /[*?[]/.test(glob));
  const isTicked = (name) => !unlisted.has(name) && !notOnly.has(name) && !denied.has(name);
  const patternsOn = (name) => patterns.filter((glob) => denied.get(glob).has(name));
  return { unlisted, notOnly, patterns, isTicked, patternsOn };
}

/** Each list gains or loses exact names only, so that its patterns still cover the tools to come. */
function changesOf(form, name, rules) {
  const profile = store.config.profiles[name];
  const next = { ...profile };
  const only = new Map();
  for (const [field, isOn] of form.edits) {
    const [, what, subject] = field.match(/^([a-z_]+)\.?(.*)$/s);
    if (what === "read_only") next.read_only = isOn;
    if (what === "connection") next.connections = withConnection(next.connections, subject, isOn);
    if (what === "pattern") next.deny_tools = toggled(next.deny_tools, subject, isOn);
    if (what !== "tool") continue;
    next.deny_tools = toggled(next.deny_tools, subject, !isOn);
    if (isOn && rules.unlisted.has(subject)) next.tools = [...next.tools, subject];
    if (isOn && rules.notOnly.has(subject)) {
      const { connection } = store.profiles.tools.find((tool) => tool.name === subject);
      only.set(connection, [...(only.get(connection) ?? profile.only_tools[connection]), subject]);
    }
  }
  const differs = (key) => JSON.stringify(next[key]) !== JSON.stringify(profile[key]);
  const keys = ["read_only", "connections", "tools", "deny_tools"].filter(differs);
  return [
    ...keys.map((key) => change(["profiles", name, key], next[key])),
    ...[...only].map(([connection, names]) => change(["profiles", name, "only_tools", connection], names)),
  ];
}

function toolList(form, tools, hiddenBy) {
  const wanted = list.search.trim().toLowerCase();
  const found = tools.filter((tool) => tool.name.toLowerCase().includes(wanted));
  const rest = found.length - list.room;
  const row = ({ name, effect, tokens }) => {
    const pattern = hiddenBy(name);
    const label = h(
      "span.marks",
      null,
      h("code", null, name),
      effect === "read" ? chip("plain", t("tools.read")) : chip("live", t("tools.mutating")),
      h("span.hint", null, t("settings.tokens", { count: tokens })),
    );
    const props = pattern ? { checked: false, disabled: true } : { disabled: !store.isLocal };
    return form.check(`tool.${name}`, label, pattern && t("settings.hidden_by", { pattern }), props);
  };
  const tickAll = (label, isOn) => {
    const onclick = () => {
      for (const { name } of found) if (!hiddenBy(name)) form.edits.set(`tool.${name}`, isOn);
      form.back();
    };
    return form.button("plain.small", t(label), { onclick, disabled: !store.isLocal });
  };
  // Enter would save the form.
  const onkeydown = (event) => {
    if (event.key === "Enter") event.preventDefault();
  };
  const more = { onclick: () => showTools({ room: list.room + TOOL_BATCH }), ...harmless };
  return [
    h(
      "div",
      { onkeydown },
      searchBox(t("tools.search"), list.search, (search) => showTools({ search })),
    ),
    h("div.controls", null, tickAll("settings.tick_all", true), tickAll("settings.untick_all", false)),
    found.length ? found.slice(0, list.room).map(row) : h("p.muted", null, t("tools.no_match")),
    rest > 0 && button("plain.small", t("tools.more", { count: rest }), more),
  ];
}

function connectionRow(form, connection, isGiven, hiddenBy) {
  const { name } = connection;
  const tools = store.profiles.tools.filter((tool) => tool.connection === name);
  const isOpen = list.connection === name;
  const onclick = () => showTools({ connection: isOpen ? null : name, search: "", room: TOOL_BATCH });
  const count = t("settings.tools_given", { given: tools.filter(isGiven).length, count: tools.length });
  return h(
    "div",
    { key: name, "data-connection": name },
    form.check(`connection.${name}`, connectionLabel(connection), null, { disabled: !store.isLocal }),
    form.get(`connection.${name}`) &&
      tools.length > 0 &&
      h(
        "div.stack.tight.tool-choice",
        null,
        h("button.unfold", { type: "button", "aria-expanded": isOpen, onclick }, icon("chevron"), count),
        isOpen && toolList(form, tools, hiddenBy),
      ),
  );
}

export function profileForm(name, agent) {
  const profile = store.config.profiles[name];
  const view = store.profiles?.profiles.find((each) => each.name === name);
  if (!profile || !view) return h("p.muted", null, t("loading"));
  const rules = readRules(view);
  const { tools, own_tools: own } = store.profiles;
  const form = new Form(`profile ${name}`, {
    read_only: profile.read_only,
    ...Object.fromEntries(store.connections.map((each) => [`connection.${each.name}`, lists(profile, each.name)])),
    ...Object.fromEntries(tools.map((tool) => [`tool.${tool.name}`, rules.isTicked(tool.name)])),
    ...Object.fromEntries(rules.patterns.map((glob) => [`pattern.${glob}`, true])),
  });
  const hiddenBy = (tool) => rules.patternsOn(tool).find((glob) => form.get(`pattern.${glob}`));
  const isGiven = (tool) =>
    form.get(`connection.${tool.connection}`) && form.get(`tool.${tool.name}`) && !hiddenBy(tool.name);
  const given = tools.filter(isGiven);
  const tokens = given.reduce((sum, tool) => sum + tool.tokens, own.tokens);
  const others = agentsOf(name).filter((other) => other !== agent);
  const local = { disabled: !store.isLocal };
  return form.element(
    () => form.edits.size > 0 && form.edit(changesOf(form, name, rules)),
    others.length > 0 && notice("plain", "info", h("p", null, t("settings.shared", { names: others }))),
    form.check("read_only", t("settings.read_only"), t("settings.read_only_hint"), local),
    h("hr"),
    group(
      t("settings.connections_and_tools"),
      store.connections.map((connection) => connectionRow(form, connection, isGiven, hiddenBy)),
      !store.connections.length && h("p.muted", null, t("sheet.none")),
      rules.patterns.map((pattern) => form.check(`pattern.${pattern}`, t("settings.hide", { pattern }), null, local)),
    ),
    h(
      "div",
      null,
      h("p.strong.received", { role: "status" }, received({ tool_count: own.tool_count + given.length, tokens })),
      h("p.hint", null, t("settings.receives_hint", { count: own.tool_count })),
    ),
    store.isLocal ? form.saveBar() : h("p.hint", null, t("settings.only_local")),
  );
}
