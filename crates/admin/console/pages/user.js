// One user, with its permissions and access keys.

import { get, send } from "../lib/api.js";
import { t, term } from "../lib/i18n.js";
import { to } from "../lib/router.js";
import { badge, button, code, iconButton, muted } from "../ui/controls.js";
import { ask, confirmDeletion } from "../ui/dialog.js";
import { textField } from "../ui/fields.js";
import { card, empty, heading, notice } from "../ui/layout.js";
import { vhostField } from "../ui/objects.js";
import { actionsColumn, table } from "../ui/table.js";
import { editUser, userTags } from "./users.js";

/** @import { Permission, User } from "../lib/shapes.js" */

const RIGHTS = /** @type {const} */ (["configure", "write", "read"]);

/** @type {import("../lib/live.js").Page} */
export async function userPage({ parts: [, name] }) {
  const path = ["users", name];
  /** @type {[User, Permission[]]} */
  const [user, permissions] = await Promise.all([get(path), get([...path, "permissions"])]);
  const stored = user.source === "stored";
  const remove = () => confirmDeletion(path, t("user.delete", { name }), t("user.delete.text"), to(["users"]));
  const revoke = (/** @type {string} */ vhost) =>
    confirmDeletion(["permissions", vhost, name], t("permission.remove"), t("permission.remove.text", { name, vhost }));
  const removeKey = (/** @type {string} */ key) =>
    confirmDeletion([...path, "access-keys", key], t("key.delete", { name: key }), t("key.delete.text"));
  return () => [
    heading(name, {
      parent: [to(["users"]), t("nav.users")],
      about: [badge(term("source", user.source)), user.tags.length > 0 && userTags(user)],
      actions: stored && [
        button(t("common.edit"), () => editUser(user), { icon: "edit" }),
        button(t("common.delete"), remove, { icon: "trash" }),
      ],
    }),
    user.source !== "stored" && notice("info", t(`user.${user.source}`)),
    card(
      { title: t("user.permissions"), actions: button(t("permission.add"), () => permit(name), { icon: "plus" }) },
      table(permissions, {
        columns: [
          { label: t("common.vhost"), kind: "name", cell: ({ vhost }) => vhost },
          ...RIGHTS.map((right) => ({
            label: t(`permission.${right}`),
            cell: (/** @type {Permission} */ it) => (it[right] ? code(it[right]) : muted(t("permission.nothing"))),
          })),
          actionsColumn((it) => [
            iconButton("edit", t("common.edit"), () => permit(name, it)),
            !it.implied && iconButton("trash", t("permission.remove"), () => revoke(it.vhost)),
          ]),
        ],
        empty: empty("vhost", t("permission.empty"), t("permission.empty.advice")),
      }),
    ),
    card(
      { title: t("user.keys"), actions: stored && button(t("key.add"), () => addKey(name), { icon: "plus" }) },
      table(user.access_keys, {
        key: (key) => key,
        columns: [
          { label: t("key.name"), kind: "name", cell: code },
          stored && actionsColumn((key) => iconButton("trash", t("common.delete"), () => removeKey(key))),
        ],
        empty: empty("key", t("key.empty"), t("key.empty.advice")),
      }),
    ),
  ];
}

/**
 * @param {string} name
 * @param {Permission} [current]
 */
function permit(name, current) {
  ask({
    title: t("permission.title", { name }),
    text: t("permission.text"),
    submit: t("common.save"),
    fields: () => [
      !current && vhostField(),
      RIGHTS.map((right) =>
        textField(right, t(`permission.${right}`), {
          value: current?.[right] ?? ".*",
          hint: t(`permission.${right}.hint`),
        }),
      ),
    ],
    action: async ({ vhost, ...patterns }) => {
      await send("PUT", ["permissions", current?.vhost ?? vhost, name], patterns);
      return t("done.saved", { name });
    },
  });
}

/** @param {string} name */
function addKey(name) {
  ask({
    title: t("key.add"),
    submit: t("common.save"),
    fields: () => [
      textField("key", t("key.name"), { required: true }),
      textField("secret", t("key.secret"), {
        type: "password",
        autocomplete: "new-password",
        required: true,
        hint: t("key.secret.hint"),
      }),
    ],
    action: async ({ key, secret }) => {
      await send("PUT", ["users", name, "access-keys", key], { secret });
      return t("done.saved", { name: key });
    },
  });
}
