// What was paid for: a call's price, its jobs, and the Models view.

import { act, causeText, chip, clip, closeButton, command, errorNotice, notice, toast } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { dayTime, number, sentence, shortTime, t } from "./language.js";
import { isOnline, link } from "./link.js";
import { redraw, respond } from "./screen.js";
import { onCall, onChange, paced, store, unlessCut } from "./store.js";
import { lasting, picture } from "./values.js";

const PAGE_SIZE = 24;
const NAME_CHARACTERS = 140;
const LOOKS = { running: ["live", "running"], succeeded: ["good", "done"], failed: ["bad", "failed"], lost: ["doubt", "unknown"] };

/** `cursors` holds the last id of each page before this one. */
const shelf = { isShown: false, cursors: [], jobs: null, hasOlder: false, error: null };
/** By job, for those on the page. */
const pictures = new Map();
const saving = new Set();

const keyOf = (job) => `${job.call} ${job.id}`;
const isKnown = (figure) => figure !== null && figure !== undefined;
const credits = (count) => t("evidence.credits", { count });
export const jobName = (job) => clip(job.prompt ?? job.tool, NAME_CHARACTERS);
export const hasSetback = (call) => Boolean(call.jobs?.some(({ state }) => state === "failed" || state === "lost"));
export const jobAtRisk = (call) => call.jobs?.find((job) => job.is_at_risk);

const refresh = paced(async () => {
  const { cursors } = shelf;
  try {
    const { jobs } = await link.request("jobs.list", { before: cursors.at(-1), limit: PAGE_SIZE + 1 });
    if (cursors === shelf.cursors) Object.assign(shelf, { jobs: jobs.slice(0, PAGE_SIZE), hasOlder: jobs.length > PAGE_SIZE, error: null });
  } catch (error) {
    shelf.error = unlessCut(error);
  }
});

export function showModels(isShown, cursors = []) {
  Object.assign(shelf, { isShown, cursors });
  pictures.clear();
  if (isShown) refresh({ now: true });
}

let wasOnline = false;
onCall((call) => shelf.isShown && call.paid && refresh());
onChange(() => {
  if (isOnline() && !wasOnline && shelf.isShown) refresh();
  wasOnline = isOnline();
  if (!store.project) shelf.jobs = null;
});

/** For a card that waits. */
export function priceLine(call, full) {
  if (!call.paid) return null;
  const { price, balance } = call;
  const figure = price && (Number(price.least) === Number(price.most) ? credits(price.most) : t("jobs.credits_between", price));
  const beside = [
    isKnown(balance) && t("jobs.balance", { credits: credits(balance) }),
    isKnown(full?.spent_today) && t("jobs.spent_today", { credits: credits(full.spent_today) }),
  ];
  return h(
    "div.price",
    null,
    notice("wait", "coin", h("p.strong", null, price ? t("jobs.price", { price: figure }) : t("jobs.price_unknown")), h("p", null, beside.filter(Boolean).join(" · "))),
  );
}

function pictureOf(job) {
  const key = keyOf(job);
  if (job.has_picture && !pictures.has(key) && isOnline()) {
    pictures.set(key, null);
    link
      .request("jobs.picture", { id: job.id, call: job.call })
      .then((found) => pictures.set(key, found.picture), () => pictures.delete(key))
      .then(() => pictures.get(key) && redraw());
  }
  const alt = t("jobs.picture", { name: jobName(job) });
  return lasting("div.model-picture", [pictures.get(key), alt, job.state], () => picture(pictures.get(key), alt) ?? icon(job.state === "succeeded" ? "model" : LOOKS[job.state][1]));
}

async function save(job) {
  saving.add(keyOf(job));
  respond();
  const saved = await act("jobs.save", { id: job.id, connection: job.connection }, causeText);
  saving.delete(keyOf(job));
  if (saved) toast(() => t("jobs.saved", { paths: saved.paths }));
  redraw();
}

