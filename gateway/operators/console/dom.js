// Views describe the page with `h`, and `patch` brings the document in line, keeping the elements that
// stay, with their focus and selection. Every string passes through here and becomes a text node with
// its hidden characters marked, so no view can forget to do either.

import { nameOf, spellOut, splitHidden } from "./hidden.js";

const SVG_TAGS = new Set(["svg", "path"]);
const CODE_TAGS = new Set(["code", "pre"]);
const LIVE_PROPERTIES = new Set(["value", "checked"]);
const SPOKEN_ATTRIBUTES = new Set(["title", "alt", "aria-label"]);

const drawn = new WeakMap();

/** `h("p.note.quiet", {id: "x"}, ...children)`. A `key` ties an element to one thing for its whole life. */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  if (props?.class) classes.push(props.class);
  return { tag, props: { ...props, class: classes.join(" ") || null }, children };
}

/** An element whose children are built again only when one of `inputs` changes. */
export function memo(selector, inputs, build) {
  return { ...h(selector), inputs, build };
}

export function patch(parent, children, isCode = false) {
  const wanted = new Map();
  collect(children, "", isCode, wanted);
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, view] of wanted) {
    const node = kept.get(key) ?? create(view);
    update(node, key, view, isCode);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function collect(child, place, isCode, wanted) {
  if (child === null || child === undefined || child === false || child === "") return;
  if (Array.isArray(child)) {
    child.forEach((item, index) => collect(item, `${place}.${index}`, isCode, wanted));
  } else if (typeof child === "object" && typeof child.tag === "string" && child.props) {
    wanted.set(`${child.tag} ${child.props.key === undefined ? place : `#${child.props.key}`}`, child);
  } else {
    splitHidden(String(child), isCode).forEach((part, index) => {
      if (part) wanted.set(`${place}/${index}`, index % 2 ? mark(part) : part);
    });
  }
}

function mark(character) {
  return h("span.unseen", { class: character === "\r" && "return" }, nameOf(character));
}

function create(view) {
  if (typeof view === "string") return document.createTextNode("");
  if (SVG_TAGS.has(view.tag)) return document.createElementNS("http://www.w3.org/2000/svg", view.tag);
  return document.createElement(view.tag);
}

function update(node, key, view, isCode) {
  const before = drawn.get(node)?.view;
  drawn.set(node, { key, view });
  if (typeof view === "string") {
    if (view !== before) node.data = view;
    return;
  }
  if (view.inputs?.every((input, index) => before?.inputs && input === before.inputs[index])) return;
  patch(node, view.build ? [view.build()] : view.children, isCode || CODE_TAGS.has(view.tag));
  for (const name of Object.keys({ ...before?.props, ...view.props })) {
    assign(node, name, view.props[name], before?.props[name]);
  }
}

function assign(node, name, value, previous) {
  if (LIVE_PROPERTIES.has(name)) {
    if (node[name] !== value) node[name] = value;
  } else if (name === "key" || value === previous) {
    return;
  } else if (name.startsWith("on")) {
    node[name] = value ?? null;
  } else if (value === null || value === undefined || (value === false && !name.startsWith("aria-"))) {
    node.removeAttribute(name);
  } else {
    const text = value === true && !name.startsWith("aria-") ? "" : String(value);
    node.setAttribute(name, SPOKEN_ATTRIBUTES.has(name) ? spellOut(text) : text);
  }
}
