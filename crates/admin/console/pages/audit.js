import { h, valueOf } from "../lib/dom.js";
import { dateTime, NONE } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { go, here } from "../lib/router.js";
import { session } from "../lib/session.js";
import { badge, muted, stacked } from "../ui/controls.js";
import { optionsOf } from "../ui/fields.js";
import { empty, heading, pairs } from "../ui/layout.js";
import { vhostColumn } from "../ui/objects.js";
import { list, loadList } from "../ui/table.js";

/** @import { AuditEntry, Paged } from "../lib/shapes.js" */

const BLANK = ["null", "{}", "[]", '""'];
const DESTRUCTIVE = /delete|purge|cancel|rollback|close/;
const KINDS = ["queue", "exchange", "binding", "topic", "group", "connection", "policy", "user", "permission", "vhost"];

/** @type {import("../lib/live.js").Page} */
export async function auditPage(route) {
  const { action } = route.query;
  /** @type {Paged<AuditEntry>} */
  const entries = await loadList(["audit"], route, { vhost: session.vhost, action });
  const onchange = (/** @type {Event} */ event) => go(here({ action: valueOf(event), page: null }));
  return () => [
    heading(t("nav.audit"), { about: t("audit.about") }),
    list(entries, {
      key: ({ id }) => id,
      tools: h(
        "select",
        { "aria-label": t("audit.action"), value: action ?? "", onchange },
        optionsOf([
          ["", t("audit.all")],
          ["delete", t("audit.deletions")],
          ["purge", t("audit.purges")],
        ]),
        KINDS.map((kind) => h("option", { value: kind }, term("kind", kind))),
      ),
      columns: [
        { label: t("common.time"), kind: "tight", cell: ({ time }) => dateTime(time) },
        {
          label: t("common.user"),
          kind: "tight",
          cell: ({ user, protocol, address }) => stacked(user, [protocol, address].filter(Boolean).join(" · ")),
        },
        {
          label: t("audit.action"),
          cell: ({ action }) => badge(term("action", action), DESTRUCTIVE.test(action) ? "bad" : "plain"),
        },
        { label: t("audit.object"), kind: "name", cell: ({ object }) => object || muted(NONE) },
        vhostColumn(),
        {
          label: t("common.details"),
          cell: ({ detail }) =>
            pairs(
              Object.fromEntries(Object.entries(detail).filter(([, value]) => !BLANK.includes(JSON.stringify(value)))),
            ),
        },
      ],
      empty: empty("audit", t("audit.empty"), t("audit.empty.advice")),
    }),
  ];
}
