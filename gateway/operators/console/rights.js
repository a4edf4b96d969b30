// The Agents view: who there is, what each one may use, and adding or removing one.

import { agentsOf, connectionLabel, readOnlyChip } from "./access.js";
import { button, chip, command } from "./controls.js";
import { h } from "./dom.js";
import { Form, change, confirmed, dropDraft, freeName, group, isUnsaved, nameFault } from "./form.js";
import { setupButton } from "./elsewhere.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { leftoverList } from "./leftovers.js";
import { keepPlace } from "./place.js";
import { profileForm, received } from "./profile.js";
import { reloadButton, review } from "./review.js";
import { respond } from "./screen.js";
import { store, wantProfiles } from "./store.js";

const CLIENTS = {
  "claude-code": "Claude Code",
  "claude-desktop": "Claude Desktop",
  codex: "Codex",
  cursor: "Cursor",
  vscode: "VS Code",
  gemini: "Gemini CLI",
};
/** In the list of profiles: a copy of the present one, for this agent alone. */
const OWN_COPY = "copy";

let chosen = null;
let isAdding = false;

keepPlace(
  "agent",
  () => chosen,
  (name) => (chosen = name),
);

function show(name, adding = false) {
  [chosen, isAdding] = [name ?? chosen, adding];
  respond("sheet");
}

const freeProfile = (agent) => freeName(agent, Object.keys(store.config.profiles));

function newAgent() {
  const names = store.connections.map(({ name }) => name);
  const ticks = Object.fromEntries(names.map((name) => [`connection.${name}`, true]));
  const form = new Form("new agent", { name: "", read_only: true, ...ticks });
  const submit = async () => {
    const name = form.get("name").trim();
    const fault = nameFault(name, Object.keys(store.config.agents));
    if (fault) return form.refuse("name", fault);
    const profile = freeProfile(name);
    const connections = names.filter((each) => form.get(`connection.${each}`));
    const changes = [
      change(["profiles", profile], { connections, read_only: form.get("read_only") }),
      change(["agents", name], { profile }),
    ];
    if (await form.edit(changes)) show(name);
  };
  const cancel = () => {
    form.discard();
    show(null);
  };
  const tick = (connection) => form.check(`connection.${connection.name}`, connectionLabel(connection));
  return form.element(
    submit,
    form.field("name", t("settings.name"), t("settings.agent_name_hint"), { maxlength: 44 }),
    form.check("read_only", t("settings.read_only"), t("settings.read_only_hint")),
    names.length > 0 && [h("hr"), group(t("nav.connections"), store.connections.map(tick))],
    form.error(),
    h(
      "div.controls",
      null,
      form.button("primary", t("settings.add_agent_now"), { type: "submit" }),
      button("quiet", t("settings.cancel"), { onclick: cancel, ...harmless }),
    ),
  );
}

function profileChoice(name, { profile }) {
  const form = new Form(`agent ${name}`, { profile: `=${profile}` });
  const submit = () => {
    const isCopy = form.get("profile") === OWN_COPY;
    const next = isCopy ? freeProfile(name) : form.get("profile").slice(1);
    const copy = isCopy ? [change(["profiles", next], store.config.profiles[profile])] : [];
    form.edit([...copy, change(["agents", name, "profile"], next)]);
  };
  const option = ([each, { read_only: isReadOnly }]) => [
    `=${each}`,
    isReadOnly ? t("settings.read_only_profile", { name: each }) : each,
  ];
  const options = Object.entries(store.config.profiles).map(option);
  if (agentsOf(profile).length > 1) options.push([OWN_COPY, t("settings.own_profile")]);
  const props = { tag: "select", options, disabled: !store.isLocal };
  return form.element(
    submit,
    form.field("profile", t("settings.key_profile"), t("settings.profile_hint"), props),
    form.error(),
    form.edits.size > 0 && form.button("primary", t("settings.change_profile"), { type: "submit" }),
  );
}

