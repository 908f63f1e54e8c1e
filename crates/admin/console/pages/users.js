import { get, send } from "../lib/api.js";
import { NONE } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { session } from "../lib/session.js";
import { badge, button, cluster, link, muted } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { checkField, InputError, selectField, textField } from "../ui/fields.js";
import { empty, heading, notice } from "../ui/layout.js";
import { names } from "../ui/objects.js";
import { list, loadList } from "../ui/table.js";

/** @import { Paged, User } from "../lib/shapes.js" */

const TAGS = ["management", "policymaker", "monitoring", "administrator"];

/** @type {import("../lib/live.js").Page} */
export async function usersPage(route) {
  /** @type {Paged<User>} */
  const users = await loadList(["users"], route);
  return () => [
    heading(t("nav.users"), {
      about: t("users.about"),
      actions: button(t("users.add"), () => editUser(), { icon: "plus", look: "primary" }),
    }),
    session.user?.source === "builtin" && notice("info", t("users.builtin")),
    list(users, {
      columns: [
        { label: t("common.name"), kind: "name", sort: "name", cell: ({ name }) => link(to(["users", name]), name) },
        { label: t("user.tags"), cell: userTags },
        { label: t("user.source"), sort: "source", cell: ({ source }) => term("source", source) },
        { label: t("common.password"), cell: ({ has_password }) => t(has_password ? "common.yes" : "common.no") },
        { label: t("user.keys"), cell: ({ access_keys }) => names(access_keys) },
      ],
      empty: empty("user", t("users.empty")),
    }),
  ];
}

/** @param {User} user */
export function userTags({ tags }) {
  return tags.length > 0
    ? cluster(tags.map((tag) => badge(term("tag", tag), tag === "administrator" ? "info" : "plain")))
    : muted(NONE);
}

/** @param {User} [user] Without one, a user is added. */
export function editUser(user) {
  ask({
    title: user ? t("user.edit", { name: user.name }) : t("users.add"),
    submit: t(user ? "common.save" : "common.create"),
    fields: () => [
      !user && textField("name", t("common.name"), { required: true }),
      textField("password", t("common.password"), {
        type: "password",
        autocomplete: "new-password",
        required: !user,
        placeholder: user && t("topic.unchanged"),
      }),
      !user && selectField("vhost", t("user.vhost"), [...session.vhosts, ["", t("user.vhost.none")]]),
      TAGS.map((tag) =>
        checkField(tag, term("tag", tag), { checked: user?.tags.includes(tag), hint: term("tag.hint", tag) }),
      ),
    ],
    action: async (values) => {
      const { name } = user ?? values;
      const tags = [...TAGS.filter((tag) => tag in values), ...(user?.tags.filter((tag) => !TAGS.includes(tag)) ?? [])];
      await (user
        ? send("PUT", ["users", name], { tags, password: values.password || undefined })
        : addUser({ name, tags, password: values.password }, values.vhost));
      return t(user ? "done.saved" : "done.created", { name });
    },
  });
}

/**
 * Adds both in one request, since a stored `guest` or `admin` replaces the very login that may be asking.
 * @param {{name: string, tags: string[], password: string}} user
 * @param {string} vhost
 */
async function addUser(user, vhost) {
  /** @type {User[]} */
  const known = await get(["users"], { columns: "name,source" });
  if (known.some(({ name, source }) => name === user.name && source !== "builtin"))
    throw new InputError(t("error.exists", { name: user.name }));
  const permissions = vhost ? [{ user: user.name, vhost, configure: ".*", write: ".*", read: ".*" }] : [];
  await send("POST", ["definitions"], { users: [user], permissions });
}
