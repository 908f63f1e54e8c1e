import { t, term } from "../lib/i18n.js";
import { scoped } from "../lib/session.js";
import { amount, badge, cluster, link, status } from "../ui/controls.js";
import { empty, heading } from "../ui/layout.js";
import { nameColumn, names, objectLink, vhostColumn } from "../ui/objects.js";
import { list, loadList } from "../ui/table.js";

/** @import { Group, Paged } from "../lib/shapes.js" */

/** @type {import("../lib/live.js").Page} */
export async function groupsPage(route) {
  /** @type {Paged<Group>} */
  const groups = await loadList(scoped("groups"), route);
  return () => [
    heading(t("nav.groups"), { about: t("groups.about") }),
    list(groups, {
      columns: [
        nameColumn("group"),
        vhostColumn(),
        { label: t("common.type"), kind: "tight", sort: "kind", cell: ({ kind }) => term("kind", kind) },
        { label: t("common.state"), cell: groupState },
        { label: t("nav.topics"), cell: ({ topics }) => names(topics.filter((name) => !name.startsWith("%RETRY%"))) },
        { label: t("group.members"), kind: "number", sort: "consumers", cell: ({ consumers }) => amount(consumers) },
        { label: t("group.lag"), kind: "number", sort: "lag", cell: ({ lag }) => amount(lag) },
        {
          label: t("nav.dead-letters"),
          kind: "number",
          sort: "dead_letters",
          cell: (group) =>
            group.dead_letters > 0 ? link(deadLettersOf(group), amount(group.dead_letters)) : amount(0),
        },
      ],
      empty: empty("group", t("groups.empty"), t("groups.empty.advice")),
    }),
  ];
}

/** @param {Group} group */
export function groupState({ paused, consumers, conflict }) {
  const presence = consumers > 0 ? status(t("status.online"), "good") : status(t("status.offline"), "plain");
  return cluster(paused ? status(t("status.paused"), "warn") : presence, conflict && badge(t("group.conflict"), "bad"));
}

/** @param {Group} group */
export function deadLettersOf({ vhost, name }) {
  return objectLink("topic", vhost, `%DLQ%${name}`, { tab: "messages" });
}
