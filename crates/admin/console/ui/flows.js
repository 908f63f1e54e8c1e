// Turns bindings and subscriptions into the arrows of a drawing.

import { plain } from "../lib/format.js";
import { t, term } from "../lib/i18n.js";
import { objectLink } from "./objects.js";

/**
 * @import { Binding, TopicDetail } from "../lib/shapes.js"
 * @import { Arrow, Box } from "./drawing.js"
 */

/**
 * @param {Box["kind"]} kind
 * @param {string} vhost
 * @param {string} name
 * @param {string} [note]
 * @returns {Box}
 */
export function box(kind, vhost, name, note = term("kind", kind)) {
  return {
    id: `${kind} ${name}`,
    kind,
    name: name || t("exchange.default"),
    note,
    href: objectLink(kind, vhost, name),
  };
}

/**
 * @param {Binding} binding
 * @returns {Arrow}
 */
export function bindingArrow({ vhost, source, destination, destination_type, routing_key, arguments: table }) {
  const label =
    routing_key ||
    Object.entries(table)
      .map(([name, value]) => `${name}=${plain(value)}`)
      .join(" ");
  return { from: box("exchange", vhost, source), to: box(destination_type, vhost, destination), label };
}

/**
 * @param {TopicDetail} topic
 * @returns {Arrow[]}
 */
export function readerArrows({ vhost, name, readers }) {
  return readers.map((reader) => ({
    from: box("topic", vhost, name),
    to: box(
      reader.kind === "subscriber" ? "queue" : "group",
      vhost,
      reader.name,
      `${term("kind", reader.kind)} · ${t("flow.lag", { count: reader.lag })}`,
    ),
    label: "",
  }));
}
