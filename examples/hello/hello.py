"""Sends a message and receives it, with RabbitMQ's client pika, 1.5 or later."""

import os
from queue import SimpleQueue

import pika

url = os.environ.get("AMQP_URL", "amqp://guest:guest@127.0.0.1:5672/%2F")

# pika calls back on a thread of its own.
confirms: SimpleQueue[bool] = SimpleQueue()
deliveries: SimpleQueue[tuple[int, bytes]] = SimpleQueue()

with pika.Connection(pika.URLParameters(url)) as connection:
    channel = connection.channel()
    channel.queue_declare("hello-python", durable=True)

    # The confirm comes once the message is on disk.
    channel.confirm_delivery(lambda it: confirms.put(isinstance(it.method, pika.spec.Basic.Ack)))
    persistent = pika.BasicProperties(content_type="text/plain", delivery_mode=2)
    channel.basic_publish("", "hello-python", b"Hello from Python", persistent)
    if not confirms.get():
        raise SystemExit("the broker refused the message")

    channel.basic_consume(
        "hello-python",
        lambda _channel, method, _properties, body: deliveries.put((method.delivery_tag, body)),
    )
    tag, body = deliveries.get()
    print(body.decode())
    channel.basic_ack(tag)
