// The page before the gateway has let this browser in.

import { button, notice } from "./controls.js";
import { h } from "./dom.js";
import { harmless } from "./guard.js";
import { t } from "./language.js";
import { languageSwitch } from "./preferences.js";
import { link } from "./link.js";

/** The secret stays in its field until it is sent. The field has no name, so no form could put it in a URL. */
function secretForm(name, submit) {
  const onsubmit = (event) => {
    event.preventDefault();
    const field = event.target.elements.secret;
    submit(field.value);
    field.value = "";
  };
  return h(
    "form.stack.tight",
    { key: name, onsubmit },
    h("label", { for: "secret" }, t(`welcome.${name}`)),
    h(
      "div.controls",
      null,
      h("input", { id: "secret", type: "password", autocomplete: "off", required: true, maxlength: 1000 }),
      button("primary", t("welcome.enter"), { type: "submit", ...harmless }),
    ),
  );
}

/** How to sign in to a project's console. */
function ways() {
  const form = secretForm("token", (pasted) => link.signIn({ token: pasted.trim() }));
  const command = h("pre.command", null, "ecluse open");
  return [h("p", null, t("welcome.run")), command, h("p.or", null, t("welcome.or")), form];
}

function content({ signedOut = ways(), locked = t("welcome.protected") }) {
  const refusal =
    link.refusal && h("div", { role: "alert" }, notice("wait", "info", h("p", null, t(`welcome.${link.refusal}`))));
  if (link.phase === "passphrase") {
    return [
      h("p", null, locked),
      refusal,
      secretForm("passphrase", (typed) => link.givePassphrase(typed)),
    ];
  }
  if (link.phase === "signed_out") return [refusal, signedOut];
  return h("p.muted", { role: "status" }, t(link.phase === "offline" ? "link.lost" : "link.connecting"));
}

/** A one-time code comes after the #, which no server sees, with the place to go. It leaves the address at once. */
export function takeFragment() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (location.hash) history.replaceState(history.state, "", location.pathname);
  return given;
}

export function welcome(words = {}) {
  return h(
    "main.welcome",
    { key: "welcome" },
    h(
      "div.stack",
      { tabindex: -1 },
      h("header", null, h("img", { src: "/console/icon.svg", alt: "" }), h("h1", null, "Écluse"), languageSwitch()),
      content(words),
    ),
  );
}
