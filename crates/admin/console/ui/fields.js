// The fields of forms. The browser keeps what is typed, and a form reads it all when it is sent.

import { get } from "../lib/api.js";
import { h, render, valueOf } from "../lib/dom.js";
import { t } from "../lib/i18n.js";

/**
 * @import { Child, Props } from "../lib/dom.js"
 * @import { Paged } from "../lib/shapes.js"
 * @typedef {Record<string, string>} Values By field name. A box that is not ticked is absent.
 * @typedef {{hint?: string} & Props} FieldOptions
 */

/** What the user typed cannot be sent. */
export class InputError extends Error {}

/**
 * The values of the form that handles this event.
 * @param {Event} event
 */
export function valuesOf(event) {
  const form = /** @type {HTMLFormElement} */ (event.currentTarget);
  return /** @type {Values} */ (Object.fromEntries(new FormData(form)));
}

/**
 * @param {string} tag
 * @param {string} name
 * @param {string} label
 * @param {FieldOptions} options
 * @param {Child} [content]
 */
function field(tag, name, label, { hint, ...props }, content) {
  const id = `field-${name}`;
  const described = hint && `${id}-hint`;
  return h(
    "div.field",
    { key: name },
    h("label", { for: id }, label),
    h(tag, { id, name, "aria-describedby": described, autocomplete: "off", spellcheck: "false", ...props }, content),
    hint && h("p.detail", { id: described }, hint),
  );
}

/**
 * @param {string} name
 * @param {string} label
 * @param {FieldOptions} [options]
 */
export function textField(name, label, options = {}) {
  return field("input", name, label, options);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {FieldOptions} [options]
 */
export function numberField(name, label, options) {
  return field("input", name, label, { type: "number", min: 0, ...options });
}

/**
 * @param {string} name
 * @param {string} label
 * @param {FieldOptions} [options]
 */
export function areaField(name, label, options) {
  return field("textarea", name, label, { rows: 3, ...options });
}

/**
 * @param {string} name
 * @param {string} label
 * @param {(string | [string, string])[]} choices Values, or values and their labels.
 * @param {FieldOptions} [options]
 */
export function selectField(name, label, choices, options = {}) {
  return field("select", name, label, options, optionsOf(choices));
}

/** @param {(string | [string, string])[]} choices */
export function optionsOf(choices) {
  return choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { key: value, value }, label);
  });
}

/**
 * @param {string} name
 * @param {string} label
 * @param {{checked?: boolean, hint?: string}} [options]
 */
export function checkField(name, label, { checked, hint } = {}) {
  const text = h("span", {}, label, hint && h("span.detail", {}, hint));
  return h("label.check", { key: name }, h("input", { type: "checkbox", name, checked }), text);
}

/**
 * A field for the name of something that exists, which suggests names from a list of the API.
 * @param {string} name
 * @param {string} label
 * @param {string[]} path
 * @param {FieldOptions} [options]
 */
export function nameField(name, label, path, options) {
  const list = `field-${name}-names`;
  const suggest = async (/** @type {Event} */ event) => {
    const query = { page: 1, page_size: 20, name: valueOf(event), columns: "name" };
    // Suggestions are a convenience; sending the form reports whatever is wrong.
    const page = await /** @type {Promise<Paged<{name: string}>>} */ (get(path, query)).catch(() => undefined);
    const names = document.getElementById(list);
    if (page && names) render(names, optionsOf(page.items.map((item) => item.name).filter(Boolean)));
  };
  const input = textField(name, label, { list, required: true, onfocus: suggest, oninput: suggest, ...options });
  return [input, h("datalist", { id: list })];
}

/** @param {Child[]} fields Side by side. */
export function fieldRow(...fields) {
  return h("div.field-row", {}, fields);
}

/** @param {Child[]} fields Folded away at first. */
export function moreFields(...fields) {
  return h("details", {}, h("summary", {}, t("form.more")), h("div.body", {}, fields));
}

/**
 * A field for arguments or headers, which `parseTable` reads.
 * @param {string} name
 * @param {string} label
 * @param {FieldOptions} [options]
 */
export function tableField(name, label, options) {
  return areaField(name, label, { hint: t("form.table.hint"), ...options });
}

/**
 * Reads lines of `name = value`. A value that is JSON keeps its type, and any other is text.
 * @param {string} text
 * @returns {Record<string, unknown>}
 */
export function parseTable(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const match = /^([^=]+)=(.*)$/s.exec(line.trim());
      if (!match) throw new InputError(t("form.table.bad", { line }));
      return [match[1].trim(), typed(match[2].trim())];
    }),
  );
}

/**
 * The opposite of `parseTable`.
 * @param {Record<string, unknown>} table
 */
export function printTable(table) {
  const print = (/** @type {unknown} */ value) =>
    typeof value === "string" && !/^\s|\n|\s$/.test(value) && typed(value) === value ? value : JSON.stringify(value);
  return Object.entries(table)
    .map(([name, value]) => `${name} = ${print(value)}`)
    .join("\n");
}

/**
 * @param {string} text
 * @returns {unknown}
 */
function typed(text) {
  try {
    const value = JSON.parse(text);
    // A long id would lose digits as a number.
    return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? text : value;
  } catch {
    return text;
  }
}

/**
 * Leaves out what was not filled in.
 * @template T
 * @param {Record<string, T>} table
 */
export function filled(table) {
  return Object.fromEntries(Object.entries(table).filter(([, value]) => value !== "" && value !== undefined));
}

/**
 * A number field's value in a smaller unit, if it has one.
 * @param {string | undefined} text
 * @param {number} [factor]
 */
export function scaled(text, factor = 1) {
  return text ? Math.round(Number(text) * factor) : undefined;
}
