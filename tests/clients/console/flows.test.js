// The console's main flows, in each language. Chinese is walked in the dark theme.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import amqp from "amqplib";
import { api, catalogue, LANGUAGES, visit } from "./browser.js";

const MARKUP = '<img src=x onerror="alert(1)">';

test("both languages have the same words and placeholders", () => {
  const shape = (language) =>
    Object.entries(catalogue(language)).map(([key, text]) => [key, new Set(text.match(/\{\w+\}/g))]);
  assert.deepEqual(shape("zh-CN"), shape("en"));
});

/** Runs a RocketMQ consumer until the test ends or `stop` is called. */
function consumer(context, verdict, topic, group) {
  const child = spawn(process.env.ROCKETMQ_SHOP, [verdict, topic, group], { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const stop = () => (child.stdin.end(), ended);
  context.after(stop);
  return { first: once(child.stdout, "data").then((line) => String(line).trim()), stop };
}

for (const language of LANGUAGES) {
  const named = (name) => `${name}-${language.slice(0, 2)}`;
  const walk = (title, steps) =>
    test(`${language}: ${title}`, { timeout: 180_000 }, async (context) => {
      const ui = await visit(context, language, language === "en" ? "light" : "dark");
      await ui.logIn();
      await steps(ui, context);
    });

  walk("a RocketMQ message is found by key, seen dead-lettered, redriven and consumed", async (ui, context) => {
    const [topic, group, key] = ["order_paid", "billing", "ORDER-10248"].map(named);
    execFileSync(process.env.ROCKETMQ_SHOP, ["send", topic, key, '{"order":10248,"city":"杭州"}']);
    const failing = consumer(context, "refuse", topic, group);
    assert.equal(await failing.first, key);

    await ui.sees(ui.words["overview.listeners"]);
    await ui.page.keyboard.press("/");
    await ui.page.keyboard.type(`${key}\n`);
    await ui.sees(ui.words["state.dead_lettered"]);
    await failing.stop();
    await ui.go("dead-letters");
    await ui.sees(`%DLQ%${group}`);
    await ui.review("dead-letters");
    await ui.page.goBack();
    await ui.press("bulk.redrive");
    await ui.submit();
    assert.equal(await consumer(context, "accept", topic, group).first, key);
    await ui.sees(ui.words["state.consumed"]);
    await ui.review("find");

    await ui.follow(group);
    await ui.sees(ui.words["mode.clustering"]);
    await ui.review("group");
    await ui.press("group.reset");
    await ui.dialog.getByLabel(ui.words["group.reset.to"]).selectOption("earliest");
    await ui.submit();
    await ui.submit();
    assert.equal((await api("GET", "audit?action=group.reset")).items[0].detail.replayed, 1);
    await ui.follow(topic);
    await ui.sees(ui.words["topic.readers"]);
    await ui.review("topic");
  });

  walk("a queue is created, bound, sent to, browsed, moved from, paused, purged and deleted", async (ui) => {
    const [queue, other, exchange] = [named("orders.picking"), named(MARKUP), named("shop.events")];
    await ui.go("queues");
    for (const name of [other, queue]) {
      await ui.press("queues.add");
      await ui.submit({ "common.name": name });
    }
    await ui.go("exchanges");
    await ui.press("exchanges.add");
    await ui.submit({ "common.name": exchange });
    await ui.follow(exchange);
    await ui.press("binding.add");
    await ui.submit({ "binding.to": queue, "binding.key": "paid" });
    for (const body of [MARKUP, '{"order":1}', "third"]) {
      await ui.press("publish.open");
      await ui.submit({ "binding.key": "paid", "message.body": body, "message.id": body });
    }
    await ui.review("exchange");

    await ui.follow(queue);
    await ui.sees(ui.words["chart.rates"]);
    await ui.review("queue");
    await ui.follow(ui.words["common.messages"]);
    await ui.page.getByRole("button", { name: '{"order":1}' }).click();
    await ui.sees('{ "order": 1 }', ui.dialog);
    await ui.review("message");
    await ui.press("message.hex", ui.dialog);
    await ui.dialog.getByText("7b 22 6f 72").waitFor();
    await ui.page.keyboard.press("Escape");
    await ui.page.getByRole("row").filter({ hasText: MARKUP }).getByRole("checkbox").check();
    await ui.review("browse");
    await ui.press("bulk.move");
    await ui.submit({ "bulk.target": other });
    const depth = async (name) => (await api("GET", `queues/%2F/${encodeURIComponent(name)}`)).messages;
    assert.deepEqual([await depth(queue), await depth(other)], [2, 1]);

    await ui.press("pause.pause");
    await ui.sees(ui.words["pause.notice"]);
    await ui.press("queue.purge");
    await ui.submit();
    await ui.sees(ui.words["queue.no-messages"]);
    await ui.go("queues");
    await ui.follow(other);
    await ui.press("common.delete");
    await ui.submit();
    await ui.go("audit");
    await ui.sees(ui.words["action.queue.purge"]);
    await ui.sees(other);
  });

  walk("every page shows a busy broker, and a connection is closed", async (ui, context) => {
    const connection = await amqp.connect(process.env.AMQP_URL, {
      clientProperties: { connection_name: named("warehouse") },
    });
    const closed = new Promise((resolve) => connection.on("close", resolve));
    context.after(() => connection.close().catch(() => {}));
    const channel = await connection.createConfirmChannel();
    const { queue } = await channel.assertQueue(named("invoices"), { durable: true });
    await channel.bindQueue(queue, "amq.topic", "invoice.#");
    await channel.prefetch(5);
    await channel.consume(queue, () => {});
    for (let count = 0; count < 200; count++) channel.publish("amq.topic", "invoice.new", Buffer.alloc(900, "x"));
    channel.sendToQueue(queue, Buffer.from("reminder"), {
      messageId: named("later"),
      headers: { "x-deliver-after": 3_600_000 },
    });
    await channel.waitForConfirms();

    await ui.go("policies");
    await ui.press("policies.add");
    await ui.submit({
      "common.name": named("cap"),
      "policies.pattern": `^${queue}$`,
      "policies.definition": "max-length = 1000",
    });
    const sections = Object.keys(ui.words).flatMap((key) => /^nav\.(.*)/.exec(key)?.[1] ?? []);
    for (const section of sections.filter((name) => !["find", "dead-letters"].includes(name))) {
      await ui.go(section);
      await ui.page.getByRole("heading", { level: 1, name: ui.words[`nav.${section}`] }).waitFor();
      await ui.review(section);
    }

    await ui.go("held");
    await ui.press("bulk.release");
    await ui.submit();
    await ui.sees(ui.words["held.delayed.empty"]);
    await ui.go("connections");
    await ui.follow(ui.words["common.producers"]);
    await ui.sees("amq.topic");
    await ui.follow(ui.words["common.consumers"]);
    await ui.page.getByRole("row").filter({ hasText: queue }).getByRole("link").first().click();
    await ui.sees(named("warehouse"));
    await ui.review("connection");
    await ui.page.setViewportSize({ width: 390, height: 800 });
    await ui.review("narrow");
    await ui.press("connection.close");
    await ui.submit();
    assert.equal((await closed).code, 320);
  });

  walk("a new user gets a key, logs in, and sees only its own vhost", async (ui) => {
    const [user, vhost] = ["ops", "shop"].map(named);
    await ui.go("vhosts");
    await ui.press("vhosts.add");
    await ui.submit({ "common.name": vhost });
    await ui.sees(vhost);
    await ui.go("users");
    await ui.press("users.add");
    await ui.dialog.getByLabel(ui.words["user.vhost"]).selectOption(vhost);
    await ui.dialog.locator("[name=management]").check();
    await ui.review("new-user");
    await ui.submit({ "common.name": user, "common.password": "密-word" });
    await ui.follow(user);
    await ui.press("key.add");
    await ui.submit({ "key.name": named("AK"), "key.secret": "hush" });
    await ui.sees(named("AK"));
    await ui.review("user");

    await ui.go("queues");
    await ui.press("shell.logout", ui.page);
    await ui.logIn(user, "wrong");
    await ui.page.getByRole("alert").waitFor();
    await ui.review("login");
    await ui.logIn(user, "密-word");
    await ui.sees(ui.words["queues.empty"]);
    assert.equal(await ui.page.getByRole("link", { name: ui.words["nav.users"], exact: true }).count(), 0);
    await ui.review("empty");
  });
}
