// The Configuration tab of a connection.

import { accessChanges, accessFields, savedAccess } from "./access.js";
import { notice } from "./controls.js";
import { loginForm, pastedSecrets, saveSecrets, secretForms } from "./credentials.js";
import { h } from "./dom.js";
import { Form, change, group, isUnsaved } from "./form.js";
import { sentence, t } from "./language.js";
import { removal, serverForm } from "./server.js";
import { kinds } from "./catalog.js";
import { store } from "./store.js";

const SWITCHES = ["confirm", "confirm_risky", "evidence", "restore_points"];
const SPANS = ["credits_per_hour", "credits_per_day", "per_hour", "per_day"];
const SHOWN_EXCEPTIONS = 12;

export const hasUnsavedEdits = (name) =>
  ["settings", "server", "secrets", "paid"].some((part) => isUnsaved(`${part} ${name}`));

function formOf(connection) {
  const { name, budget } = connection;
  return new Form(`settings ${name}`, {
    ...Object.fromEntries(SWITCHES.map((key) => [key, Boolean(connection[key])])),
    ...Object.fromEntries(SPANS.map((span) => [span, String(budget?.[span]?.valueOf() ?? "")])),
    expected_project: connection.expected_project ?? "",
    ...savedAccess(name),
  });
}

function exceptions(key, names) {
  const rest = names.length - SHOWN_EXCEPTIONS;
  const item = (name) => h("li", null, h("code", null, name));
  const more = rest > 0 && h("li", null, t("console.more_names", { count: rest }));
  const list = h("ul.names", null, names.slice(0, SHOWN_EXCEPTIONS).map(item), more);
  return names.length > 0 && notice("plain", "info", h("p", null, t(key)), list);
}

function approval(form, connection) {
  const { kind, never_held: free = [], always_held: held = [] } = connection;
  const [confirm, risky] = [form.get("confirm"), form.get("confirm_risky")];
  const asks = (name, value) =>
    form.check("confirm_risky", t(`console.set_${name}`), t(`console.set_${name}_hint`), {
      value,
      checked: !confirm && risky === value,
      disabled: confirm,
    });
  const isNeverHeld = kinds[kind].never_held;
  const ofKind = isNeverHeld ? "config.never_held" : kind === "meshy" && "config.meshy";
  const hasExceptions = Boolean(ofKind) || free.length > 0;
  const canUndo = form.get("restore_points") && connection.supports_restore_points;
  const holdsAll = risky && !confirm && !canUndo && !hasExceptions;
  return [
    form.check("confirm", t("config.confirm"), t(hasExceptions ? "settings.confirm_but" : "config.hint")),
    h(
      "fieldset.choices",
      null,
      h("legend", null, t("console.set_otherwise")),
      asks("risky", true),
      asks("never", false),
    ),
    holdsAll && notice("plain", "info", h("p", null, t("console.set_risky_all"))),
    ofKind && notice("plain", "info", h("p", null, t(ofKind))),
    !isNeverHeld && exceptions("settings.never_held", free),
    exceptions("settings.always_held", held),
  ];
}

function safeguards(form, connection) {
  const isFiles = connection.kind === "files";
  const pointsHint = t(isFiles ? "console.set_points_always" : "console.set_points_hint");
  const fields = [
    connection.supports_evidence && form.check("evidence", t("console.set_evidence"), t("console.set_evidence_hint")),
    connection.supports_restore_points &&
      form.check("restore_points", t("console.set_points"), pointsHint, { disabled: isFiles }),
  ].filter(Boolean);
  const advice = (look) => notice("wait", "warning", h("p", null, sentence(look, "advice")));
  return [fields.length > 0 && [h("hr"), fields], connection.unusable_looks?.map(advice)];
}

