// What the settings' forms share: their fields, their unsaved edits, and how those are saved.

import { button, chip, command, errorText, notice, toast } from "./controls.js";
import { h } from "./dom.js";
import { Drafts } from "./drafts.js";
import { harmless } from "./guard.js";
import { sentence, t } from "./language.js";
import { isOnline, link } from "./link.js";
import { respond } from "./screen.js";
import { catchUpWithSettings, onChange, store } from "./store.js";

const SAYS_WHY = ["config", "config_changed", "invalid_setting", "review_required", "unauthorized"];

const newDraft = (edits) => ({ edits: new Map(edits), error: null, review: null, isBusy: false });

/** The edits that outlast a reload of the page, by the id of their form. */
const stored = new Drafts("settings");
const drafts = new Map([...stored].map(([id, edits]) => [id, newDraft(edits)]));

export const isUnsaved = (id) => drafts.get(id)?.edits.size > 0;

export function dropDraft(id) {
  drafts.delete(id);
  stored.delete(id);
}

onChange(() => link.phase === "signed_out" && drafts.clear());

addEventListener("beforeunload", (event) => {
  if ([...drafts.keys()].some((id) => isUnsaved(id) && !stored.has(id))) event.preventDefault();
});

export const whyNot = (error) => (SAYS_WHY.includes(error.reason) ? sentence(error, "message") : errorText(error));

/** One value of `config.edit`. Null takes the key away. */
export const change = (keys, value) => ({ keys, value });

/** `list` with or without `item`. */
export function toggled(list, item, isIn) {
  if (!isIn) return list.filter((other) => other !== item);
  return list.includes(item) ? list : [...list, item];
}

/** Only the fields that the operator has changed are kept, so the others follow the gateway and are never sent. */
export class Form {
  #saved;
  #draft;

  /** `saved` has each field's value as it stands. Edits that may hold a secret stay in memory. */
  constructor(id, saved = {}, { holdsSecrets = false } = {}) {
    if (!drafts.has(id)) drafts.set(id, newDraft());
    [this.id, this.#saved, this.#draft] = [id, saved, drafts.get(id)];
    for (const [name, value] of this.edits) if (value === saved[name] || !(name in saved)) this.edits.delete(name);
    if (!holdsSecrets) this.#store();
  }

  #store() {
    if (!this.edits.size) stored.delete(this.id);
    else if (JSON.stringify([...this.edits]) !== JSON.stringify(stored.get(this.id)))
      stored.set(this.id, [...this.edits]);
  }

  get edits() {
    return this.#draft.edits;
  }

  /** What `config.preview` said of the changes that wait to be applied. */
  get review() {
    return this.#draft.review;
  }

  get(name) {
    return this.edits.has(name) ? this.edits.get(name) : this.#saved[name];
  }

  set(name, value) {
    this.edits.set(name, value);
    this.back();
  }

