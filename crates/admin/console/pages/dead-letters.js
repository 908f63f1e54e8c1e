import { t, term } from "../lib/i18n.js";
import { scoped } from "../lib/session.js";
import { amount, button, link } from "../ui/controls.js";
import { empty, heading } from "../ui/layout.js";
import { actOnMessages } from "../ui/message-actions.js";
import { names, objectLink, vhostColumn } from "../ui/objects.js";
import { actionsColumn, list, loadList } from "../ui/table.js";

/** @import { DeadLetterPlace, Paged } from "../lib/shapes.js" */

/** @type {import("../lib/live.js").Page} */
export async function deadLettersPage(route) {
  /** @type {Paged<DeadLetterPlace>} */
  const places = await loadList(scoped("dead-letters"), route, { sort: "messages", sort_reverse: true });
  return () => [
    heading(t("nav.dead-letters"), { about: t("dead.about") }),
    list(places, {
      key: ({ vhost, kind, name }) => [vhost, kind, name],
      columns: [
        {
          label: t("dead.place"),
          kind: "name",
          sort: "name",
          cell: ({ kind, vhost, name }) => link(objectLink(kind, vhost, name, { tab: "messages" }), name),
        },
        { label: t("common.type"), kind: "tight", cell: ({ kind }) => term("kind", kind) },
        vhostColumn(),
        { label: t("dead.sources"), cell: ({ sources }) => names(sources) },
        { label: t("nav.dead-letters"), kind: "number", sort: "messages", cell: ({ messages }) => amount(messages) },
        actionsColumn(({ kind, vhost, name, messages }) => {
          const redrive = () => actOnMessages("redrive", [`${kind}s`, vhost, name], { all: true, count: messages });
          return messages > 0 && button(t("dead.redrive-all"), redrive, { icon: "back" });
        }),
      ],
      empty: empty("check", t("dead.empty"), t("dead.empty.advice")),
    }),
  ];
}
