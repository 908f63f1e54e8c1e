// Sends a message and receives it, with RabbitMQ's client amqplib.
import amqp from "amqplib";

/** @type {string} */
const url = process.env.AMQP_URL ?? "amqp://guest:guest@127.0.0.1:5672/%2F";

const connection = await amqp.connect(url);
const channel = await connection.createConfirmChannel();
await channel.assertQueue("hello-javascript", { durable: true });

// The confirm comes once the message is on disk.
const options = { contentType: "text/plain", persistent: true };
channel.sendToQueue("hello-javascript", Buffer.from("Hello from JavaScript"), options);
await channel.waitForConfirms();

/** @type {import("amqplib").ConsumeMessage} */
const message = await new Promise((resolve) => channel.consume("hello-javascript", resolve));
console.log(message.content.toString());
channel.ack(message);

await channel.close();
await connection.close();
