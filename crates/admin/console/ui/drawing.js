// Draws how messages flow, from left to right. Boxes are ordinary links, laid over the lines between them.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/**
 * @typedef {object} Box
 * @property {string} id
 * @property {"exchange" | "queue" | "topic" | "group"} kind
 * @property {string} name
 * @property {string} note
 * @property {string} href
 * @typedef {{from: Box, to: Box, label: string, dashed?: boolean}} Arrow
 * @typedef {{box: Box, column: number, row: number}} Place
 */

const ROW_PX = 60;
/** The share of a column's width that its box takes. The rest is for lines and their labels. */
const BOX = 0.52;
const MIN_COLUMN_PX = 330;
const MAX_COLUMN_PX = 520;

/**
 * @param {Arrow[]} arrows
 * @param {string} [current] The id of the box that the page is about.
 */
export function drawing(arrows, current) {
  const joined = joinParallel(arrows);
  const places = arrange(joined);
  const placed = [...places.values()];
  const span = Math.max(...placed.map(({ column }) => column)) + BOX;
  const rows = Math.max(...placed.map(({ row }) => row)) + 1;
  const percent = (/** @type {number} */ columns) => `${(100 * columns) / span}%`;
  const at = (/** @type {Box} */ box) => /** @type {Place} */ (places.get(box.id));
  const incoming = Map.groupBy(joined, ({ to }) => to.id);

  const lines = joined.map(({ from, to, dashed }) => {
    const [x1, y1, x2, y2] = [at(from).column + BOX, at(from).row + 0.5, at(to).column, at(to).row + 0.5];
    // A line bends near the end that it shares with others, and runs level beneath its label.
    const bend = (1 - BOX) / 3;
    const [start, end] = gathers(to) ? [x2 - bend, x2] : [x1, x1 + bend];
    const middle = (start + end) / 2;
    const d = `M${x1} ${y1}H${start}C${middle} ${y1} ${middle} ${y2} ${end} ${y2}H${x2}`;
    return h("path", { d, "data-dashed": Boolean(dashed) });
  });
  const labels = joined.map(({ from, to, label }) => {
    const [column, row] = gathers(to)
      ? [at(from).column + BOX, at(from).row]
      : [at(to).column - (1 - BOX) * 0.7, at(to).row];
    const style = { left: percent(column), width: percent((1 - BOX) * 0.7), top: `${(row + 0.5) * ROW_PX}px` };
    return label && h("div.arrow-label", { style }, h("code", { title: label }, label));
  });
  const boxes = placed.map(({ box, column, row }) =>
    h(
      "a.box",
      {
        key: box.id,
        href: box.href,
        title: box.name,
        "data-kind": box.kind,
        "data-fed": incoming.has(box.id),
        "aria-current": box.id === current,
        style: { left: percent(column), width: percent(BOX), top: `${(row + 0.5) * ROW_PX}px` },
      },
      h("span.emblem", {}, icon(box.kind)),
      h("span.words", {}, h("strong", {}, box.name), h("span.detail", {}, box.note)),
    ),
  );
  const style = {
    height: `${rows * ROW_PX}px`,
    minWidth: `${span * MIN_COLUMN_PX}px`,
    maxWidth: `${span * MAX_COLUMN_PX}px`,
  };
  const canvas = h("svg", { viewBox: `0 0 ${span} ${rows}`, preserveAspectRatio: "none", "aria-hidden": true }, lines);
  return h("div.scroller.board", {}, h("div.drawing", { style }, canvas, labels, boxes));

  /**
   * Whether several lines end at this box, each from a box that has no other.
   * @param {Box} box
   */
  function gathers(box) {
    const sources = incoming.get(box.id) ?? [];
    return sources.length > 1 && sources.every(({ from }) => joined.filter((a) => a.from.id === from.id).length === 1);
  }
}

/**
 * Makes one arrow of all that join the same two boxes.
 * @param {Arrow[]} arrows
 */
function joinParallel(arrows) {
  const groups = Map.groupBy(arrows, ({ from, to }) => JSON.stringify([from.id, to.id]));
  return [...groups.values()].map((same) => ({
    ...same[0],
    label: same.flatMap(({ label }) => label || []).join(", "),
  }));
}

/**
 * Gives each box without new successors a row of its own, and centres the others beside theirs.
 * @param {Arrow[]} arrows
 */
function arrange(arrows) {
  const outgoing = Map.groupBy(arrows, ({ from }) => from.id);
  const fed = new Set(arrows.map(({ to }) => to.id));
  /** @type {Map<string, Place>} */
  const places = new Map();
  let nextRow = 0;

  /** @type {(box: Box, column: number) => number[]} */
  const place = (box, column) => {
    if (places.has(box.id)) return [];
    const own = { box, column, row: 0 };
    places.set(box.id, own);
    const rows = (outgoing.get(box.id) ?? []).flatMap(({ to }) => place(to, column + 1));
    own.row = rows.length > 0 ? (rows[0] + rows[rows.length - 1]) / 2 : nextRow++;
    return [own.row];
  };
  // Exchanges that are bound in a ring have no first one, so any of them begins.
  const sources = arrows.map(({ from }) => from);
  for (const box of [...sources.filter(({ id }) => !fed.has(id)), ...sources]) place(box, 0);
  return places;
}
