// The preferences of this browser.

import { askToNotify, notificationState, ring, soundIsOn } from "./alerts.js";
import { button, closeButton, operatorName, segments } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { link } from "./link.js";
import { prefer, theme, THEMES } from "./preferences.js";
import { recall } from "./saved.js";
import { store } from "./store.js";

/** Shown until it is answered: a browser plays no sound and shows no notification before a click. */
export function alertsOffer() {
  if (notificationState() !== "default" || recall("offer") === "dismissed") return null;
  const accept = () => {
    ring("held");
    askToNotify();
  };
  return h(
    "div.offer",
    null,
    icon("bell"),
    h("p", null, t("settings.offer")),
    button("plain.small", t("settings.enable"), { onclick: accept }),
    closeButton(() => prefer("offer", "dismissed")),
  );
}

export function settings() {
  const setSound = ({ target }) => {
    prefer("sound", target.checked ? "on" : "off");
    ring("held");
  };
  const permission = notificationState();
  const label = t("settings.title");
  const identity = t("settings.operator", { name: operatorName(store.operator) });
  return [
    h(
      "button.button.quiet.square",
      { type: "button", popovertarget: "settings", "aria-label": label, title: label },
      icon("settings"),
    ),
    h(
      "div.settings",
      { id: "settings", popover: "auto", role: "group", "aria-label": label },
      h("p.strong", null, t("settings.theme")),
      segments(
        t("settings.theme"),
        THEMES.map((name) => [name, t(`theme.${name}`)]),
        theme(),
        (name) => prefer("theme", name),
        harmless,
      ),
      h("p.strong", null, t("settings.alerts")),
      h(
        "label.check",
        null,
        h("input", { type: "checkbox", checked: soundIsOn(), onchange: setSound, ...harmless }),
        t("settings.sound"),
      ),
      permission === "default"
        ? button("plain.small", t("settings.notify"), { onclick: askToNotify }, "bell")
        : h("p.muted", null, t(`notifications.${permission}`)),
      h("hr"),
      h("p.muted", null, identity, h("br"), `Écluse ${store.project.version}`),
      button("plain.small", t("settings.sign_out"), { onclick: () => link.signOut() }),
    ),
  ];
}
