// Which server a connection leads to: changing it, adding a connection, removing one. Each is reviewed first.

import { accessChanges, accessFields, firstAccess } from "./access.js";
import { kinds } from "./catalog.js";
import { button } from "./controls.js";
import { h } from "./dom.js";
import { Form, change, dropDraft, freeName, group, nameFault, toggled } from "./form.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { ofKind, t } from "./language.js";
import { review } from "./review.js";
import { respond } from "./screen.js";
import { store } from "./store.js";

const TABLES = { url: "headers", command: "env" };
const KEYS = { url: ["url", "headers"], command: ["command", "args", "env", "cwd"] };
const SIGNS = { env: "=", headers: ":" };

/** The connections whose form is unfolded. It stays so while a server comes and goes. */
const unfolded = new Set();

export const isChangingServer = (name) => unfolded.has(name);

const lines = (text) => text.split("\n").flatMap((line) => line.trim() || []);
/** Windows' "Copy as path" adds them. */
const unquoted = (text) => text.trim().replace(/^"([^"]*)"$/, "$1");

function fieldsOf({ url, command, args, env, headers, cwd }) {
  const table = (entries, joint) => Object.entries(entries ?? {}).map((pair) => pair.join(joint));
  return {
    way: command ? "command" : "url",
    url: url ?? "",
    headers: table(headers, ": ").join("\n"),
    command: command ?? "",
    args: (args ?? []).join("\n"),
    env: table(env, "=").join("\n"),
    cwd: cwd ?? "",
    api_key: "",
    api_secret: "",
    key_variable: "",
  };
}

/** Null for an empty field. */
function valueOf(form, key) {
  const text = form.get(key);
  if (!text.trim()) return null;
  if (key === "args") return lines(text).map(unquoted);
  if (!SIGNS[key]) return unquoted(text);
  const pair = (line, at = line.indexOf(SIGNS[key])) => [line.slice(0, at).trim(), unquoted(line.slice(at + 1))];
  return Object.fromEntries(lines(text).map((line) => pair(line)));
}

/** Each field of a key, with its place. A place that the table fills already has its own secret's field. */
function keyFields(form, kind) {
  const way = form.get("way");
  const filled = Object.keys(valueOf(form, TABLES[way]) ?? {}).map((name) => name.toLowerCase());
  const places = Object.entries(kinds[kind].key_places[way] ?? {});
  return places.filter(([field, place]) => form.get(field) || !place || !filled.includes(place.toLowerCase()));
}

/** As entries of the table. A key is often copied with the words before it. */
function typedKeys(form, kind) {
  const entry = ([field, place]) => {
    const name = place || form.get("key_variable").trim();
    const pasted = unquoted(form.get(field)).replace(/^(authorization: *)?bearer +/i, "");
    const key = unquoted(pasted.startsWith(`${name}=`) ? pasted.slice(name.length + 1) : pasted);
    const literal = key.split("${").join("${$}{");
    return [name, form.get("way") === "url" ? `Bearer ${literal}` : literal];
  };
  return keyFields(form, kind)
    .filter(([field]) => form.get(field).trim())
    .map(entry);
}

function settingOf(form, kind, key) {
  const keys = key === TABLES[form.get("way")] ? typedKeys(form, kind) : [];
  return keys.length ? { ...valueOf(form, key), ...Object.fromEntries(keys) } : valueOf(form, key);
}

/** Shares out a whole command line among the fields. Only the gateway knows which paths exist. */
async function splitCommand(form) {
  const line = form.get("command").trim();
  if (form.get("way") !== "command" || !form.edits.has("command") || !/\s/.test(line)) return true;
  const parts = await form.send("config.split_command", { line });
  if (!parts || line !== form.get("command").trim()) return false;
  const { args, env } = fieldsOf(parts);
  const typedArgs = form.edits.get("args") ?? "";
  form.set("command", /\s/.test(parts.command) ? `"${parts.command}"` : parts.command);
  if (args) form.set("args", args.endsWith(typedArgs.trim()) ? args : `${args}\n${typedArgs}`);
  if (env) form.set("env", `${form.get("env")}\n${env}`.trim());
  return true;
}

