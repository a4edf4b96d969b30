// A period at a glance, for someone who was away: what changed, what it cost, what failed.

import { ask, callList } from "./activity.js";
import { agentChoice } from "./agents.js";
import { chip, errorNotice, facts, segments, select } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { dayTime, sentence, t } from "./language.js";
import { isOnline } from "./link.js";
import { keepPlace } from "./place.js";
import { store } from "./store.js";

const HOUR = 3600;
const FILTERS = {
  all: {},
  removals: { removals: true },
  paid: { paid: true },
  failed: { state: "failed" },
  unknown: { state: "unknown" },
};
const SETBACKS = {
  unknown: "doubt",
  failed: "bad",
  failed_restores: "bad",
  refused: "plain",
  cancelled: "plain",
  inspected: "plain",
};

const lastHours = (hours) => ({ since: Date.now() / 1000 - hours * HOUR });

function midnight(daysAgo) {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo) / 1000;
}

/** `from` and `to` are the local times in the fields of a custom period. */
const choice = { period: "day", filter: "all", from: "", to: "" };
let lastPeriod = lastHours(24);

keepPlace(
  "summary",
  () => ({ ...choice }),
  (kept) => Object.assign(choice, kept),
);

const PERIODS = {
  hour: () => lastHours(1),
  day: () => lastHours(24),
  today: () => ({ since: midnight(0) }),
  yesterday: () => ({ since: midnight(1), until: midnight(0) }),
  week: () => lastHours(7 * 24),
  custom: () => ({ since: new Date(choice.from) / 1000, until: choice.to ? new Date(choice.to) / 1000 : undefined }),
};

/** Why the period cannot be asked for, if it cannot. */
function problemWith({ since, until }) {
  if (Number.isNaN(since) || Number.isNaN(until)) return t("console.period_unfinished");
  return until <= since ? t("console.period_backwards") : null;
}

/** Shows the summary, with a change to what was chosen. Its period begins where it did at that moment. */
export function showSummary(change = {}) {
  Object.assign(choice, change);
  const period = PERIODS[choice.period]();
  // While the dates are being typed, the last period that made sense stays, under its own heading.
  if (!problemWith(period)) lastPeriod = period;
  ask({ period: lastPeriod, filter: FILTERS[choice.filter] });
}

function choosePeriod(period) {
  const start = new Date(lastPeriod.since * 1000);
  const local = new Date(start - start.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
  showSummary({ period, from: local, to: "" });
}

function timeField(name) {
  const oninput = ({ target }) => showSummary({ [name]: target.value });
  const field = h("input", { type: "datetime-local", value: choice[name], disabled: !isOnline(), oninput });
  return h("label.field", null, t(`console.period_${name}`), field);
}

function periodPanel() {
  const periods = Object.keys(PERIODS).map((name) => [name, t(`console.period_${name}`)]);
  const problem = problemWith(PERIODS[choice.period]());
  return h(
    "section.side",
    { key: "period", "aria-labelledby": "period-title" },
    h("div.section-head", null, h("h2", { id: "period-title" }, t("console.period")), agentChoice()),
    select(t("console.period"), periods, choice.period, choosePeriod),
    choice.period === "custom" && [timeField("from"), timeField("to")],
    h("div", { role: "alert" }, problem && h("p.invalid", null, problem)),
  );
}

function tile(name, iconName, ...content) {
  return h("div.tile", { "data-tile": name }, h("h3", null, icon(iconName), t(`console.tile_${name}`)), content);
}

function changes(totals) {
  const seen = sentence(totals, "headline");
  return tile(
    "changes",
    "activity",
    h("p.figure", null, t("console.changes", { count: totals.changes })),
    seen && h("p.headline", { class: totals.counts.removed > 0 && "removal" }, seen),
    totals.restores > 0 && h("p", null, t("console.count_restores", { count: totals.restores })),
    totals.changes > 0 && h("p.hint", null, t("console.only_surveyed")),
  );
}

function cost({ credits, unpriced }) {
  const rows = Object.entries(credits).map(([name, count]) => [name, t("evidence.credits", { count })]);
  return tile(
    "cost",
    "coin",
    rows.length > 0 && facts(rows),
    unpriced > 0 && h("p", null, t("console.unpriced", { count: unpriced })),
    !rows.length && !unpriced && h("p.muted", null, t("console.no_cost")),
  );
}

function setbacks(totals) {
  const chips = Object.entries(SETBACKS)
    .filter(([state]) => totals[state] > 0)
    .map(([state, tone]) => chip(tone, t(`console.count_${state}`, { count: totals[state] })));
  return tile(
    "failures",
    "failed",
    chips.length ? h("p.marks", null, chips) : h("p.muted", null, t("console.no_failure")),
  );
}

function span({ since, until }) {
  const from = dayTime(since);
  return until ? t("console.between", { from, to: dayTime(until) }) : t("console.since", { from });
}

export function summary() {
  const { totals, period, error } = store.page;
  const filters = Object.keys(FILTERS).map((name) => [name, t(`console.filter_${name}`)]);
  const choose = (filter) => {
    choice.filter = filter;
    ask({ filter: FILTERS[filter] }); // The period stays, and so do its totals.
  };
  return [
    periodPanel(),
    h(
      "section.content",
      { key: "summary", tabindex: -1, "aria-labelledby": "actions-title" },
      h(
        "div.section-head",
        null,
        h("h2", { id: "actions-title", tabindex: -1 }, t("console.summary")),
        totals && h("p.muted.last", null, span(period)),
      ),
      errorNotice(error),
      totals && [
        h("div.tiles", null, changes(totals), cost(totals), setbacks(totals)),
        totals.estimated && h("p.hint", null, t("console.estimated")),
        segments(t("console.filter"), filters, choice.filter, choose, { disabled: !isOnline(), ...harmless }),
        callList(h("div.empty", null, icon("search"), h("p.strong", null, t("list.no_match")))),
      ],
      !totals && !error && h("p.muted", null, t("loading")),
    ),
  ];
}