function island(form, { kind, open_project: open, expected_project: expected }) {
  if (kind !== "uefn" && !open && !expected) return null;
  const isPinned = open?.trim().toLowerCase() === expected?.trim().toLowerCase();
  const choice = (value, label, hint) =>
    form.check("expected_project", label, hint, { value, disabled: !store.isLocal });
  const names = new Set([expected, !isPinned && open, form.get("expected_project")].filter(Boolean));
  const isOpen = (name) => name === open || (isPinned && name === expected);
  const pin = (name) =>
    choice(name, t("settings.pin", { name }), t(isOpen(name) ? "settings.pin_open" : "settings.pin_closed"));
  return [
    h("hr"),
    group(
      t("settings.island"),
      choice("", t("settings.pin_none"), t("settings.pin_none_hint")),
      [...names].map(pin),
      !open && h("p.hint", null, t("settings.pin_unknown")),
    ),
  ];
}

function budget(form, connection) {
  const hasPaid = connection.knows_paid_tools;
  if (kinds[connection.kind].never_paid && !hasPaid && !connection.budget) return null;
  const props = { inputmode: "numeric", placeholder: t("settings.no_cap"), disabled: !store.isLocal };
  const field = (span) => form.field(span, t(`settings.key_${span}`), null, props);
  const hint = h("p.muted", null, t("settings.budget_hint"));
  const counted = h("p.hint", null, t(hasPaid ? "settings.budget_some" : "settings.budget_all"));
  return [h("hr"), group(t("sheet.budget"), hint, h("div.pair", null, SPANS.map(field)), counted)];
}

/** For the Tools tab. Until one is known to be paid a budget counts them all, which is no tick of the user's. */
export function paidForm(connection) {
  const { name, tools = [], knows_paid_tools: isKnown } = connection;
  const saved = tools.map((tool) => [tool.upstream_name, Boolean(isKnown && tool.paid)]);
  const form = new Form(`paid ${name}`, Object.fromEntries(saved));
  const rule = ([tool, isPaid]) => change(["connections", name, "tools", tool, "paid"], isPaid);
  return { form, save: () => form.edit([...form.edits].map(rule)) };
}

async function save(form, connection) {
  const { name } = connection;
  if (!(await saveSecrets(connection))) return;
  const edited = (keys) => keys.filter((key) => form.edits.has(key));
  const switches = edited(SWITCHES).map((key) => [key, form.get(key)]);
  if (!form.edits.size) return;
  if (!store.isLocal) {
    // A named operator cannot reload from here. Only these keys are written, to the file as the notice knows it.
    const version = store.config?.file.version ?? undefined;
    return form.save("connections.update", { connection: name, version, ...Object.fromEntries(switches) });
  }
  const digits = (span) => form.get(span).replace(/\s/g, "");
  const wrong = edited(SPANS).find((span) => !/^\d{0,9}$/.test(digits(span)));
  if (wrong) return form.refuse(wrong, () => t("settings.whole_number"));
  const own = (keys, value) => change(["connections", name, ...keys], value);
  form.edit([
    ...switches.map(([key, value]) => own([key], value)),
    ...edited(["expected_project"]).map((key) => own([key], form.get(key) || null)),
    ...edited(SPANS).map((span) => own(["budget", span], digits(span) ? Number(digits(span)) : null)),
    ...accessChanges(form, name),
  ]);
}

export function configuration(connection) {
  if (store.isLocal && !store.config) return h("p.muted", null, t("loading"));
  const form = formOf(connection);
  const mayHaveAccount = connection.kind !== "uefn" || connection.login?.saved;
  const credentials = [...secretForms(connection), mayHaveAccount && loginForm(connection)].filter(Boolean);
  return [
    form.element(
      () => save(form, connection),
      approval(form, connection),
      safeguards(form, connection),
      island(form, connection),
      budget(form, connection),
      h("hr"),
      accessFields(form, connection.access),
      !store.isLocal && h("p.hint", null, t("settings.named_operator")),
      form.saveBar(pastedSecrets(connection)),
    ),
    credentials.length > 0 && [h("hr"), credentials],
    store.isLocal && [h("hr"), serverForm(connection), removal(connection)],
  ];
}
