"""What the benchmarks share: their options, the build, readings from Linux's /proc, and tables."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from brokers import ROOT, Broker, BrokerError, JunctionMQ, binary

MIB = 1024 * 1024

Figures = dict[str, float]
"""Readings by their headings. A table compares the entrants by the first."""
Entrants = Mapping[str, Callable[[], Figures]]


def options(description: str | None, rows: Collection[str] = ()) -> argparse.Namespace:
    """Reads the options that every benchmark has, and which of its `rows` to run."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=1, help="repeat, and report the medians")
    parser.add_argument("--scale", type=float, default=1, help="multiply all counts and times")
    parser.add_argument("--alone", action="store_true", help="measure only JunctionMQ")
    if rows:
        parser.add_argument("rows", nargs="*", default=list(rows), metavar="ROW", help="only these")
    chosen = parser.parse_args()
    if rows and (unknown := set(chosen.rows) - set(rows)):
        parser.error(f"no row is called {unknown.pop()}; the rows are {', '.join(rows)}")
    return chosen


def junctionmq(label: str, wrapper: Sequence[str] = ()) -> JunctionMQ:
    """The optimized build."""
    return JunctionMQ(label, wrapper, profile="release")


def example(name: str) -> Path:
    """One of the workspace's examples, which cargo puts beside the broker."""
    return binary("release").parent / "examples" / name


def run(benchmark: Callable[[], None]) -> None:
    """Builds the broker and runs the benchmark. A failure ends the program with its cause."""
    # One build for all, since the features of their dependencies would differ between two.
    targets = ["--workspace", "--bin=junctionmq", "--example=rate", "--example=relay"]
    try:
        if "BROKER_BINARY" not in os.environ:
            build = ["cargo", "build", "--release", "--locked", *targets]
            subprocess.run(build, cwd=ROOT, check=True)
        benchmark()
    except (BrokerError, subprocess.CalledProcessError, OSError) as error:
        sys.exit(str(error))


def bench(broker: Broker, **flags: object) -> Any:
    """Runs `junctionmq bench` with these flags, and returns its report."""
    command = [str(binary("release")), "bench", "--json", "--timeout=5m"]
    for name, value in (flags | {"url": broker.addresses()["AMQP_URL"]}).items():
        command.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return json.loads(subprocess.check_output(command))


def duration(seconds: float) -> str:
    """A time as a flag takes it."""
    return f"{round(seconds * 1000)}ms"


def medians(title: str, entrants: Entrants, rounds: int) -> dict[str, Figures]:
    """Measures the entrants in turns, so that a slow spell does not fall on one alone."""
    readings: dict[str, list[Figures]] = {name: [] for name in entrants}
    for _ in range(rounds):
        for name, measure in entrants.items():
            readings[name].append(figures := measure())
            told = ", ".join(f"{rounded(value)} {heading}" for heading, value in figures.items())
            print(f"{title}, {name}: {told}", file=sys.stderr)
    return {
        name: {heading: statistics.median(run[heading] for run in runs) for heading in runs[0]}
        for name, runs in readings.items()
    }


def compare(title: str, entrants: Entrants, rounds: int, ratios: bool = True) -> None:
    """Measures the entrants and prints a Markdown table. A ratio is the first's over this one's."""
    results = medians(title, entrants, rounds)
    first = next(iter(results.values()))
    print("\n" + table_head([title], [*first, *["Ratio"] * ratios]))
    for name, figures in results.items():
        cells = [name, *map(rounded, figures.values())]
        print(table_line([*cells, ratio(first, figures)] if ratios else cells), flush=True)


def ratio(first: Figures, other: Figures) -> str:
    heading = next(iter(first))
    return f"{first[heading] / other[heading]:.2f}"


def rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def table_head(labels: Sequence[str], headings: Sequence[str]) -> str:
    rules = ["---"] * len(labels) + ["---:"] * len(headings)
    return table_line([*labels, *headings]) + "\n" + table_line(rules)


def table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def cpu_seconds(broker: Broker) -> float:
    """User and system time of all the broker's threads so far, on all its nodes."""
    lines = (Path(f"/proc/{pid}/stat").read_text() for pid in broker.processes())
    ticks = (int(field) for line in lines for field in line.rpartition(")")[2].split()[11:13])
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def resident_mib(broker: Broker, peak: bool = False) -> float:
    """The memory that the broker's nodes have resident, or the most since each last started."""
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in broker.processes())
    sizes = re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+) kB", statuses)
    return sum(map(int, sizes)) / 1024


def disk_mib(broker: Broker) -> float:
    """The disk that the broker's data folder occupies, with space that it has preallocated."""
    blocks = 0
    for path in broker.data.rglob("*"):
        with suppress(FileNotFoundError):  # the broker may be deleting it
            blocks += path.lstat().st_blocks
    return blocks * 512 / MIB
