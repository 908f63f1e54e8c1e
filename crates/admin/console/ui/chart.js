// Line charts over time. The lines stretch with their box, and the labels are ordinary text around them.

import { h } from "../lib/dom.js";
import { clock, compact } from "../lib/format.js";
import { redraw } from "../lib/live.js";

/**
 * @typedef {{time: number, value: number}} Point
 * @typedef {{label: string, points: Point[]}} Series Its points are oldest first.
 */

const WIDTH = 1000;
const HEIGHT = 200;
const GRID = [0, 0.25, 0.5, 0.75, 1];

/** Where the pointer is, as a share of the width. All charts follow it, so that they can be read together. */
let pointed = /** @type {number | undefined} */ (undefined);

/**
 * @param {string} title
 * @param {Series[]} series
 * @param {{spanMs: number, format: (value: number) => string}} options
 */
export function chart(title, series, { spanMs, format }) {
  const all = series.flatMap(({ points }) => points);
  const end = all.length > 0 ? Math.max(...all.map(({ time }) => time)) : Date.now();
  const top = ceiling(Math.max(0, ...all.map(({ value }) => value)));
  const timeAt = (/** @type {number} */ share) => end - spanMs * (1 - share);
  const x = (/** @type {number} */ time) => (WIDTH * (1 - (end - time) / spanMs)).toFixed(1);
  const y = (/** @type {number} */ value) => (HEIGHT * (1 - value / top)).toFixed(1);

  const shapes = series.map(({ points }, index) => {
    const shown = points.filter(({ time }) => time >= timeAt(0));
    if (shown.length === 0) return null;
    const line = `M${shown.map(({ time, value }) => `${x(time)} ${y(value)}`).join("L")}`;
    const area = `${line}V${HEIGHT}H${x(shown[0].time)}z`;
    return h("g", { "data-series": index }, h("path.area", { d: area }), h("path.line", { d: `${line}h0` }));
  });
  const readAt = timeAt(pointed ?? 1);
  const legend = series.map(({ label, points }, index) => {
    const value = points.findLast(({ time }) => time <= readAt)?.value ?? 0;
    return h("li", { "data-series": index }, label, h("strong", {}, format(value)));
  });
  const plot = h(
    "div.plot",
    { onpointermove: follow, onpointerleave: follow },
    h(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": title },
      h("path.grid", { d: GRID.map((share) => `M0 ${share * HEIGHT}H${WIDTH}`).join("") }),
      shapes.toReversed(),
    ),
    pointed !== undefined && h("div.cursor", { style: { left: `${pointed * 100}%` } }, h("span", {}, clock(readAt))),
  );
  const axis = (/** @type {string} */ name, /** @type {string[]} */ labels) =>
    h(
      `div.${name}`,
      { "aria-hidden": true },
      labels.map((label) => h("span", {}, label)),
    );
  return h(
    "div.chart",
    {},
    h("ul.legend", {}, legend),
    axis(
      "values",
      GRID.map((share) => compact(top * (1 - share))),
    ),
    plot,
    axis(
      "times",
      [0, 0.5, 1].map((share) => clock(timeAt(share))),
    ),
  );
}

/** @param {PointerEvent} event */
function follow(event) {
  const { left, width } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  pointed = event.type === "pointerleave" ? undefined : Math.min(1, Math.max(0, (event.clientX - left) / width));
  redraw();
}

/**
 * The top of an axis whose quarters are round numbers.
 * @param {number} highest
 */
function ceiling(highest) {
  const quarter = Math.max(highest / 4, 1);
  const magnitude = 10 ** Math.floor(Math.log10(quarter));
  return 4 * magnitude * ([1, 2, 3, 5].find((step) => step * magnitude >= quarter) ?? 10);
}
