// A change of settings, shown before it is applied: the console's own, or one made to the file by hand.

import { act, button, command, facts, notice, toast } from "./controls.js";
import { h } from "./dom.js";
import { isContainer } from "./exact.js";
import { whyNot } from "./form.js";
import { harmless } from "./guard.js";
import { knows, number, ofKind, sentence, t } from "./language.js";
import { respond } from "./screen.js";
import { catchUpWithSettings, store } from "./store.js";

const NAMED_TABLES = ["connections", "profiles", "agents"];

/** The version of the file whose changes are unfolded. A later one has to be asked for again. */
let unfolded = null;

const keyName = (key) => (knows(`settings.key_${key}`) ? t(`settings.key_${key}`) : h("code", null, key));

/** Nothing is cut: the end of a command matters as much as its start. `key` is null among a user's own names. */
function shown(key, value) {
  if (value === null || (isContainer(value) && !Object.keys(value).length)) return t("settings.not_set");
  if (typeof value === "boolean") return t(value ? "settings.yes" : "settings.no");
  if (!isContainer(value) && typeof value !== "string") return number(value);
  if (key === "kind") return ofKind(value).title;
  if (key === "connections" && Array.isArray(value) && value.includes("*")) return t("settings.all_connections");
  if (Array.isArray(value))
    return h(
      "ul",
      null,
      value.map((item) => h("li", null, shown(null, item))),
    );
  if (!isContainer(value)) return h("code.written", null, value || '""');
  const isOwn = [...NAMED_TABLES, "budget"].includes(key);
  const row = ([name, item]) => [isOwn ? keyName(name) : h("code", null, name), shown(isOwn ? name : null, item)];
  return facts(Object.entries(value).map(row));
}

function difference({ keys, before, after }) {
  const [table, name] = keys;
  const isNamed = NAMED_TABLES.includes(table);
  if (isNamed && keys.length === 2) {
    const title = h("p.strong", null, t(`settings.${after ? "added" : "removed"}_${table}`, { name }));
    return h("li", null, title, after && Object.keys(after).length > 0 && shown(table, after));
  }
  const [key, ...inner] = keys.slice(isNamed ? 2 : 1);
  const subject = isNamed ? t(`settings.of_${table}`, { name }) : h("code", null, table);
  const path = [keyName(key), ...inner.map((each) => (key === "budget" ? keyName(each) : h("code", null, each)))];
  const own = inner.length ? null : key;
  return h(
    "li",
    null,
    h(
      "p.strong",
      null,
      subject,
      path.map((step) => [" › ", step]),
    ),
    facts([
      [t("settings.before"), shown(own, before)],
      [t("settings.after"), shown(own, after)],
    ]),
  );
}

function consequence({ connection: name, url, command: program, args, secrets }) {
  if (!url && !program) return null;
  const words = [program, ...args].map((word) => (/^\S+$/.test(word) ? word : `"${word}"`));
  return notice(
    "wait",
    "warning",
    h("p.strong", null, t(url ? "settings.will_send" : "settings.will_run", { name })),
    h("p", null, h("code.written", null, url ?? words.join(" "))),
    secrets.length > 0 && h("p", null, t("settings.will_get", { count: secrets.length, names: secrets })),
    h("p", null, t("settings.only_if_trusted")),
  );
}

function changes({ differences, servers, new_secrets: secrets = [] }) {
  return [
    differences.length ? h("ul.differences", null, differences.map(difference)) : h("p", null, t("settings.same")),
    secrets.length > 0 && h("p", null, t("settings.moved", { count: secrets.length, names: secrets })),
    servers.map(consequence),
  ];
}

/** What a form's changes would do, with the button that applies them. `done` runs once they are. */
export function review(form, { label = t("settings.apply"), note, done } = {}) {
  const apply = async () => {
    if (await form.save("config.edit", form.review.params)) done?.();
  };
  return h(
    "div.stack.review",
    { key: form.review.version, id: form.idOf("review"), tabindex: -1 },
    h("p.muted", null, t("settings.review")),
    changes(form.review),
    note && h("p", null, note),
    h(
      "div.controls",
      null,
      form.button("primary", label, { onclick: apply }),
      button("quiet", t("settings.back"), { onclick: () => form.back(), ...harmless }),
    ),
  );
}

async function reload(version) {
  if (await act("config.reload", { version }, whyNot)) toast(() => t("settings.reloaded"));
  await catchUpWithSettings();
  respond("file");
}

/** It names the version in use, so a file that has changed is shown before it is loaded. */
export function reloadButton() {
  const { file, version } = store.config;
  const onclick = () => (file.changed ? unfold(file.version) : reload(version));
  return command("quiet.small", t("settings.reload_file"), { onclick }, "retry");
}

function unfold(version) {
  unfolded = version;
  respond("file");
}

/** Says that ecluse.toml is not what the gateway runs on. */
export function fileNotice() {
  if (!store.config) return null;
  const { file, restart_needed: waiting } = store.config;
  const frame = (tone, ...content) =>
    h("div", { id: "file", tabindex: -1 }, notice(tone, "file", h("div.stack.tight", null, content)));
  if (file.error) {
    const cause = h("p.written", null, sentence(file, "error"));
    return frame("bad", h("p.strong", null, t("settings.file_broken")), cause, h("p", null, t("settings.file_mend")));
  }
  if (!file.changed)
    return waiting.length > 0 && frame("plain", h("p", null, t("settings.restart", { keys: waiting })));
  const title = [h("p.strong", null, t("settings.file_changed")), h("p", null, t("settings.file_unused"))];
  if (!file.differences) return frame("wait", title, h("p", null, t("settings.only_local")));
  if (unfolded !== file.version) {
    const props = { key: "unfold", onclick: () => unfold(file.version), ...harmless };
    return frame("wait", title, button("plain", t("settings.file_show"), props));
  }
  return frame(
    "wait",
    title,
    h("div.stack.review", null, changes(file)),
    h(
      "div.controls",
      null,
      command("primary", t("settings.reload"), { onclick: () => reload(file.version) }),
      button("quiet", t("settings.later"), { onclick: () => unfold(null), ...harmless }),
    ),
  );
}
