// A plan of `init`, `connect` or `disconnect`: its questions and changes, and the yes that carries it out.

import { button, command, errorText, notice } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { said, sentence, t } from "./language.js";
import { link } from "./link.js";
import { respond } from "./screen.js";

export const ownCause = (error) => sentence(error, "message") || errorText(error);
export const failure = (error) =>
  error && h("div", { role: "alert" }, notice("bad", "warning", h("p", null, ownCause(error))));
export const waiting = (text) => h("p.muted", { role: "status" }, text);

/** Gives `{result}` or `{error}`. A project that has a passphrase of its own asks for it. */
export async function ask(method, params) {
  try {
    return { result: await link.request(method, params) };
  } catch (error) {
    if (error.reason === "passphrase_required") link.askPassphrase();
    return { error };
  } finally {
    respond();
  }
}

/** In a terminal each line starts with a sign. Here it is an item of a list. */
export const lineText = (line) => said(line).replace(/^[+~] /, "");

export class Planning {
  plan = null;
  error = null;
  isApplying = false;

  #method;
  #params;
  #answers = {};
  #asked = 0;
  #isStale = true;

  constructor(method, params) {
    [this.#method, this.#params] = [method, params];
    this.#refresh();
  }

  async #refresh() {
    const turn = ++this.#asked;
    this.#isStale = true;
    const { result, error } = await ask(this.#method, { ...this.#params, answers: this.#answers });
    if (turn !== this.#asked) return;
    [this.plan, this.#isStale] = [result ?? null, false];
    this.error = error ?? this.error;
    respond();
  }

  /** The server makes the plan again, and refuses if it is no longer the one on show. */
  async #apply(done) {
    [this.isApplying, this.error] = [true, null];
    respond();
    const params = { ...this.#params, answers: this.#answers, agreed: this.plan.fingerprint };
    const { result, error } = await ask(this.#method, params);
    [this.isApplying, this.error] = [false, error];
    if (result) done(result);
    else this.#refresh();
  }

  /** The lines that have one of these codes. */
  lines(...codes) {
    return this.plan.changes.flatMap(({ lines }) => lines).filter(({ code }) => !codes.length || codes.includes(code));
  }

  questions() {
    const box = ({ key, question, answer }) => {
      const onchange = ({ target }) => {
        this.#answers = { ...this.#answers, [key]: target.checked };
        this.#refresh();
      };
      const props = { type: "checkbox", checked: this.#answers[key] ?? answer, disabled: this.isApplying, onchange };
      return h("div.setting", { key }, h("label.check", null, h("input", props), said(question)));
    };
    const { questions } = this.plan;
    return questions.length > 0 && h("fieldset.group", null, h("legend", null, t("projects.questions")), questions.map(box));
  }

  notes() {
    return this.plan.notes.map((note) => notice("plain", "info", h("p", null, said(note))));
  }

  /** Every line, file by file, as the command prints them. */
  details() {
    const file = ({ path, lines }) => [h("p.strong", null, path), h("pre", null, lines.map(said).join("\n"))];
    const summary = h("summary", null, t("projects.details", { count: this.plan.changes.length }));
    return this.plan.changes.length > 0 && h("details.files-changed", null, summary, this.plan.changes.map(file));
  }

  buttons(label, done, cancel) {
    const disabled = !this.plan || this.#isStale || this.isApplying;
    return [
      failure(this.error),
      (this.isApplying || (!this.plan && this.#isStale)) && waiting(t("projects.working")),
      h(
        "div.controls",
        null,
        this.plan && command("primary", label, { onclick: () => this.#apply(done), disabled }),
        button("quiet", t("projects.cancel"), { onclick: cancel, disabled: this.isApplying, ...harmless }),
      ),
    ];
  }
}
