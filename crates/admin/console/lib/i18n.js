// The console's words, from one catalogue for each language.
//
// An entry may hold `{placeholders}`. One that depends on `{count}` may give its singular and plural as `one|other`.

import { prefer, preference } from "./preferences.js";

/** @typedef {keyof typeof import("../locales/en.json")} Key */

/** Each language's own name, by its catalogue. */
export const LANGUAGES = { en: "English", "zh-CN": "简体中文" };

export let language = "en";

/** @type {Record<string, string>} */
let catalogue = {};

/** The language chosen earlier, or else the first of the browser's that the console speaks. */
export function preferredLanguage() {
  const spoken = Object.keys(LANGUAGES);
  const wanted = [preference("language") ?? "", ...navigator.languages];
  return wanted.flatMap((tag) => spoken.filter((ours) => ours.slice(0, 2) === tag.slice(0, 2)))[0] ?? "en";
}

/** @param {string} tag One of `LANGUAGES`. */
export async function speak(tag) {
  const response = await fetch(new URL(`../locales/${tag}.json`, import.meta.url));
  catalogue = await response.json();
  language = document.documentElement.lang = tag;
  prefer("language", tag);
}

/**
 * @param {Key} key
 * @param {Record<string, string | number>} [values]
 */
export function t(key, values = {}) {
  const forms = catalogue[key].split("|");
  const form = forms[values.count === 1 ? 0 : forms.length - 1];
  return form.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(language));
}

/**
 * Translates one of the API's fixed words. One that the catalogue lacks is shown as it came.
 * @param {string} family
 * @param {string} word
 */
export function term(family, word) {
  return catalogue[`${family}.${word}`] ?? word;
}
