// A connection's health: its badge, and the Health tab of its sheet.

import { accessSummary } from "./access.js";
import { machineOf } from "./call.js";
import { chip, facts, notice } from "./controls.js";
import { loginForm, retryButton, secretForms } from "./credentials.js";
import { h } from "./dom.js";
import { named, ofKind, sentence, t } from "./language.js";
import { isChangingServer, serverForm } from "./server.js";
import { lasting, part, prose } from "./values.js";

const TONES = new Map([
  ["ready", "good"],
  ["starting", "live"],
  ["down", "bad"],
  ["closed", "wait"],
  ["frozen", "bad"],
]);
const BY_A_LOGIN = ["login_needed", "login_expired", "forbidden", "scope"];
const BY_A_SECRET = ["missing_secret", "locked_secret", "key_refused", "bad_header", "forbidden", "scope", "exited"];
const LOG_CHARACTERS = 20000;

const healthOf = ({ health, state }) => health ?? state;
const toneOf = (connection) => TONES.get(healthOf(connection)) ?? "plain";

export const stateChip = (connection) => chip(`dot ${toneOf(connection)}`, named("link", healthOf(connection)));

export const needsCare = (connection) => Boolean(connection.fault) || connection.changed_tools?.length > 0;

export function health(connection) {
  const { open_project: open, expected_project: expected, budget } = connection;
  const error = sentence(connection, "error");
  const log = (connection.log ?? []).join("\n").slice(-LOG_CHARACTERS);
  const limits = ["credits_per_hour", "credits_per_day", "per_hour", "per_day"].filter((span) => (budget?.[span] ?? null) !== null);
  return [
    connection.fault && trouble(connection),
    (connection.fault || isChangingServer(connection.name)) && serverForm(connection),
    facts([
      [t("sheet.kind"), ofKind(connection.kind).title],
      [t("sheet.transport"), named("transport", connection.transport)],
      [t("sheet.target"), connection.target && h("code", null, connection.target)],
      [t("sheet.protocol"), connection.protocol],
      [t("machine"), machineOf(connection)],
      [t("sheet.open_project"), open],
      [t("sheet.expected_project"), expected],
      [t("sheet.budget"), limits.map((span) => t(`sheet.${span}`, { count: budget[span] })).join(" · ")],
      [t("sheet.access"), accessSummary(connection)],
    ]),
    error &&
      error !== sentence(connection, "cause") &&
      part("error", t("sheet.error"), prose(`error.${connection.name}`, error)),
    part("log", t("sheet.log"), log ? logView(log) : h("p.muted", null, t("sheet.no_log"))),
    connection.transport !== "builtin" && h("p.hint", null, t("sheet.rights")),
  ];
}

/** The cause, the remedy, and the controls that can mend this kind of fault. */
function trouble(connection) {
  const { fault } = connection;
  const cause = h("p.strong", null, sentence(connection, "cause"));
  return [
    notice(toneOf(connection), "warning", cause, h("p", null, sentence(connection, "remedy"))),
    BY_A_SECRET.includes(fault) && secretForms(connection),
    BY_A_LOGIN.includes(fault) && loginForm(connection),
    retryButton(connection),
  ];
}

/** Scrolls from the bottom, where the news is. */
function logView(log) {
  const props = { tabindex: 0, role: "group", "aria-label": t("sheet.log") };
  return h(
    "div.block.log",
    props,
    lasting("pre", [log], () => log),
  );
}
