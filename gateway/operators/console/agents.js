// Each agent's state, traffic, mode and plan.

import { act, chip, command, segments, select } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { named, t } from "./language.js";
import { isOnline } from "./link.js";
import { respond } from "./screen.js";
import { setQuery, store } from "./store.js";

const MODES = ["agent", "ask", "plan"];
const TONES = new Map([
  ["working", "live"],
  ["awaiting_approval", "wait"],
  ["stopped", "bad"],
]);
const STEP_ICONS = new Map([
  ["done", "done"],
  ["in_progress", "step"],
]);

function plan(steps) {
  const done = steps.filter((step) => step.status === "done").length;
  const step = ({ text, status }) =>
    h(
      "li",
      { "data-status": status },
      icon(STEP_ICONS.get(status) ?? "ring"),
      h("span", null, text, h("span.spoken", null, ` (${named("step", status)})`)),
    );
  return h(
    "details.plan",
    { open: true },
    h(
      "summary",
      null,
      icon("chevron"),
      t("plan.title"),
      h("span.muted", null, t("plan.progress", { done, total: steps.length })),
    ),
    h("ol", null, steps.map(step)),
  );
}

const hasLeftACall = (name) => [...store.open.values()].some((call) => call.agent === name && call.agent_left);

function card({ name, state, mode, profile, tokens, plan: steps }) {
  const modes = MODES.map((word) => [word, t(`mode.${word}`), t(word === "agent" ? "mode.acts" : "mode.reads")]);
  const setMode = (chosen) => act("agents.set_mode", { agent: name, mode: chosen });
  const modeSwitch = segments(t("mode.label", { name }), modes, mode, setMode, { disabled: !isOnline() });
  // Two keys, so that a second press of Enter cannot undo the first.
  // Stop never makes the pointer wait: it is the brake, and Resume takes it back.
  const run =
    state === "stopped"
      ? command(
          "primary.small",
          t("agents.resume"),
          { key: "resume", onclick: () => act("agents.resume", { agent: name }) },
          "play",
        )
      : command(
          "plain.small",
          t("agents.stop"),
          { key: "stop", onclick: () => act("agents.stop", { agent: name }), ...harmless },
          "stop",
        );
  return h(
    "article.agent",
    { key: name, tabindex: -1, "aria-label": name, "data-agent": name },
    h("header", null, h("h3", null, name), chip(`dot ${TONES.get(state) ?? "plain"}`, named("agent", state))),
    h("p.muted", null, t("agents.profile", { name: profile }), " · ", t("tokens.counted", { count: tokens ?? 0 })),
    state === "stopped" && h("p", null, t("agents.stopped")),
    hasLeftACall(name) && state !== "stopped" && h("p.strong", null, t("agents.left")),
    h("div.controls", null, modeSwitch, run),
    steps?.length > 0 && plan(steps),
  );
}

export function agentChoice() {
  const choices = [["", t("agents.all")], ...store.agents.map(({ name }) => [name, name])];
  const choose = (name) => {
    setQuery({ agent: name || null });
    respond();
  };
  return store.agents.length > 1 && select(t("agents.filter"), choices, store.query.agent ?? "", choose);
}

export function agents() {
  const { agent: chosen } = store.query;
  const shown = store.agents.filter(({ name }) => chosen === null || name === chosen);
  const resumeAll = { onclick: () => act("agents.resume") };
  const stopped = shown.filter(({ state }) => state === "stopped").length;
  return h(
    "section.side",
    { key: "agents", tabindex: -1, "aria-labelledby": "agents-title" },
    h("div.section-head", null, h("h2", { id: "agents-title" }, t("agents.title")), agentChoice()),
    shown.map(card),
    shown.length > 1 &&
      h(
        "div.controls",
        null,
        stopped < shown.length &&
          command("quiet.small", t("agents.stop_all"), { onclick: () => act("agents.stop"), ...harmless }, "stop"),
        stopped > 1 && command("quiet.small", t("agents.resume_all"), resumeAll, "play"),
      ),
    h("p.hint", null, t(shown.length ? "tokens.note" : "agents.none")),
  );
}
