// When the page is drawn, and where the focus goes.

import { patch } from "./dom.js";
import { controlAt, guarding, startGuard } from "./guard.js";

const BATCH_MS = 80; // a burst of events is drawn once
const PRESS_MS = 5000; // a release that the page never hears must not freeze it
const CLEARANCE = 24;

let root, page;
let timer = null;
let pressed = null;
let focusWanted = null;
let sought = null;
let covered = 0;

export function mount(element, view) {
  [root, page] = [element, view];
  // Nothing moves between the press and the release of a click.
  addEventListener("pointerdown", (event) => {
    if (event.button === 0 && controlAt(event.target)) {
      clearTimeout(pressed);
      pressed = setTimeout(release, PRESS_MS);
    }
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(release));
  startGuard(root);
  draw();
}

function release() {
  if (pressed === null) return;
  clearTimeout(pressed);
  pressed = null;
  draw();
}

/** After something that the gateway said. */
export function redraw() {
  timer ??= setTimeout(draw, BATCH_MS);
}

/** After something that the operator did. `focus` is the id of the element to go to. */
export function respond(focus = null) {
  focusWanted = focus ?? focusWanted;
  queueMicrotask(draw);
}

/** Goes to the first element that matches, once there is one, unless the operator has scrolled meanwhile. */
export function lookFor(selector) {
  sought = selector;
  addEventListener("wheel", () => (sought = null), { once: true });
  redraw();
}

function goToSought() {
  const found = sought && root.querySelector(sought);
  if (!found) return;
  sought = null;
  found.tabIndex = -1;
  found.focus({ preventScroll: true });
  found.scrollIntoView({ block: "start", behavior: "instant" });
}

function draw() {
  clearTimeout(timer);
  timer = null;
  if (pressed !== null) return;
  const focused = document.activeElement;
  const havens = havensOf(focused);
  guarding(root, () => {
    const anchor = focusWanted ? null : cardBeingRead();
    holding(anchor, () => patch(root, [page()]));
    keepClearOfOverlays();
    if (focusWanted) document.getElementById(focusWanted)?.focus();
    // The focus of a control that is gone or off falls back on what held it, never on another card's button.
    else if (focused && (!focused.isConnected || focused.disabled)) {
      havens.find((node) => node.isConnected)?.focus({ preventScroll: true });
    }
    focusWanted = null;
    goToSought();
  });
}

/** While a card of the list is unfolded: the card under the pointer or the keyboard, else the first open one in sight. */
function cardBeingRead() {
  if (root.querySelector(":is(.side, .attention, .filters):hover")) return null;
  const inSight = [...root.querySelectorAll("[data-detailed]")].filter((node) => {
    const { top, bottom } = node.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
  if (!inSight.some((node) => node.closest("li"))) return null;
  const chosen = root.querySelector("[data-call]:hover") ?? root.querySelector("[data-call]:has(:focus-visible)");
  return chosen ?? inSight[0].closest("[data-call]");
}

/** Runs `change`, and scrolls so that `anchor` stays where it was. Browsers do not at the top of a page, or in a short one. */
function holding(anchor, change) {
  const before = anchor?.getBoundingClientRect().top;
  change();
  if (!root.querySelector("li [data-detailed]")) return root.style.removeProperty("min-height");
  const moved = anchor?.isConnected ? anchor.getBoundingClientRect().top - before : 0;
  if (Math.abs(moved) < 1) return;
  root.style.minHeight = `${scrollY + moved + innerHeight}px`;
  scrollBy({ top: moved, behavior: "instant" });
}

function havensOf(node) {
  const haven = node?.parentElement?.closest('[tabindex="-1"]');
  return haven ? [haven, ...havensOf(haven)] : [];
}

/** What floats at the foot of the window must not hide the control that the keyboard is on. */
function keepClearOfOverlays() {
  const heights = [...root.querySelectorAll("[data-floats]")].map((node) => node.offsetHeight);
  const before = covered;
  covered = Math.max(0, ...heights);
  if (covered === before) return;
  document.documentElement.style.setProperty("--covered", `${covered + CLEARANCE}px`);
  const focused = root.querySelector(":is(button, input):focus-visible:not([data-floats] *)");
  const { top, bottom } = focused?.getBoundingClientRect() ?? {};
  const isHidden = top < innerHeight && bottom > innerHeight - covered - CLEARANCE;
  if (covered > before && isHidden) focused.scrollIntoView({ block: "nearest" });
}
