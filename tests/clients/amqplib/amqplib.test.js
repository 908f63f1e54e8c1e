// amqplib as Node.js applications use it. 0.5 is still widely deployed, and asks for frames of 4096 bytes.
import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createRequire } from "node:module";
import { PassThrough } from "node:stream";
import { describe, test } from "node:test";

const require = createRequire(import.meta.url);
const url = new URL(process.env.AMQP_URL);

/** Consumes a queue, and returns a function that waits for the next `count` deliveries. */
async function consume(channel, queue, options = { noAck: true }) {
  const inbox = new PassThrough({ objectMode: true });
  await channel.consume(queue, (message) => inbox.write({ message }), options);
  const deliveries = inbox[Symbol.asyncIterator]();
  return async (count) => {
    const messages = [];
    while (messages.length < count) messages.push((await deliveries.next()).value.message);
    return messages;
  };
}

const texts = (messages) => messages.map((message) => message.content.toString());

for (const library of ["amqplib", "amqplib-0.5"]) {
  const amqp = require(library);

  /** Runs a test with a confirm channel and a durable queue of its own. */
  const scenario = (name, body) =>
    test(name, { timeout: 30_000 }, async (t) => {
      const connection = await amqp.connect(url.href);
      t.after(() => connection.close());
      const channel = await connection.createConfirmChannel();
      const { queue } = await channel.assertQueue(`订单-${randomUUID()}`);
      await body({ connection, channel, queue });
    });

  describe(library, () => {
    scenario("a work queue delivers confirmed messages in order, within the prefetch", async ({ channel, queue }) => {
      const sent = Array.from({ length: 500 }, (_, n) => `任务 ${n}`);
      for (const text of sent) channel.sendToQueue(queue, Buffer.from(text), { persistent: true });
      await channel.waitForConfirms();
      await channel.prefetch(100);
      const take = await consume(channel, queue, { noAck: false });

      for (let done = 0; done < sent.length; done += 100) {
        const batch = await take(100);
        assert.deepEqual(texts(batch), sent.slice(done, done + 100));
        assert.equal((await channel.checkQueue(queue)).messageCount, sent.length - done - 100);
        channel.ack(batch.at(-1), true);
      }
    });

    scenario("a body larger than a frame arrives whole, with its headers", async ({ channel, queue }) => {
      const body = randomBytes(1_000_003);
      const headers = { 文本: "消息", small: -5, large: 2 ** 40, real: 1.5, yes: true, none: null };
      headers.nested = { list: [1, "two", { three: 3 }], raw: Buffer.of(0, 255) };
      channel.sendToQueue(queue, body, { persistent: true, headers, messageId: "id-1" });
      await channel.waitForConfirms();

      const { content, properties } = await channel.get(queue, { noAck: true });
      assert.ok(content.equals(body));
      assert.deepEqual(properties.headers, headers);
      assert.equal(properties.messageId, "id-1");
    });

    scenario("a topic exchange feeds a server-named queue", async ({ channel, queue: exchange }) => {
      await channel.assertExchange(exchange, "topic", { durable: false });
      const { queue } = await channel.assertQueue("", { exclusive: true });
      await channel.bindQueue(queue, exchange, "*.error.#");
      const take = await consume(channel, queue);
      const keys = ["db.error", "db.info", "error", "web.error.disk.full"];
      for (const key of keys) channel.publish(exchange, key, Buffer.from(key));

      assert.deepEqual(texts(await take(2)), ["db.error", "web.error.disk.full"]);
    });

    scenario("a request is answered through direct reply-to", async ({ connection, channel, queue }) => {
      const server = await connection.createChannel();
      const requests = await consume(server, queue);
      const replies = await consume(channel, "amq.rabbitmq.reply-to");
      channel.sendToQueue(queue, Buffer.from("ping"), { replyTo: "amq.rabbitmq.reply-to", correlationId: "7" });
      const [{ properties }] = await requests(1);
      server.sendToQueue(properties.replyTo, Buffer.from("pong"), { correlationId: properties.correlationId });

      const [reply] = await replies(1);
      assert.deepEqual([reply.content.toString(), reply.properties.correlationId], ["pong", "7"]);
    });

    scenario("a message comes back when requeued, then dies when rejected", async ({ channel, queue: dead }) => {
      const options = { exclusive: true, deadLetterExchange: "", deadLetterRoutingKey: dead };
      const { queue } = await channel.assertQueue("", options);
      const take = await consume(channel, queue, { noAck: false });
      channel.sendToQueue(queue, Buffer.from("poison"));
      channel.nack((await take(1))[0]);
      const [again] = await take(1);
      assert.equal(again.fields.redelivered, true);
      channel.reject(again, false);

      const [letter] = await (await consume(channel, dead))(1);
      const [death] = letter.properties.headers["x-death"];
      assert.deepEqual([death.queue, death.reason, death.count], [queue, "rejected", 1]);
    });

    scenario("an unroutable mandatory message is returned", async ({ channel, queue }) => {
      channel.publish("amq.direct", queue, Buffer.from("lost"), { mandatory: true });

      const [returned] = await once(channel, "return");
      assert.deepEqual([returned.fields.replyCode, returned.content.toString()], [312, "lost"]);
    });

    scenario("a consumer is given null when its queue is deleted", async ({ channel, queue }) => {
      const take = await consume(channel, queue);
      await channel.deleteQueue(queue);

      assert.deepEqual(await take(1), [null]);
    });

    scenario("a missing queue closes only its channel", async ({ connection, channel, queue }) => {
      const probe = await connection.createChannel();
      const failure = once(probe, "error");
      await assert.rejects(probe.checkQueue(`${queue}.missing`), /404/);

      assert.equal((await failure)[0].code, 404);
      assert.equal((await channel.checkQueue(queue)).queue, queue);
    });

    test("a wrong password is refused with its reason", { timeout: 30_000 }, async () => {
      const wrong = new URL(url);
      wrong.password = "wrong";
      await assert.rejects(amqp.connect(wrong.href), /403 \(ACCESS-REFUSED\)/);
    });
  });
}
