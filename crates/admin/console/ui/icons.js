// Line icons on a grid of 24.

import { h } from "../lib/dom.js";

const RING = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0";

const PATHS = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  search: "M18 11a7 7 0 1 1-14 0 7 7 0 0 1 14 0M16 16l5 5",
  queue: "M3 7h18v10H3zM12 7v10M16.5 7v10",
  exchange: "M3 12h6c4 0 3-6 7-6h5M9 12c4 0 3 6 7 6h5M18 3l3 3-3 3M18 15l3 3-3 3",
  topic: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  topology: "M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12h3M15 6h-3v12h3",
  connection: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  group:
    "M12.5 8a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0M2.5 20a6.5 6 0 0 1 13 0M16 4.7a3.5 3.5 0 0 1 0 6.6M18 14.7a6 6 0 0 1 3.5 5.3",
  dead: "M21 12V5H3v14h10M3 6l9 7 9-7M17 16l4 4M21 16l-4 4",
  message: "M3 5h18v14H3zM3 6l9 7 9-7",
  clock: `${RING}M12 7v5l3 2`,
  cluster: "M9 3h6v5H9zM2 16h6v5H2zM16 16h6v5h-6zM10 8l-5 8M14 8l5 8M8 18.5h8",
  disk: "M20 6c0 4-16 4-16 0s16-4 16 0v12c0 4-16 4-16 0V6M4 12c0 4 16 4 16 0",
  policy: "M4 7h9M17 7h3M4 17h3M11 17h9M13 4.5h4v5h-4zM7 14.5h4v5H7z",
  user: "M16 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0M4.5 21a7.5 6 0 0 1 15 0",
  vhost: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  audit: "M6 3h9l4 4v14H6zM9.5 12h6M9.5 16h6M9.5 8h2",
  key: "M12 15a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M11 12l9-9M16 7l3 3",
  plus: "M12 5v14M5 12h14",
  send: "M21 3L3 10l7 4 4 7zM10 14L21 3",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  purge: "M9 20l-5-5L15 4l6 6-10 10zM9 10l6 6M11 20h9",
  pause: "M8 5v14M16 5v14",
  play: "M7 4l13 8-13 8z",
  back: "M9 4L4 9l5 5M4 9h10a5.5 5.5 0 0 1 0 11h-4",
  move: "M4 12h16M14 6l6 6-6 6",
  refresh: "M20 4v5h-5M19.5 9A8 8 0 1 0 20 13",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 10l5 5 5-5M4 20h16",
  upload: "M12 15V4M7 9l5-5 5 5M4 20h16",
  check: "M5 12.5l4.5 4.5L19 7",
  close: "M6 6l12 12M18 6L6 18",
  warning: "M12 3.5L22 20H2zM12 10v4.5M12 17.2v.1",
  info: `${RING}M12 11v5.5M12 7.7v.1`,
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  up: "M12 19V5M6 11l6-6 6 6",
  down: "M12 5v14M6 13l6 6 6-6",
  menu: "M4 6h16M4 12h16M4 18h16",
  sun: "M16 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.4 1.4M17.6 17.6L19 19M5 19l1.4-1.4M17.6 6.4L19 5",
  moon: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5",
  language: `${RING}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,
  leave: "M10 4H5v16h5M10 12h11M17 8l4 4-4 4",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}