function isSound(form, kind) {
  const way = form.get("way");
  const table = TABLES[way];
  const faults = [
    [way, !valueOf(form, way) && `${way}_missing`],
    ["url", way === "url" && !/^(https?:\/\/\S|\$\{)/i.test(valueOf(form, "url")) && "url_missing"],
    ["key_variable", typedKeys(form, kind).some(([name]) => !name) && "key_variable_missing"],
    [table, lines(form.get(table)).some((line) => line.indexOf(SIGNS[table]) < 1) && `${table}_wrong`],
  ];
  const [name, fault] = faults.find(([, found]) => found) ?? [];
  if (name) form.refuse(name, () => t(`settings.${fault}`));
  return !name;
}

function serverFields(form, kind) {
  const field = (key) => {
    const isList = key === "args" || key in SIGNS;
    const props = isList ? { tag: "textarea", rows: Math.max(2, form.get(key).split("\n").length) } : {};
    return form.field(key, t(`settings.key_${key}`), t(`settings.${key}_hint`), {
      class: "code",
      fileKey: key,
      ...props,
    });
  };
  const keyField = ([name, place]) => [
    form.field(name, t(`settings.${name}`), t(`settings.api_key_${form.get("way")}_hint`), { type: "password" }),
    !place &&
      form.get(name) &&
      form.field("key_variable", t("settings.variable"), t("settings.variable_hint"), { class: "code" }),
  ];
  const way = (value) => form.check("way", t(`settings.way_${value}`), null, { value });
  const [first, ...others] = KEYS[form.get("way")].map(field);
  return [group(t("settings.way"), way("url"), way("command")), first, keyFields(form, kind).map(keyField), others];
}

function nextStep(form, ...others) {
  return [form.error(), h("div.controls", null, others)];
}

export function serverForm({ name, kind }) {
  const saved = store.config?.connections?.[name];
  if (!saved || kind === "files") return null;
  const form = new Form(`server ${name}`, fieldsOf(saved), { holdsSecrets: true });
  const submit = async () => {
    if (!form.edits.size || !(await splitCommand(form)) || !isSound(form, kind)) return;
    const way = form.get("way");
    const isSwitch = form.edits.has("way");
    const gone = isSwitch ? (way === "url" ? KEYS.command : [...KEYS.url, "oauth"]) : [];
    const hasKey = typedKeys(form, kind).length > 0;
    const edited = KEYS[way].filter((key) => form.edits.has(key) || (hasKey && key === TABLES[way]));
    if (!edited.length) return form.discard();
    const own = (key, value) => change(["connections", name, key], value);
    form.preview([...edited.map((key) => own(key, settingOf(form, kind, key))), ...gone.map((key) => own(key, null))]);
  };
  const ontoggle = ({ target }) => (target.open ? unfolded.add(name) : unfolded.delete(name));
  const done = () => {
    unfolded.delete(name);
    respond("sheet");
  };
  const isDirty = form.edits.size > 0;
  const controls = nextStep(
    form,
    form.button("primary", t("settings.check_change"), { type: "submit", disabled: !isDirty }),
    isDirty && button("quiet", t("settings.cancel"), { onclick: () => form.discard() }),
  );
  return h(
    "details.fold",
    { key: form.id, tabindex: -1, open: unfolded.has(name), ontoggle },
    h("summary", null, icon("chevron"), t("settings.change_server")),
    form.review ? review(form, { done }) : form.element(submit, serverFields(form, kind), controls),
  );
}

export function removal({ name }) {
  const form = new Form(`remove connection ${name}`);
  const mentions = ([profile, { connections, only_tools: only }]) => [
    connections.includes(name) && change(["profiles", profile, "connections"], toggled(connections, name, false)),
    Object.hasOwn(only, name) && change(["profiles", profile, "only_tools", name], null),
  ];
  const onclick = () => {
    const others = Object.entries(store.config.profiles).flatMap(mentions).filter(Boolean);
    form.preview([change(["connections", name], null), ...others]);
  };
  const done = () => ["settings", "server", "secrets", "paid"].forEach((part) => dropDraft(`${part} ${name}`));
  if (form.review) return review(form, { label: t("settings.remove_now"), note: t("settings.remove_note"), done });
  return nextStep(form, form.button("plain.danger", t("settings.remove_connection"), { onclick }, "trash"));
}

/** `leave(name)` goes to the connection that was added, or back if there is none. */
export function newConnection(leave) {
  const choice = new Form("new kind", { kind: "uefn" });
  const kind = choice.get("kind");
  const taken = store.connections.map(({ name }) => name);
  const common = new Form("new connection", { name: kind === "generic" ? "" : freeName(kind, taken), ...firstAccess() });
  // Each kind has its own fields, so that what was typed for one service never goes to another.
  const form = new Form(`new ${kind}`, fieldsOf(kinds[kind].usual), { holdsSecrets: true });
  const name = common.get("name").trim();
  const submit = async () => {
    const fault = nameFault(name, taken);
    if (fault) return common.refuse("name", fault);
    if (kind !== "files" && !((await splitCommand(form)) && isSound(form, kind))) return;
    const keys = kind === "files" ? [] : KEYS[form.get("way")];
    const table = [
      ["kind", kind],
      ...keys.map((key) => [key, settingOf(form, kind, key)]),
      ["confirm_risky", !kinds[kind].never_held],
    ];
    const value = Object.fromEntries(table.filter(([, item]) => item));
    form.preview([change(["connections", name], value), ...accessChanges(common, name)]);
  };
  const close = (added) => {
    for (const each of ["kind", "connection", ...Object.keys(kinds)]) dropDraft(`new ${each}`);
    leave(added);
  };
  if (form.review) return review(form, { label: t("settings.add_now"), done: () => close(name) });
  const options = Object.keys(kinds).map((word) => [word, ofKind(word).title]);
  return common.element(
    submit,
    choice.field("kind", t("settings.key_kind"), ofKind(kind).about, { tag: "select", options }),
    common.field("name", t("settings.name"), t("settings.connection_name_hint"), { maxlength: 48 }),
    kind !== "files" && serverFields(form, kind),
    h("hr"),
    accessFields(common),
    nextStep(
      form,
      form.button("primary", t("settings.next"), { type: "submit" }),
      button("quiet", t("settings.cancel"), { onclick: () => close(null), ...harmless }),
    ),
  );
}
