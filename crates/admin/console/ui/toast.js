// Brief notes that something was done.

import { element, h, render } from "../lib/dom.js";
import { icon } from "./icons.js";

const SHOWN_MS = 6000;

let timer = 0;

/**
 * @param {string} text
 * @param {"good" | "bad"} [tone]
 */
export function toast(text, tone = "good") {
  const region = element("toasts");
  const mark = icon(tone === "good" ? "check" : "warning");
  render(region, h("div.toast", { key: performance.now(), "data-tone": tone }, mark, h("span", {}, text)));
  clearTimeout(timer);
  timer = setTimeout(() => render(region, null), SHOWN_MS);
}