function cost(job) {
  if (job.credits === null) return t("jobs.cost_unknown");
  if (job.state === "failed" && Number(job.credits) === 0) return t("jobs.refunded");
  return job.estimated ? t("jobs.about", { credits: credits(job.credits) }) : credits(job.credits);
}

function fileLines(job) {
  const size = (bytes) => t("jobs.megabytes", { size: number(Math.max(0.1, Math.round(bytes / 1e5) / 10)) });
  if (job.saved.length) return h("p.hint", null, t("jobs.saved", { paths: job.saved }));
  return job.files.map(({ name, bytes }) => h("p.hint", null, `${name} · ${size(bytes)}`));
}

const expiry = (job) => job.expires_at && t("jobs.expires", { time: dayTime(job.expires_at) });

function action(job) {
  if (!job.files.length) return null;
  if (job.machine !== store.project.machine) return h("p.hint", null, t("jobs.kept_on", { machine: job.machine }));
  const isBusy = saving.has(keyOf(job));
  const props = { onclick: () => save(job), "aria-busy": isBusy, "aria-label": t("jobs.save_named", { name: jobName(job) }), ...harmless };
  return command(job.saved.length ? "quiet.small" : "plain.small", t("jobs.save"), props, isBusy ? "running" : "download");
}

function model(job) {
  const [tone, iconName] = LOOKS[job.state];
  const problem = sentence(job, "problem");
  return h(
    "li.model",
    { key: keyOf(job), "data-job": job.id },
    pictureOf(job),
    h(
      "div.stack.tight",
      null,
      h("p.strong", null, jobName(job)),
      h("p.marks", null, chip(tone, t(`jobs.state_${job.state}`), iconName), chip("plain", cost(job), "coin")),
      h("p.origin", null, [job.connection, job.agent, shortTime(job.at)].map((word) => h("span", null, word))),
      job.reason && h("p.muted", null, job.reason),
      problem && notice(job.is_at_risk ? "bad" : "plain", "info", h("p", null, problem), job.is_at_risk && h("p", null, expiry(job))),
      fileLines(job),
      action(job),
    ),
  );
}

/** On a call's card. */
export const jobsPart = ({ jobs }) => jobs?.length > 0 && h("ul.models", null, jobs.map(model));

export function riskAlert(call) {
  const job = jobAtRisk(call);
  const said = h("div", { role: "status" }, h("p.strong", null, t("jobs.at_risk", { name: jobName(job) })), h("p", null, sentence(job, "problem")), h("p", null, expiry(job)));
  const dismiss = closeButton(() => act("calls.dismiss", { id: call.id }), { losesWork: true });
  return h("div.notice.finding.bad", { key: call.id }, icon("model"), said, dismiss);
}

function pager() {
  const { cursors, jobs, hasOlder } = shelf;
  const turn = (to) => ({ onclick: () => (showModels(true, to), respond("models-title")), ...harmless });
  return (
    (hasOlder || cursors.length > 0) &&
    h(
      "div.pager",
      null,
      command("plain.small", t("list.newer"), { disabled: !cursors.length, ...turn(cursors.slice(0, -1)) }),
      h("span.muted", null, t("list.page", { number: cursors.length + 1 })),
      command("plain.small", t("list.older"), { disabled: !hasOlder, ...turn([...cursors, jobs?.at(-1)?.id]) }),
    )
  );
}

export function models() {
  const { jobs, error } = shelf;
  const nothing = h("div.empty", null, icon("model"), h("p.strong", null, t("jobs.none")), h("p.muted", null, t("jobs.none_hint")));
  return h(
    "section.content.whole",
    { key: "models", tabindex: -1, "aria-labelledby": "models-title" },
    h("div.section-head", null, h("h2", { id: "models-title", tabindex: -1 }, t("jobs.title"))),
    errorNotice(error),
    jobs ? (jobs.length ? h("ul.models", null, jobs.map(model)) : nothing) : !error && h("p.muted", null, t("loading")),
    pager(),
  );
}
