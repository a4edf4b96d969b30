// Keeps a click on the thing that the operator was looking at.
//
// A control ignores the pointer just after it appears, moves, changes its words or comes out from under
// something, and it ignores the second half of a double click: both were aimed at what was there before.
// The keyboard needs no such care, since the focus moves with its control.
//
// This holds for every control of the page, so a view has nothing to ask for. It can only exempt one that
// neither decides nor loosens, with `harmless`.

const SETTLE_MS = 600; // longer than a click already under way, shorter than reading a card
const TOGGLES = "input:is([type=checkbox], [type=radio])";
const CONTROLS = `button, summary, a[href], input[type=submit], ${TOGGLES}`;
/** What only unfolds or leads elsewhere says so in its markup already. */
const HARMLESS = "[data-harmless], [aria-expanded], [aria-current], [role=tab], [popovertarget], summary";
const INSET = 4; // clear of a rounded corner
const SLACK = 2; // scrolling holds a card in place only to the nearest pixel

/** Props for a control that never makes the pointer wait. */
export const harmless = { "data-harmless": true };

const settling = new WeakMap();
let pressedTooSoon = null;
let firstClicked = null;

/** The control that a press on `node` would work, if any. */
export function controlAt(node) {
  const control = node.closest(CONTROLS) ?? node.closest("label")?.control;
  return control?.matches(CONTROLS) ? control : null;
}

export function startGuard(root) {
  const notePress = ({ target }) => {
    const control = controlAt(target);
    pressedTooSoon = settling.has(control) ? control : null;
  };
  addEventListener("pointerdown", notePress, true);
  addEventListener("click", judge, true);
  const unsettleAll = () => guarded(root).forEach(unsettle);
  // A picture takes its room when it has loaded, which is after the drawing.
  root.addEventListener("load", unsettleAll, true);
  // The list of a `select` is the browser's own: the page cannot see what it covered.
  root.addEventListener("change", ({ target }) => target.matches("select") && unsettleAll(), true);
}

function judge(event) {
  if (event.detail === 0) return;
  const control = controlAt(event.target);
  const isMeant = !control || wasAimedAt(control, event.detail);
  if (event.detail === 1) firstClicked = isMeant ? control : null;
  if (isMeant) return;
  event.preventDefault();
  event.stopPropagation();
}

function wasAimedAt(control, clicks) {
  if (settling.has(control) || control === pressedTooSoon) return false;
  return clicks === 1 || (control === firstClicked && control.matches(`${HARMLESS}, ${TOGGLES}`));
}

const guarded = (root) => [...root.querySelectorAll(CONTROLS)].filter((node) => !node.matches(HARMLESS));

/** Runs `change`, then makes the pointer wait at each control that is not as it was. */
export function guarding(root, change) {
  const before = new Map(guarded(root).map((node) => [node, lookOf(node)]));
  change();
  guarded(root)
    .filter((node) => !isSame(before.get(node), lookOf(node)))
    .forEach(unsettle);
}

/** Where it is, what it says, and which of its corners and middle a click would reach. */
function lookOf(node) {
  const { left, top, right, bottom } = (node.closest("label") ?? node).getBoundingClientRect();
  const corners = [left + INSET, right - INSET].flatMap((x) => [top + INSET, bottom - INSET].map((y) => [x, y]));
  const reached = [...corners, [(left + right) / 2, (top + bottom) / 2]].map(([x, y]) => {
    const found = y >= 0 && y < innerHeight && document.elementFromPoint(x, y);
    return Boolean(found) && controlAt(found) === node;
  });
  return { left, top, face: [reached, node.textContent].join() };
}

const isSame = (then, now) => then?.face === now.face && Math.hypot(now.left - then.left, now.top - then.top) < SLACK;

function unsettle(node) {
  const settle = () => {
    settling.delete(node);
    node.removeAttribute("aria-disabled");
  };
  clearTimeout(settling.get(node));
  settling.set(node, setTimeout(settle, SETTLE_MS));
  node.setAttribute("aria-disabled", "true");
}
