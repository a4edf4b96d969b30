// What mends a connection without changing its settings: another try, a secret, a login.

import { act, chip, command, notice, toast } from "./controls.js";
import { h } from "./dom.js";
import { Form, confirmed } from "./form.js";
import { icon } from "./icons.js";
import { sentence, t } from "./language.js";
import { isOnline } from "./link.js";
import { respond } from "./screen.js";
import { refreshSheet, store } from "./store.js";

const retrying = new Set();

/** The gateway's own sentence names the cause. */
export const ownWords = (error) => sentence(error, "message") || t("error.disconnected");

async function send(method, params) {
  const result = await act(method, params, ownWords);
  refreshSheet({ now: true });
  return result;
}

/** The secrets that were pasted for a connection and not yet sent. */
export const pastedSecrets = ({ name, secrets = [] }) =>
  new Form(`secrets ${name}`, Object.fromEntries(secrets.map((secret) => [secret.name, ""])), { holdsSecrets: true });

/** Every button that saves or tries a connection sends them first. False if one was refused. */
export async function saveSecrets(connection) {
  const { edits } = pastedSecrets(connection);
  for (const [name, value] of [...edits]) {
    if (!(await send("secrets.set", { name, value }))) return false;
    if (edits.get(name) === value) edits.delete(name);
    toast(() => t("settings.secret_saved", { name }));
  }
  return true;
}

export function retryButton(connection) {
  const { name } = connection;
  const onclick = async () => {
    if (!(await saveSecrets(connection))) return;
    retrying.add(name);
    respond();
    const after = await send("connections.retry", { connection: name });
    retrying.delete(name);
    const holds = () => store.connections.some((each) => each.name === name && each.fault);
    if (after?.fault) toast(() => t("settings.retry_failed", { name }), { tone: "bad", id: `retry.${name}`, holds });
    else if (after?.state === "starting") toast(() => t("settings.retry_starting", { name }));
    else if (after && !after.error) toast(() => t("settings.retry_worked", { name }));
    respond();
  };
  const isBusy = retrying.has(name);
  const label = t(isBusy ? "settings.retrying" : "settings.retry");
  return command("plain", label, { key: "retry", onclick, disabled: isBusy }, isBusy ? "running" : "retry");
}

function secretForm(connection, { name, source, needed }) {
  const id = `secret-${name}`;
  const pasted = pastedSecrets(connection);
  const onsubmit = (event) => {
    event.preventDefault();
    saveSecrets(connection);
  };
  const forget = async () => {
    if (await send("secrets.delete", { name })) toast(() => t("settings.secret_deleted", { name }));
  };
  const [tone, state] = source ? ["good", source] : needed ? ["bad", "missing"] : ["plain", "optional"];
  const isFixed = source === "environment";
  const canSet = store.isLocal && !isFixed;
  return h(
    "form.entry",
    { key: id, onsubmit },
    h(
      "div.controls",
      null,
      h(`${canSet ? "label" : "p"}.strong`, { for: canSet && id }, t("settings.secret_label", { name })),
      pasted.edits.has(name) ? chip("wait", t("config.unsaved")) : chip(tone, t(`settings.secret_${state}`)),
    ),
    canSet &&
      h(
        "div.controls",
        null,
        h("input.grows", {
          id,
          type: "password",
          autocomplete: "off",
          value: pasted.get(name),
          oninput: ({ target }) => pasted.set(name, target.value),
          placeholder: t(source ? "settings.secret_replace" : "settings.secret_paste"),
          disabled: !isOnline(),
        }),
        command(source ? "plain" : "primary", t("settings.secret_save"), { type: "submit", disabled: !pasted.edits.has(name) }),
        source && confirmed(`forget ${name}`, t("settings.secret_delete"), t("settings.forget_secret", { name }), forget),
      ),
    h("p.hint", null, t(`settings.${isFixed ? "secret_environment_hint" : canSet ? "secret_hint" : "only_local"}`)),
  );
}

/** For a whole connection, as `connections.get` gives it. */
export const secretForms = (connection) => (connection.secrets ?? []).map((secret) => secretForm(connection, secret));

export function loginForm({ name, login }) {
  if (!login) return null;
  const ask = (method) => ({ key: method, onclick: () => send(method, { connection: name }) });
  const error = sentence(login, "error");
  const page = login.url && URL.canParse(login.url) && new URL(login.url);
  const controls = page
    ? [
        h("p", null, t("settings.login_waiting", { host: page.host })),
        h(
          "a.button.primary",
          { href: page.href, target: "_blank", rel: "noopener noreferrer" },
          icon("globe"),
          t("settings.login_open"),
        ),
      ]
    : [
        command("plain", t(login.saved ? "settings.login_again" : "settings.login"), ask("connections.login")),
        login.saved && command("quiet", t("settings.logout"), ask("connections.logout")),
      ];
  return h(
    "div.entry",
    { key: "login", tabindex: -1 },
    h(
      "div.controls",
      null,
      h("p.strong", null, t("settings.login_title")),
      login.saved && chip("good", t("settings.login_saved")),
    ),
    error && notice("bad", "warning", h("p", null, error)),
    store.isLocal && h("div.controls", null, controls),
    h("p.hint", null, t(store.isLocal ? "settings.login_hint" : "settings.only_local")),
  );
}
