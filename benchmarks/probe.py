"""A bystander: a process that sends a message through its own queue every 2 ms, and times it."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection as Pipe

import bare_amqp
from brokers import Broker

INTERVAL_S = 0.002


@contextmanager
def probing(broker: Broker) -> Iterator[list[float]]:
    """After the block, the list has the milliseconds from each publish to its delivery."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_probe, args=(broker, theirs))
    process.start()
    theirs.close()
    latencies: list[float] = []
    try:
        ours.recv()
        yield latencies
        ours.send("stop")
        latencies += ours.recv()
    finally:
        process.kill()
        process.join()


def _probe(broker: Broker, pipe: Pipe) -> None:
    message, latencies = bare_amqp.publish("", "probe", bytes(1024)), []
    with bare_amqp.Connection(broker) as connection:
        connection.send([bare_amqp.declare_queue("probe"), bare_amqp.consume("probe")])
        pipe.send("ready")
        while not pipe.poll():
            began = time.monotonic()
            connection.round_trip(message)
            waited = time.monotonic() - began
            # The messages that were due meanwhile would have waited too.
            missed = range(1, int(waited / INTERVAL_S))
            latencies += [(waited - turn * INTERVAL_S) * 1000 for turn in (0, *missed)]
            time.sleep(INTERVAL_S - waited % INTERVAL_S)
    pipe.send(latencies)
