// Numbers, sizes and times, as the current language writes them.

import { language, t } from "./i18n.js";

/** Stands for a value that does not exist. */
export const NONE = "–";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** @type {["day" | "hour" | "minute" | "second", number][]} */
const TIME_UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
];

/** @param {number | null | undefined} value */
export function count(value) {
  return value?.toLocaleString(language) ?? NONE;
}

/** @param {number} value */
export function compact(value) {
  return value.toLocaleString(language, { notation: "compact", maximumSignificantDigits: 3 });
}

/** @param {number | undefined} perSecond */
export function rate(perSecond = 0) {
  const value = perSecond.toLocaleString(language, { maximumFractionDigits: perSecond < 100 ? 1 : 0 });
  return t("unit.rate", { value });
}

/** @param {number | null | undefined} size */
export function bytes(size) {
  if (size === null || size === undefined) return NONE;
  const power = Math.floor(Math.log2(Math.max(size, 1)) / 10);
  const value = size / 1024 ** power;
  return `${value.toLocaleString(language, { maximumFractionDigits: value < 100 ? 1 : 0 })} ${BYTE_UNITS[power]}`;
}

/**
 * A length of time in its two largest units.
 * @param {number} ms
 */
export function duration(ms) {
  const largest = TIME_UNITS.findIndex(([, length]) => ms >= length);
  if (largest < 0) return t("unit.millisecond", { count: Math.round(ms) });
  return TIME_UNITS.slice(largest, largest + 2)
    .flatMap(([unit, length], index) => {
      const whole = Math.floor((index === 0 ? ms : ms % TIME_UNITS[largest][1]) / length);
      return whole > 0 ? t(`unit.${unit}`, { count: whole }) : [];
    })
    .join(" ");
}

/**
 * Such as "in 5 minutes" or "2 hours ago".
 * @param {number} time Milliseconds since 1970.
 */
export function relative(time) {
  const ahead = time - Date.now();
  const [unit, length] = TIME_UNITS.find(([, length]) => Math.abs(ahead) >= length) ?? TIME_UNITS[3];
  return new Intl.RelativeTimeFormat(language).format(Math.round(ahead / length), unit);
}

/** @param {number | null | undefined} time */
export function dateTime(time) {
  if (!time) return NONE;
  return new Date(time).toLocaleString(language, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
}

/**
 * @param {number} time
 * @param {Intl.DateTimeFormatOptions} [more]
 */
export function clock(time, more) {
  const parts = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
  return new Date(time).toLocaleTimeString(language, { ...parts, ...more });
}

/**
 * A header's or an argument's value.
 * @param {unknown} value
 */
export function plain(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}
