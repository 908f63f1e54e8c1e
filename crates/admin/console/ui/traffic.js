// The two charts of the broker or of one queue: its rates and its backlog.

import { count, duration, rate } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { refresh } from "../lib/live.js";
import { prefer, preference } from "../lib/preferences.js";
import { chart } from "./chart.js";
import { segmented } from "./controls.js";
import { card, columns } from "./layout.js";

/** @import { Depths, Details, MessageStats } from "../lib/shapes.js" */

/** The seconds between samples, by the seconds that a chart spans. */
const STEPS = new Map([
  [60, 5],
  [600, 5],
  [3600, 60],
]);

function span() {
  const chosen = Number(preference("span"));
  return STEPS.has(chosen) ? chosen : 600;
}

/** Asks the API for the samples that the charts need. A rate takes two, so it reaches back one step further. */
export function sampleQuery() {
  const step = STEPS.get(span()) ?? 0;
  return { lengths_age: span(), lengths_incr: step, msg_rates_age: span() + step, msg_rates_incr: step };
}

function spanChoice() {
  /** @type {[string, string][]} */
  const choices = [...STEPS.keys()].map((seconds) => [String(seconds), duration(seconds * 1000)]);
  return segmented(t("chart.span"), choices, String(span()), (seconds) => {
    prefer("span", seconds);
    refresh();
  });
}

/**
 * @param {MessageStats | undefined} stats
 * @param {Depths} depths
 */
export function trafficCharts(stats, depths) {
  const spanMs = span() * 1000;
  const rates = [
    { label: t("rate.in"), points: slopes(stats?.publish_details) },
    { label: t("rate.out"), points: slopes(stats?.deliver_get_details) },
    { label: t("rate.redelivered"), points: slopes(stats?.redeliver_details) },
  ];
  const backlog = [
    { label: t("queue.ready"), points: points(depths.messages_ready_details) },
    { label: t("queue.unacknowledged"), points: points(depths.messages_unacknowledged_details) },
  ];
  return columns(
    card({ title: t("chart.rates") }, chart(t("chart.rates"), rates, { spanMs, format: rate })),
    card(
      { title: t("chart.backlog"), actions: spanChoice() },
      chart(t("chart.backlog"), backlog, { spanMs, format: count }),
    ),
  );
}

/** @param {Details | undefined} details */
function points(details) {
  return (details?.samples ?? []).map(({ sample, timestamp }) => ({ time: timestamp, value: sample })).reverse();
}

/**
 * A counter's rate between each two samples.
 * @param {Details | undefined} details
 */
function slopes(details) {
  const totals = points(details);
  return totals.slice(1).map(({ time, value }, index) => {
    const before = totals[index];
    return { time, value: (1000 * Math.max(0, value - before.value)) / (time - before.time) };
  });
}
