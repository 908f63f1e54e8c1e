"""The clients that load a running broker. Each gives the same figures, and finishes the broker."""

import csv
import re
import subprocess
import time
from collections.abc import Iterable, Sequence

from brokers import Broker, java_classpath, java_command
from measuring import Figures, bench, cpu_seconds, duration, resident_mib

HEADINGS = ["Messages/s", "p50 ms", "p99 ms", "CPU µs", "Peak MiB"]

Mark = tuple[float, float, float]
"""How many messages were received so far, the time, and the broker's CPU seconds."""


def amqp(broker: Broker, scale: float, **flags: object) -> Figures:
    """`junctionmq bench`, for 10 s after 3 s of warming up."""
    bench(broker, queue="warm-up", duration=duration(3 * scale), **flags)
    before = cpu_seconds(broker)
    report = bench(broker, duration=duration(10 * scale), **flags)
    consumed, latency = report["consumed"], report["published"]["latency_ms"]
    after = (consumed["messages"], consumed["seconds"], cpu_seconds(broker))
    return _figures(broker, (0, 0, before), after, [latency["p50"], latency["p99"]])


def perf_test(broker: Broker, scale: float) -> Figures:
    """One pipelined pair of RabbitMQ's PerfTest, for 15 s after 15 s of warming up."""
    seconds = max(2, round(15 * scale))
    command = [
        *("java", "-cp", java_classpath("benchmarks/perf-test"), "com.rabbitmq.perf.PerfTest"),
        *("--uri", broker.addresses()["AMQP_URL"], "--queue=load", "--auto-delete=false"),
        *("--size=1024", "--flag=persistent", "--confirm=1000", "--qos=1000"),
        *("--multi-ack-every=100", f"--time={2 * seconds + 1}"),
    ]
    pattern = r"time ([\d.]+) s.* received: (\d+) msg/s.*confirm latency: ([\d/]+) µs"
    marks, latencies, received, previous = [], [], 0.0, 0.0
    for line in _lines(command):
        if found := re.search(pattern, line):
            received += int(found[2]) * (float(found[1]) - previous)
            previous = float(found[1])
            marks.append((received, previous, cpu_seconds(broker)))
            latencies.append([int(micros) / 1000 for micros in found[3].split("/")])
    _, p50, _, _, p99, *_ = latencies[-1]
    return _figures(broker, marks[seconds - 1], marks[-1], [p50, p99])


def jms(broker: Broker, scale: float, warm_up_s: float = 20) -> Figures:
    """16 pairs of ActiveMQ's client, for 30 s."""
    java = ["java", "-cp", java_classpath("benchmarks/jms-load"), "JmsLoad"]
    url = broker.addresses()["OPENWIRE_URL"]
    return _two_periods(broker, [*java, url, 16, warm_up_s * scale, 30 * scale])


def rocketmq(broker: Broker, scale: float) -> Figures:
    """16 producers and a push consumer of RocketMQ's client, for 30 s after 30 s of warming up."""
    load = ["-cp", java_classpath("benchmarks/rocketmq-load"), "RocketMqLoad"]
    return _two_periods(broker, [*java_command(broker), *load, 16, 30 * scale, 30 * scale])


def _two_periods(broker: Broker, command: Sequence[object]) -> Figures:
    """Runs a load that prints its count and latencies after warming up, and at its end."""
    marks = []
    for count, *nanoseconds in csv.reader(_lines(command), delimiter=" "):
        marks.append((float(count), time.monotonic(), cpu_seconds(broker)))
        latencies = [int(value) / 1e6 for value in nanoseconds]
    return _figures(broker, marks[0], marks[1], latencies)


def _lines(command: Sequence[object]) -> Iterable[str]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as load:
        yield from load.stdout or ()
    if load.returncode != 0:
        raise subprocess.CalledProcessError(load.returncode, "the load generator")


def _figures(broker: Broker, start: Mark, end: Mark, latencies_ms: Sequence[float]) -> Figures:
    messages, seconds, cpu = (after - before for before, after in zip(start, end, strict=True))
    memory = resident_mib(broker, peak=True)
    broker.finish()
    readings = [messages / seconds, *latencies_ms, cpu * 1e6 / messages, memory]
    return dict(zip(HEADINGS, readings, strict=True))
