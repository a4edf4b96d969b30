// "Agent access": which profiles may use a connection.

import { chip, notice } from "./controls.js";
import { h } from "./dom.js";
import { change, group, toggled } from "./form.js";
import { ofKind, t } from "./language.js";
import { store } from "./store.js";

const profiles = () => Object.entries(store.config?.profiles ?? {});

export const lists = (profile, connection) => ["*", connection].some((name) => profile.connections.includes(name));

export const agentsOf = (name) =>
  Object.entries(store.config.agents).flatMap(([agent, { profile }]) => (profile === name ? [agent] : []));

/** A profile's connections, with or without one. One that had them all then has each of the others by name. */
export function withConnection(listed, connection, isIn) {
  if (!listed.includes("*")) return toggled(listed, connection, isIn);
  return isIn ? listed : store.connections.map(({ name }) => name).filter((name) => name !== connection);
}

export const savedAccess = (connection) =>
  Object.fromEntries(profiles().map(([name, profile]) => [`access.${name}`, lists(profile, connection)]));

/** The ticks of a new connection. It is added to be used: if no agent would get it by itself, they all do. */
export function firstAccess() {
  const inUse = profiles().filter(([name]) => agentsOf(name).length > 0);
  const offered = inUse.some(([, profile]) => lists(profile, "*")) ? [] : inUse;
  return { ...savedAccess("*"), ...Object.fromEntries(offered.map(([name]) => [`access.${name}`, true])) };
}

/** Whether no agent can use a connection. With the `access` of `connections.get`, hidden tools count too. */
export function reachesNobody({ profiles: listing = [], access, tool_count: count }) {
  const served = access?.filter((each) => each.tool_count > 0 || !count).map((each) => each.profile) ?? listing;
  return Boolean(store.config) && !served.some((name) => agentsOf(name).length > 0);
}

export const nobodyNotice = (connection) =>
  reachesNobody(connection) &&
  notice("wait", "warning", h("p.strong", null, t("settings.nobody")), h("p", null, t("settings.nobody_hint")));

export function accessChanges(form, connection) {
  return profiles()
    .filter(([name, profile]) => form.get(`access.${name}`) !== lists(profile, connection))
    .map(([name, { connections }]) =>
      change(["profiles", name, "connections"], withConnection(connections, connection, form.get(`access.${name}`))),
    );
}

/** The name of a connection, then its kind unless the name says it. */
export function connectionLabel({ name, kind }) {
  return h("span.marks", null, name, name.toLowerCase() !== kind && chip("plain", ofKind(kind).title));
}

export const readOnlyChip = () => chip("plain", t("settings.read_only"), "eye");

/** `access` is that of `connections.get`. */
export function accessFields(form, access = []) {
  const row = ([name, profile]) => {
    const agents = agentsOf(name);
    const count = access.find((each) => each.profile === name)?.tool_count;
    const isBlind = count === 0 && store.sheet.connection?.tool_count > 0;
    const words = [
      agents.length ? t("settings.used_by", { count: agents.length, names: agents }) : t("settings.unused_profile"),
      isBlind ? t("settings.sees_none") : count > 0 && t("tools.count", { count }),
    ];
    const label = h("span.marks", null, t("agents.profile", { name }), profile.read_only && readOnlyChip());
    return form.check(`access.${name}`, label, words.filter(Boolean).join(" · "), { disabled: !store.isLocal });
  };
  return group(
    t("sheet.access"),
    profiles().length ? profiles().map(row) : h("p.muted", null, t("settings.no_agents")),
  );
}

/** For the Health tab: the profiles that see a tool of the connection, or would once it lists some. */
export function accessSummary({ access = [], tool_count: count }) {
  const served = access.filter((each) => each.tool_count > 0 || !count);
  const one = ({ profile: name, read_only: isReadOnly }) =>
    isReadOnly ? chip("plain", t("settings.read_only_profile", { name }), "eye") : chip("plain", name);
  return served.length ? h("span.marks", null, served.map(one)) : t("sheet.no_profile");
}
