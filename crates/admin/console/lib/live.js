// Keeps the current page loaded and drawn. Polling waits for each answer, and stops while nobody can see the page.

import { ApiError, forgetSnapshots } from "./api.js";
import { currentRoute } from "./router.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Route } from "./router.js"
 * @typedef {() => Child} View
 * @typedef {(route: Route) => Promise<View>} Page Loads what it shows, and returns how to draw it.
 */

const POLL_MS = 5000;

export const live = {
  /** Names the page that `view` and `error` belong to. */
  path: "",
  /** @type {View | undefined} */
  view: undefined,
  /** @type {ApiError | undefined} */
  error: undefined,
  paused: false,
};

/** @type {{load: Page, draw: () => void}} */
let app;
let latest = 0;
let timer = 0;

/** @param {typeof app} parts */
export function start(parts) {
  app = parts;
  addEventListener("hashchange", refresh);
  document.addEventListener("visibilitychange", poll);
  return refresh();
}

/** Draws again from what is loaded. */
export function redraw() {
  app.draw();
}

/** Loads everything anew, also what polling leaves alone. */
export function refresh() {
  forgetSnapshots();
  return load();
}

export function togglePolling() {
  live.paused = !live.paused;
  redraw();
  poll();
}

function poll() {
  if (!document.hidden && !live.paused) load();
}

async function load() {
  clearTimeout(timer);
  const turn = ++latest;
  const route = currentRoute();
  const path = JSON.stringify(route.parts);
  if (path !== live.path) Object.assign(live, { path, view: undefined, error: undefined });
  if (!live.view) redraw();
  try {
    const view = await app.load(route);
    if (turn === latest) Object.assign(live, { view, error: undefined });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // While the broker is away, the last figures stay under a notice.
    if (turn === latest) Object.assign(live, { error, view: error.unreachable ? live.view : undefined });
  }
  if (turn !== latest) return;
  redraw();
  timer = setTimeout(poll, POLL_MS);
}
