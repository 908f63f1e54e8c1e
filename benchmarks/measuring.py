"""What the benchmarks share: their options, readings from Linux's /proc, and the report."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from brokers import ROOT, Broker, BrokerError, JunctionMQ

MIB = 1024 * 1024

Figures = dict[str, float]
"""Readings by their headings. A report compares the brokers by the first."""


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser for the options that every benchmark has."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--rounds", type=int, default=1, help="repeat, and report the medians")
    options.add_argument("--scale", type=float, default=1, help="multiply all counts and times")
    options.add_argument("--alone", action="store_true", help="measure only JunctionMQ")
    return options


def junctionmq(label: str, wrapper: Sequence[str] = ()) -> Broker:
    """The optimized build."""
    return JunctionMQ(label, wrapper, profile="release")


def run(benchmark: Callable[[], None]) -> None:
    """Builds the broker and runs the benchmark. A failure ends the program with its cause."""
    try:
        if "BROKER_BINARY" not in os.environ:
            subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
        benchmark()
    except (BrokerError, subprocess.CalledProcessError, FileNotFoundError) as error:
        sys.exit(str(error))


def compare(
    title: str, entrants: Mapping[str, Callable[[], Figures]], rounds: int, ratios: bool = True
) -> None:
    """Measures the entrants, JunctionMQ first, and prints a Markdown table.

    They take turns, so that a slow spell of the machine does not fall on one alone.
    """
    readings: dict[str, list[Figures]] = {name: [] for name in entrants}
    for _ in range(rounds):
        for name, measure in entrants.items():
            readings[name].append(measure())
            print(f"{title}, {name}: {_rounded(readings[name][-1])}", file=sys.stderr)
    medians = {
        name: {heading: statistics.median(run[heading] for run in runs) for heading in runs[0]}
        for name, runs in readings.items()
    }
    ours = next(iter(medians.values()))
    first = next(iter(ours))
    headings = [*ours, *[f"JunctionMQ's {first} over this"] * ratios]
    print(f"\n| {title} | {' | '.join(headings)} |")
    print("| --- " + "| ---: " * len(headings) + "|")
    for name, figures in medians.items():
        cells = [*_rounded(figures).values(), *[f"{ours[first] / figures[first]:.2f}"] * ratios]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def rate_and_cpu(broker: Broker, command: Sequence[object]) -> Figures:
    """Runs a load that prints its count of messages as the measurement begins and as it ends."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as load:
        marks = [(int(line), time.monotonic(), cpu_seconds(broker)) for line in load.stdout or ()]
    if load.returncode != 0:
        raise subprocess.CalledProcessError(load.returncode, "the load generator")
    broker.finish()
    messages, seconds, cpu = (after - before for before, after in zip(*marks, strict=True))
    return {"messages/s": messages / seconds, "broker CPU µs/message": cpu * 1e6 / messages}


def cpu_seconds(broker: Broker) -> float:
    """User and system time of all the broker's threads so far, on all its nodes."""
    lines = (Path(f"/proc/{pid}/stat").read_text() for pid in broker.processes())
    ticks = (int(field) for line in lines for field in line.rpartition(")")[2].split()[11:13])
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def peak_resident_mib(broker: Broker) -> float:
    """The most memory that the broker has had resident since it last started."""
    status = Path(f"/proc/{broker.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024


def disk_mib(broker: Broker) -> float:
    """The disk that the broker's data folder occupies, with space that it has preallocated."""
    blocks = 0
    for path in broker.data.rglob("*"):
        with suppress(FileNotFoundError):  # the broker may be deleting it
            blocks += path.lstat().st_blocks
    return blocks * 512 / MIB


def _rounded(figures: Figures) -> dict[str, str]:
    return {name: f"{n:,.0f}" if n >= 100 else f"{n:.3g}" for name, n in figures.items()}
