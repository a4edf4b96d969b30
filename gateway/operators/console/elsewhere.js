// The ways from a project's console to the Projects page.

import { act, causeText, command } from "./controls.js";
import { harmless } from "./guard.js";
import { t } from "./language.js";
import { store } from "./store.js";

const isThere = () => store.isLocal && store.project.listed;

async function leave(setup) {
  const answer = await act("console.projects", { setup }, causeText);
  if (answer) location.assign(answer.address);
}

export function projectsButton() {
  const props = { onclick: () => leave(false), title: t("projects.all"), ...harmless };
  return isThere() && command("quiet.square.to-projects", t("projects.all"), props, "folder");
}

export function setupButton() {
  return isThere() && command("plain.small", t("projects.set_up"), { onclick: () => leave(true), ...harmless }, "plug");
}
