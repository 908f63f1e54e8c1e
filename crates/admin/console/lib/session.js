// Who is logged in, and which vhosts they are looking at.

import { hasToken, keepToken, send, snapshot } from "./api.js";
import { prefer, preference } from "./preferences.js";

/**
 * @import { Route } from "./router.js"
 * @import { User } from "./shapes.js"
 * @typedef {"monitoring" | "policymaker" | "administrator"} Tag
 */

export const session = {
  /** @type {User | undefined} */
  user: undefined,
  /** @type {string[]} */
  vhosts: [],
  /** The one that lists are narrowed to, or empty for all. */
  vhost: "",
};

export async function loadSession() {
  /** @type {[User | undefined, {name: string}[]]} */
  const [user, vhosts] = hasToken()
    ? await Promise.all([snapshot(["whoami"]), snapshot(["vhosts"], { columns: "name" })])
    : [undefined, []];
  session.user = user;
  session.vhosts = vhosts.map(({ name }) => name);
  session.vhost = session.vhosts.find((name) => name === preference("vhost")) ?? "";
}

/**
 * @param {string} username
 * @param {string} password
 */
export async function logIn(username, password) {
  /** @type {{token: string}} */
  const { token } = await send("POST", ["login"], { username, password });
  keepToken(token);
}

/** The tab forgets its token even if the broker cannot be told. */
export async function logOut() {
  const told = send("DELETE", ["login"]);
  keepToken(null);
  await Promise.allSettled([told]);
}

/** @param {Tag} tag */
export function may(tag) {
  return Boolean(session.user?.tags.some((own) => own === tag || own === "administrator"));
}

/** @param {string} vhost */
export function chooseVhost(vhost) {
  prefer("vhost", vhost);
}

/**
 * The path of a list, narrowed to the chosen vhost.
 * @param {string} list
 */
export function scoped(list) {
  return session.vhost ? [list, session.vhost] : [list];
}

/**
 * The vhost of a page or form that takes only one.
 * @param {Route} [route]
 */
export function oneVhost(route) {
  return session.vhost || (route?.query.vhost ?? session.vhosts[0] ?? "/");
}
