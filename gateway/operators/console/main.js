// The frame of the page, and its start.

import { activity, ask } from "./activity.js";
import { agents } from "./agents.js";
import { lastAnnouncement, showTitle } from "./alerts.js";
import { approvals } from "./approvals.js";
import { connections } from "./connections.js";
import { aside, button, chip, notice, toastList } from "./controls.js";
import { h } from "./dom.js";
import { projectsButton } from "./elsewhere.js";
import { harmless } from "./guard.js";
import { needsCare } from "./health.js";
import { icon } from "./icons.js";
import { recentFindings } from "./inspection.js";
import { models, showModels } from "./jobs.js";
import { chooseLanguage, t } from "./language.js";
import { lock } from "./lock.js";
import { keepPlace, returnToPlace, savePlace } from "./place.js";
import { languageSwitch, theme } from "./preferences.js";
import { isOnline, link } from "./link.js";
import { fileNotice } from "./review.js";
import { rights } from "./rights.js";
import { recall } from "./saved.js";
import { lookFor, mount, redraw, respond } from "./screen.js";
import { alertsOffer, settings } from "./settings.js";
import { heldCount, lockingCalls, onChange, showConnection, store } from "./store.js";
import { showSummary, summary } from "./summary.js";
import { takeFragment, welcome } from "./welcome.js";

const VIEWS = { activity: () => [agents(), activity()], summary, models, connections, agents: rights };

let current = "activity";

function go(name) {
  current = name;
  if (name !== "connections") showConnection(null);
  showModels(name === "models");
  if (name === "summary") showSummary();
  else if (store.query.period) ask({ period: null });
  respond();
}

keepPlace(
  "view",
  () => current,
  (name) => name in VIEWS && go(name),
  { isStep: true },
);

function navigation() {
  const item = (name, label, iconName, extra) =>
    h(
      "button",
      { type: "button", "aria-current": name === current && "page", onclick: () => go(name) },
      icon(iconName),
      label,
      extra,
    );
  const ailing = store.connections.filter(needsCare).length;
  const count = ailing > 0 && h("span.count", { title: t("nav.ailing", { count: ailing }) }, ailing);
  return h(
    "nav",
    { "aria-label": t("nav.label") },
    item("activity", t("nav.activity"), "activity"),
    item("summary", t("console.summary"), "summary"),
    item("models", t("jobs.title"), "model"),
    item("connections", t("nav.connections"), "plug", count),
    item("agents", t("agents.title"), "agent"),
  );
}

/** Stays in sight however far the list is scrolled, and leads back to what waits. */
function shortcut() {
  const held = heldCount();
  const leadsTo = (id) => ({ onclick: () => respond(id), ...harmless });
  if (held) return button("small.shortcut.wait", t("nav.held", { count: held }), leadsTo("approvals"));
  return lockingCalls().length > 0 && button("small.shortcut.doubt", t("nav.locked"), leadsTo("lock"), "lock");
}

function bar() {
  return h(
    "header.bar",
    null,
    h(
      "div.bar-row",
      null,
      h(
        "div.brand",
        null,
        h("img", { src: "/console/icon.svg", alt: "" }),
        h("h1", null, "Écluse"),
        h("span.project", null, store.project.id),
        projectsButton(),
      ),
      navigation(),
      h("div.waiting", null, shortcut()),
      h(
        "div.preferences",
        null,
        chip(
          `dot link ${isOnline() ? "good" : "bad"}`,
          h("span", null, t(isOnline() ? "link.online" : "link.offline")),
        ),
        languageSwitch(),
        settings(),
      ),
    ),
    h("div", { role: "alert" }, link.phase === "offline" && h("p.cut", null, icon("warning"), t("link.lost"))),
  );
}

function journalError() {
  const error = aside(store.project, "journal_error");
  return (
    error &&
    h(
      "div",
      { role: "alert" },
      notice("bad", "warning", h("p.strong", null, t("journal.title")), h("p", null, t("journal.text")), error),
    )
  );
}

function page() {
  chooseLanguage(store.project?.language);
  document.documentElement.dataset.theme = theme();
  showTitle();
  if (!store.project || link.phase === "passphrase") return welcome();
  const view = VIEWS[current]();
  savePlace();
  return [
    bar(),
    h(
      "main.page",
      { key: "page", tabindex: -1 },
      h("div.attention", null, journalError(), approvals(), lock(), recentFindings(), fileNotice(), alertsOffer()),
      view,
      toastList(),
      h("p.spoken", { "aria-live": "polite" }, lastAnnouncement()),
    ),
  ];
}

/** A notification's link names its call, whose card gets the focus once it is on the page. */
function takeCode() {
  const { code, call } = takeFragment();
  if (call) lookFor(`[data-call="${CSS.escape(call)}"]`);
  return code ? { code } : null;
}

const code = takeCode();
mount(document.getElementById("app"), page);
link.signIn(code);
returnToPlace();
addEventListener("popstate", returnToPlace);

onChange(() => (link.phase === "passphrase" || link.refusal) && respond("secret"));

addEventListener("hashchange", () => {
  const next = takeCode();
  if (next) link.signIn(next);
});

// Another tab signed in or out, or changed a preference.
addEventListener("storage", () => {
  if (recall("token") ? link.phase === "signed_out" : store.project) link.signIn();
  redraw();
});
