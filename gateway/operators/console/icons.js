// Line icons on a grid of 20.

import { h } from "./dom.js";

const RING = "M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 0 0 0-15z";

const PATHS = {
  activity: "M2 10h3.5l2.5-6l4 12l2.5-6H18",
  agent: "M10 3a3.2 3.2 0 1 0 0 6.4A3.2 3.2 0 0 0 10 3zM3.5 17a6.5 5 0 0 1 13 0",
  bell: "M4 14h12l-1.5-2.5V8a4.5 4.5 0 0 0-9 0v3.5zM8.5 17h3",
  blocked: `${RING}M4.8 4.8l10.4 10.4`,
  cancelled: `${RING}M6.5 10h7`,
  check: "M4 10.5l4 4l8-9",
  chevron: "M7.5 5l5 5l-5 5",
  clear: "M3 5h14M3 10h7M3 15h5M12.5 12l4.5 4.5M17 12l-4.5 4.5",
  close: "M5 5l10 10M15 5L5 15",
  coin: `${RING}M12.5 7.5a3.2 3.2 0 1 0 0 5M6 10h4`,
  done: `${RING}M6.8 10.2l2.2 2.2l4.2-4.6`,
  download: "M10 3v10M6 9l4 4l4-4M4 17h12",
  eye: "M2 10q3-5.5 8-5.5t8 5.5q-3 5.5-8 5.5T2 10zM10 8a2 2 0 1 0 0 4a2 2 0 0 0 0-4z",
  failed: `${RING}M7.5 7.5l5 5M12.5 7.5l-5 5`,
  file: "M5 2.5h6.5L15.5 6.5v11H5zM11 2.5V7h4.5",
  folder: "M2.5 4.5h5l2 2h8v9h-15z",
  globe: `${RING}M2.5 10h15M10 2.5q-6 7.5 0 15q6-7.5 0-15`,
  info: `${RING}M10 9.5v4M10 6.5v.1`,
  lock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3M10 12v2",
  model: "M10 2.5l6.5 3.5v8L10 17.5L3.5 14V6zM3.5 6L10 9.5L16.5 6M10 9.5v8",
  pause: `${RING}M8.2 7.3v5.4M11.8 7.3v5.4`,
  pen: "M3.5 16.5l.8-3.6L14 3.2L16.8 6l-9.7 9.7zM12 5.2L14.8 8",
  play: "M6.5 4.5l9 5.5l-9 5.5z",
  plug: "M7.5 2.5V6M12.5 2.5V6M5 6h10v3a5 5 0 0 1-10 0zM10 14v3.5",
  plus: "M10 4v12M4 10h12",
  program: "M2.5 4h15v12h-15zM6 8l2.5 2L6 12M10.5 12.5H14",
  retry: "M16 10a6 6 0 1 1-2-4.5M14.5 2.5V6H11",
  ring: RING,
  running: "M10 2.5a7.5 7.5 0 1 1-7.5 7.5",
  search: "M9 3.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11zM13 13l4 4",
  settings: "M3 6h7M14 6h3M3 14h3M10 14h7M12 4a2 2 0 1 0 0 4a2 2 0 0 0 0-4zM8 12a2 2 0 1 0 0 4a2 2 0 0 0 0-4z",
  step: `${RING}M10 8a2 2 0 1 0 0 4a2 2 0 0 0 0-4zM10 9.5v1`,
  stop: "M5.5 5.5h9v9h-9z",
  summary: "M4 17V9M10 17V3M16 17v-5",
  trash: "M3.5 5.5h13M8 5.5V3h4v2.5M5 5.5l.8 11.5h8.4L15 5.5M8.3 9v5M11.7 9v5",
  undo: "M7 3.5L3.5 7L7 10.5M3.5 7H12a4.5 4.5 0 0 1 0 9H8",
  unknown: `${RING}M7.8 8a2.2 2.2 0 1 1 3.4 1.9q-1.2.7-1.2 1.5M10 14v.1`,
  unlock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 5.8-1M10 12v2",
  warning: "M10 3l8 13.5H2zM10 8.5v3.5M10 14.3v.1",
};

export function icon(name) {
  return h(
    "svg.icon",
    { class: `icon-${name}`, viewBox: "0 0 20 20", "aria-hidden": true },
    h("path", { d: PATHS[name] }),
  );
}