/** A name that a shell could take for more than a word is left for the operator to type. */
function connecting(name) {
  const form = new Form(`client ${name}`, { client: Object.hasOwn(CLIENTS, name) ? name : "claude-code" });
  const word = /^[\w.-]+$/.test(name) ? name : /^[\p{L}\p{N}_ .-]+$/u.test(name) ? `"${name}"` : "…";
  return h(
    "details.fold",
    { key: form.id },
    h("summary", null, icon("chevron"), t("settings.connect")),
    h(
      "div.stack.tight",
      null,
      form.field("client", t("settings.client"), null, { tag: "select", options: Object.entries(CLIENTS) }),
      h("p", null, t("settings.connect_hint")),
      h("pre.command.written", null, `ecluse connect ${form.get("client")} --agent ${word}`),
    ),
  );
}

function removal(name, { profile }) {
  const form = new Form(`remove agent ${name}`);
  const goesToo = profile === name && agentsOf(profile).length === 1;
  const changes = [change(["agents", name], null), ...(goesToo ? [change(["profiles", profile], null)] : [])];
  const done = () => goesToo && dropDraft(`profile ${profile}`);
  if (form.review)
    return review(form, { label: t("settings.remove_now"), note: t("settings.remove_agent_note"), done });
  const props = { onclick: () => form.preview(changes) };
  return [form.error(), form.button("plain.danger", t("settings.remove_agent"), props, "trash")];
}

function sheet(key, title, ...content) {
  return h(
    "section.content.sheet",
    { key, id: "sheet", tabindex: -1, "aria-labelledby": "sheet-title" },
    h("div.section-head", null, h("h2", { id: "sheet-title" }, title)),
    h("div.stack.sheet-body", null, content),
  );
}

function agentSheet([name, agent]) {
  return sheet(
    `agent ${name}`,
    name,
    profileChoice(name, agent),
    !isUnsaved(`agent ${name}`) && profileForm(agent.profile, name),
    store.isLocal && [h("hr"), connecting(name), removal(name, agent)],
  );
}

function row([name, { profile }], isCurrent) {
  const view = store.profiles?.profiles.find((each) => each.name === profile);
  const isDirty = isUnsaved(`profile ${profile}`) || isUnsaved(`agent ${name}`);
  return h(
    "li",
    { key: name },
    h(
      "button.connection",
      { type: "button", "aria-current": isCurrent, onclick: () => show(name) },
      h("span.strong", null, name),
      store.config.profiles[profile].read_only && readOnlyChip(),
      h("span.muted", null, t("agents.profile", { name: profile }), view && [h("br"), received(view)]),
      isDirty && h("span.marks", null, chip("wait", t("config.unsaved"))),
    ),
  );
}

/** Those that no agent has. */
function unusedProfiles() {
  const names = Object.keys(store.config.profiles).filter((name) => !agentsOf(name).length);
  const one = (name) => {
    const form = new Form(`remove profile ${name}`);
    const remove = async () => (await form.edit([change(["profiles", name], null)])) && dropDraft(`profile ${name}`);
    const question = t("settings.forget_profile", { name });
    return h(
      "li.controls",
      { key: name },
      h("span.grows", null, t("agents.profile", { name })),
      confirmed(form.id, t("settings.leftover_forget"), question, remove),
      form.error(),
    );
  };
  return leftoverList(names.map(one));
}

export function rights() {
  wantProfiles();
  if (!store.config) return h("p.content.muted", null, t("loading"));
  const all = Object.entries(store.config.agents);
  const current = !isAdding && (all.find(([name]) => name === chosen) ?? all[0]);
  const add = { onclick: () => show(null, true), ...harmless };
  return [
    h(
      "section.side",
      { key: "rights", "aria-labelledby": "rights-title" },
      h("div.section-head", null, h("h2", { id: "rights-title" }, t("agents.title"))),
      h(
        "ul.stack.tight",
        null,
        all.map((agent) => row(agent, agent === current)),
      ),
      h(
        "div.controls",
        null,
        store.isLocal && command("plain.small", t("settings.add_agent"), add, "plus"),
        setupButton(),
        reloadButton(),
      ),
      store.isLocal && unusedProfiles(),
    ),
    isAdding && sheet("new agent", t("settings.new_agent"), newAgent()),
    current && agentSheet(current),
    !isAdding && !current && h("div.content.empty", null, icon("agent"), h("p.strong", null, t("settings.no_agents"))),
  ];
}
