// Calls the broker's public HTTP API.
//
// The login is a token that this tab keeps and sends itself. No cookie exists for another site's page to ride on.

import { t } from "./i18n.js";
import { address } from "./router.js";

/** @import { Query } from "./router.js" */

const TOKEN = "junctionmq.token";
/** A reading that takes longer counts as an unreachable broker. Changes may take as long as they need. */
const READ_TIMEOUT_MS = 15_000;

/** @type {Map<string, unknown>} */
const snapshots = new Map();

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came.
   * @param {string} reason
   * @param {string} [kind] The API's word for it.
   */
  constructor(status, reason, kind) {
    super(reason);
    this.status = status;
    this.kind = kind;
  }

  /** Whether the broker is down, starting, or cut off from a proxy before it. */
  get unreachable() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** @param {string | null} token */
export function keepToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
}

/**
 * @template T
 * @param {string[]} path
 * @param {Query} [query]
 * @returns {Promise<T>}
 */
export async function get(path, query) {
  return parse(await call(path, query, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) }));
}

/**
 * Like `get`, but polling reuses the answer. Only moving to a page, a change or a refresh asks again.
 * @template T
 * @param {string[]} path
 * @param {Query} [query]
 * @returns {Promise<T>}
 */
export async function snapshot(path, query) {
  const key = address(path, query);
  if (!snapshots.has(key)) snapshots.set(key, await get(path, query));
  return /** @type {T} */ (snapshots.get(key));
}

export function forgetSnapshots() {
  snapshots.clear();
}

/**
 * @template T
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string[]} path
 * @param {unknown} [body] A file is sent as it is.
 * @returns {Promise<T>}
 */
export async function send(method, path, body) {
  return parse(await call(path, {}, { method, body: body instanceof Blob ? body : JSON.stringify(body) }));
}

/**
 * A PUT that refuses to replace what is there.
 * @param {string[]} path Ends in the new name.
 * @param {unknown} body
 */
export async function create(path, body) {
  const taken = await get(path).then(
    () => true,
    (error) => (error.status === 404 ? false : Promise.reject(error)),
  );
  if (taken) throw new ApiError(409, t("error.exists", { name: path[path.length - 1] }));
  await send("PUT", path, body);
}

/** @param {string[]} path */
export function download(path) {
  return call(path, {}, {});
}

/**
 * @param {string[]} path
 * @param {Query | undefined} query
 * @param {RequestInit} options
 */
async function call(path, query, options) {
  // A browser resolves these names away, escaped or not, and the request would reach some other object.
  if (path.some((part) => !part || part === "." || part === "..")) throw new ApiError(400, t("error.name"));
  const token = sessionStorage.getItem(TOKEN);
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  let response, body;
  try {
    response = await fetch(`api/${address(path, query)}`, { ...options, headers, credentials: "omit" });
    body = await response.blob();
  } catch {
    throw new ApiError(0, t("error.unreachable"));
  }
  if (response.ok) return body;
  // A proxy's own errors are not JSON.
  const { error, reason } = (await parse(body).catch(() => undefined)) ?? {};
  if (error === "not_authenticated" && token === sessionStorage.getItem(TOKEN)) keepToken(null);
  throw new ApiError(response.status, reason ?? `HTTP ${response.status}`, error);
}

/** @param {Blob} body */
async function parse(body) {
  return body.size > 0 ? JSON.parse(await body.text(), keepDigits) : undefined;
}

/**
 * A message's 64-bit property would be rounded as a number, so it stays as its digits.
 * @param {string} _name
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function keepDigits(_name, value, context) {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? (context?.source ?? value) : value;
}