  back() {
    Object.assign(this.#draft, { error: null, review: null });
    respond();
  }

  discard() {
    this.edits.clear();
    stored.delete(this.id);
    this.back();
  }

  idOf(name) {
    return encodeURIComponent(`${this.id}.${name}`);
  }

  /** Says what is wrong with a field, and goes to it. */
  refuse(name, text) {
    this.#draft.error = { name, text };
    respond(this.idOf(name));
  }

  /** True once saved. What was changed meanwhile is still to be saved. */
  async save(method, params) {
    const sent = new Map(this.edits);
    if (!(await this.send(method, params))) return false;
    for (const [name, value] of sent) if (this.edits.get(name) === value) this.edits.delete(name);
    stored.delete(this.id);
    toast(() => t("config.saved"));
    return true;
  }

  edit(changes) {
    return this.save("config.edit", { version: store.config.version, changes });
  }

  /** For what runs code. The operator applies these very changes, or none. */
  async preview(changes) {
    const params = { version: store.config.version, changes };
    const sent = JSON.stringify([...this.edits]);
    const result = await this.send("config.preview", params);
    if (!result || sent !== JSON.stringify([...this.edits])) return;
    this.#draft.review = { ...result, params: { ...params, reviewed: result.version } };
    respond(this.idOf("review"));
  }

  /** The result, or nothing once the form says why not. */
  async send(method, params) {
    const draft = this.#draft;
    if (draft.isBusy) return null;
    Object.assign(draft, { isBusy: true, error: null });
    respond();
    const result = await link.request(method, params).catch((error) => {
      draft.error = { text: () => whyNot(error) };
    });
    await catchUpWithSettings();
    Object.assign(draft, { isBusy: false, review: null });
    respond(draft.error && this.idOf("error"));
    return result;
  }

  /** `novalidate`, since a browser would complain in its own language. */
  element(submit, ...content) {
    const onsubmit = (event) => {
      event.preventDefault();
      submit();
    };
    return h("form.stack", { key: this.id, novalidate: true, tabindex: -1, onsubmit }, content);
  }

  /** A radio button has the `value` that it gives to its field. */
  check(name, label, hint, { value, ...props } = {}) {
    const isRadio = value !== undefined;
    const id = this.idOf(isRadio ? `${name}.${value}` : name);
    const input = h("input", {
      id,
      type: isRadio ? "radio" : "checkbox",
      name: isRadio && this.idOf(name),
      checked: isRadio ? this.get(name) === value : Boolean(this.get(name)),
      onchange: ({ target }) => this.set(name, isRadio ? value : target.checked),
      "aria-describedby": hint ? `${id}-hint` : null,
      ...props,
      disabled: props.disabled || !isOnline(),
    });
    const explanation = hint && h("p.muted", { id: `${id}-hint` }, hint);
    return h("div.setting", { key: id }, h("label.check.strong", null, input, label), explanation);
  }

  /** `tag` may also be a `textarea`, or a `select` with its `options`. Remedies name a field by its `fileKey`. */
  field(name, label, hint, { tag = "input", options, fileKey, ...props } = {}) {
    const id = this.idOf(name);
    const { error } = this.#draft;
    const fault = error?.name === name && error.text();
    const control = h(
      tag,
      {
        id,
        value: this.get(name),
        oninput: ({ target }) => this.set(name, target.value),
        autocomplete: "off",
        spellcheck: "false",
        "aria-invalid": Boolean(fault),
        "aria-describedby": fault || hint ? `${id}-hint` : null,
        ...props,
        disabled: props.disabled || !isOnline(),
      },
      options?.map(([value, text]) => h("option", { key: value, value }, text)),
    );
    const below = (fault || hint) && h(fault ? "p.fault.bad" : "p.hint", { id: `${id}-hint` }, fault || hint);
    const title = h(
      "div.controls",
      null,
      h("label.strong", { for: id }, label),
      fileKey && h("code.hint", null, fileKey),
    );
    return h("div.entry", { key: id }, title, control, below);
  }

  /** Why the gateway refused the last save. */
  error() {
    const { error } = this.#draft;
    const props = { id: this.idOf("error"), tabindex: -1, role: "alert" };
    return error && !error.name && h("div", props, notice("bad", "warning", h("p.written", null, error.text())));
  }

  button(style, label, props, iconName) {
    return command(style, label, { ...props, disabled: props.disabled || this.#draft.isBusy }, iconName);
  }

  /** It stays in sight while there is something to save, here or in the `others` that its submission saves. */
  saveBar(...others) {
    const forms = [this, ...others];
    const isDirty = forms.some((form) => form.edits.size > 0);
    return [
      this.error(),
      h(
        "div.controls.save-bar",
        { class: isDirty && "unsaved", "data-floats": isDirty },
        this.button("primary", t("config.save"), { type: "submit", disabled: !isDirty }),
        isDirty && button("quiet", t("settings.cancel"), { onclick: () => forms.forEach((form) => form.discard()) }),
        isDirty && chip("wait", t("config.unsaved")),
      ),
    ];
  }
}

/** The id of the one `confirmed` button that waits for its answer. */
let asking = null;

/** A button for what cannot be undone: it first puts its `question`. */
export function confirmed(id, label, question, action) {
  const ask = (next) => {
    asking = next;
    respond(encodeURIComponent(id));
  };
  const props = { id: encodeURIComponent(id) };
  if (asking !== id) return command("quiet", label, { ...props, onclick: () => ask(id), ...harmless });
  const agree = () => {
    ask(null);
    action();
  };
  return h(
    "div.stack.tight.question",
    { ...props, tabindex: -1, role: "group", "aria-label": question },
    h("p.strong", null, question),
    h(
      "div.controls",
      null,
      command("plain.danger", t("settings.forget_now"), { onclick: agree }, "trash"),
      button("quiet", t("settings.cancel"), { onclick: () => ask(null), ...harmless }),
    ),
  );
}

export const group = (title, ...content) => h("fieldset.group", null, h("legend", null, title), content);

/** What is wrong with the name of a new connection or agent, as a function that says it. */
export function nameFault(name, taken) {
  if (!name) return () => t("settings.name_missing");
  return taken.some((other) => other.toLowerCase() === name.toLowerCase()) && (() => t("settings.name_taken"));
}

export function freeName(name, taken) {
  for (let number = 1; ; number += 1) {
    const candidate = number === 1 ? name : `${name}-${number}`;
    if (!nameFault(candidate, taken)) return candidate;
  }
}
