// Sending a test message.

import { send } from "../lib/api.js";
import { indentJson } from "../lib/body.js";
import { plain } from "../lib/format.js";
import { t } from "../lib/i18n.js";
import { ask } from "./dialog.js";
import {
  areaField,
  checkField,
  fieldRow,
  filled,
  InputError,
  moreFields,
  numberField,
  parseTable,
  scaled,
  tableField,
  textField,
} from "./fields.js";
import { DEFAULT_EXCHANGE } from "./objects.js";

/**
 * @param {string} vhost
 * @param {{exchange: string} | {queue: string}} target
 */
export function publish(vhost, target) {
  const direct = "queue" in target;
  ask({
    title: t("publish.title", { name: direct ? target.queue : target.exchange }),
    submit: t("publish.submit"),
    fields: () => [
      !direct && textField("routing_key", t("binding.key")),
      bodyField(),
      fieldRow(textField("id", t("message.id"), { placeholder: t("publish.generated") }), keysField()),
      moreFields(
        tableField("headers", t("message.properties")),
        fieldRow(delayField(), numberField("priority", t("common.priority"), { max: 255 })),
        textField("content_type", t("header.content_type"), { placeholder: t("publish.detected") }),
        checkField("persistent", t("header.persistent"), { checked: true }),
      ),
    ],
    action: async (values) => {
      const { payload } = values;
      const id = values.id || randomId();
      const own = filled({ KEYS: values.keys.trim(), "x-deliver-after": scaled(values.delay, 1000) });
      const properties = filled({
        message_id: id,
        content_type:
          values.content_type || (/^\s*[[{]/.test(payload) && indentJson(payload) ? "application/json" : "text/plain"),
        delivery_mode: "persistent" in values ? 2 : 1,
        priority: scaled(values.priority),
        headers: { ...parseTable(values.headers), ...own },
      });
      const [exchange, routing_key] = direct ? [DEFAULT_EXCHANGE, target.queue] : [target.exchange, values.routing_key];
      const body = { routing_key, payload, payload_encoding: "string", properties };
      /** @type {{routed: boolean}} */
      const { routed } = await send("POST", ["exchanges", vhost, exchange, "publish"], body);
      return outcome({ id, routed });
    },
  });
}

/**
 * @param {string} vhost
 * @param {string} name
 */
export function publishToTopic(vhost, name) {
  ask({
    title: t("publish.title", { name }),
    submit: t("publish.submit"),
    fields: () => [
      bodyField(),
      fieldRow(textField("tag", t("publish.tag")), keysField()),
      moreFields(tableField("headers", t("message.properties")), delayField()),
    ],
    action: async ({ payload, tag, keys, headers, delay }) => {
      const properties = Object.fromEntries(
        Object.entries(parseTable(headers)).map(([key, value]) => [key, plain(value)]),
      );
      const body = { payload, tag, keys: keys.split(" ").filter(Boolean), properties, delay_ms: scaled(delay, 1000) };
      return outcome(await send("POST", ["topics", vhost, name, "publish"], body));
    },
  });
}

/** @param {{routed?: boolean, id: string}} result */
function outcome({ routed, id }) {
  if (!routed) throw new InputError(t("publish.unrouted"));
  return t("publish.done", { id });
}

function bodyField() {
  return areaField("payload", t("message.body"), { rows: 6, placeholder: '{"hello": "world"}' });
}

function keysField() {
  return textField("keys", t("message.keys"), { placeholder: t("publish.keys.hint") });
}

function delayField() {
  return numberField("delay", t("publish.delay"), { step: "any" });
}

/** So that the message can be found afterwards. */
function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
