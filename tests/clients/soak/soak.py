"""Runs all protocols at once through faults, and accounts for every numbered message.

The first half of the time has kills, a disk that fills and is freed, and descriptors that run out.
The second half has no kills, since a new process would hide a leak. Its later half must need no
more memory, descriptors or disk than its earlier half. The broker has a small file system and a
loopback network of its own, for which this needs Linux with `unshare` and `ip`.
"""

import argparse
import errno
import math
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import cycle, pairwise
from pathlib import Path
from urllib.parse import urlsplit

from brokers import BrokerError, JunctionMQ, java_classpath
from load import Load

MIB = 1 << 20
DISK_MIB = 768
# What these bound would otherwise grow for days.
SETTINGS = ["--topic-retention-size", "48MiB", "--message-history-size", "4MiB"]
# Long enough for the log to need a new segment, and for a backlog to leave memory.
FAULT_S = 25
RECOVERY_S = 180
# How much a peak may exceed the earlier one: a tenth, and this. The disk moves by whole segments.
SLACK = {"memory, MiB": 4, "descriptors": 4, "disk, MiB": 32}


class SoakError(Exception):
    """The broker did not do as it should."""


class Soak:
    def __init__(self, broker, load):
        self.broker, self.load = broker, load
        self.faults = Counter()
        self.samples = []
        self._filler = broker.data.with_name("filler")
        self._started = time.monotonic()

    def run(self, seconds):
        """Returns when each of the two quarters without kills began."""
        threading.Thread(target=self._keep_sampling, daemon=True).start()
        self.recover()
        steady = [self.run_out_of_descriptors, self.fill_the_disk]
        kills = [self.kill, self.kill_on_a_full_disk, self.kill_with_a_backlog]
        self._repeat([*steady, *kills], seconds / 2)
        return [self._repeat(steady, seconds * share) for share in (0.75, 1)]

    def _repeat(self, faults, end_s):
        """Takes the faults in turn until the run is that old, and each at least once."""
        began = time.monotonic()
        for count, fault in enumerate(cycle(faults)):
            if count >= len(faults) and time.monotonic() > self._started + end_s:
                return began
            name = fault.__name__.replace("_", " ")
            print(f"{time.monotonic() - self._started:5.0f} s: {name}; {self.readings()}")
            fault()
            self.faults[name] += 1
            self.recover()

    def recover(self):
        """Waits until every flow has had 100 more messages confirmed, and has caught up."""
        goals = {flow: len(ledger.confirmed) + 100 for flow, ledger in self.load.ledgers.items()}
        self.hold(10)
        for flow, goal in goals.items():
            ledger = self.load.ledgers[flow]
            self.wait(f"{flow} goes on", lambda of=ledger, goal=goal: len(of.confirmed) >= goal)
            latest = max(ledger.confirmed.copy())
            self.wait(f"{flow} catches up", lambda of=ledger, latest=latest: latest in of.arrived)

    def kill(self):
        self.broker.restart()

    def kill_with_a_backlog(self):
        self.load.pause_receivers()
        self.hold(FAULT_S)
        self.broker.restart()
        self.load.resume_receivers()

    def fill_the_disk(self):
        self._take_all_room()
        self.hold(5)
        # The broker has given up its reserve by now, and loses that room too.
        self._take_all_room()
        self._expect_no_confirms()
        self._filler.unlink()

    def kill_on_a_full_disk(self):
        self._take_all_room()
        self.hold(5)
        self.broker.restart()
        self._expect_no_confirms()
        self._filler.unlink()

    def run_out_of_descriptors(self):
        """Connections take the last descriptors, and then receivers want what has left memory."""
        self.load.pause_receivers()
        self.hold(FAULT_S / 2)
        pid, url = self.broker.process.pid, urlsplit(self.broker.addresses()["AMQP_URL"])
        logged = self.broker.log.stat().st_size
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (self._descriptors() + 4, limits[1]))
        with ExitStack() as flood:
            for _ in range(100):
                flood.enter_context(socket.create_connection((url.hostname, url.port)))
            self.hold(2)
            self.load.resume_receivers()
            self.hold(FAULT_S)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        if b"Too many open files" not in self.broker.log.read_bytes()[logged:]:
            raise SoakError("the broker did not say that it was out of descriptors")

    def _take_all_room(self):
        with self._filler.open("ab") as filler:
            step = 64 * MIB
            while step >= 4096:
                try:
                    os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, step)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    step //= 2

    def _expect_no_confirms(self):
        self.hold(5)
        before = self.confirmed()
        self.hold(10)
        if self.confirmed() > before:
            raise SoakError(f"{self.confirmed() - before} were confirmed on a full disk")

    def confirmed(self):
        return sum(len(ledger.confirmed) for ledger in self.load.ledgers.values())

    def hold(self, seconds):
        time.sleep(seconds)
        self.broker.check_running()

    def wait(self, what, condition):
        deadline = time.monotonic() + RECOVERY_S
        while not condition():
            if time.monotonic() > deadline:
                raise SoakError(f"waited {RECOVERY_S} s in vain until {what}")
            self.hold(0.5)

    def readings(self):
        status = Path(f"/proc/{self.broker.process.pid}/status").read_text()
        blocks = 0
        for path in self.broker.data.iterdir():
            with suppress(FileNotFoundError):
                blocks += path.stat().st_blocks
        return {
            "memory, MiB": int(re.findall(r"VmRSS:\s*(\d+) kB", status)[0]) // 1024,
            "descriptors": self._descriptors(),
            "disk, MiB": blocks * 512 // MIB,
        }

    def _descriptors(self):
        return len(os.listdir(f"/proc/{self.broker.process.pid}/fd"))

    def _keep_sampling(self):
        while True:
            # The process may have just been killed.
            with suppress(OSError, IndexError):
                self.samples.append((time.monotonic(), self.readings()))
            time.sleep(1)


def report_messages(ledgers):
    """Prints a table, and returns what is wrong."""
    wrong = []
    print("\n| flow | sent | confirmed | arrived | duplicates | faults |\n|" + " --- |" * 6)
    for flow, ledger in ledgers.items():
        faults = {what: numbers for what, numbers in ledger.faults().items() if numbers}
        counts = [ledger.sent, len(ledger.confirmed), len(ledger.arrived), ledger.duplicates]
        print(f"| {flow} |", *(f"{n:,} |" for n in [*counts, sum(map(len, faults.values()))]))
        wrong += [f"{flow}: {len(of)} {what}, first {of[:10]}" for what, of in faults.items()]
    return wrong


def held_peak(values):
    """The most that lasted for five samples. The end of a flood is accepted for just a moment."""
    return max(min(values[start : start + 5]) for start in range(len(values) - 4))


def report_levels(samples, third, fourth):
    """The same for the peaks of the last two quarters, which began at those times."""
    wrong = []
    print("\n| peak | first half | third quarter | last quarter |\n|" + " --- |" * 4)
    for what, slack in SLACK.items():
        first, earlier, later = (
            held_peak([readings[what] for at, readings in samples if start <= at < end])
            for start, end in pairwise([0, third, fourth, math.inf])
        )
        print(f"| {what} | {first} | {earlier} | {later} |")
        if later > earlier * 1.1 + slack:
            wrong.append(f"no level was reached in {what}: {earlier}, then {later}")
    return wrong


def soak(minutes, classpath):
    broker = JunctionMQ("soak", profile="release")
    disk = broker.folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m", "soak", disk], check=True)
    broker.data, broker.flags = disk / "data", SETTINGS
    with broker, ExitStack() as stack:
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        load = stack.enter_context(Load(broker, classpath))
        print(f"The logs are {broker.log} and {load.log}")
        run = Soak(broker, load)
        try:
            quarters = run.run(minutes * 60)
            wrong = report_levels(run.samples.copy(), *quarters)
            load.stop_senders()
            run.hold(2)
            run.wait("all arrive", lambda: not any(of.missing() for of in load.ledgers.values()))
            broker.finish()
            subprocess.run([broker.binary, "check", "--data", broker.data], check=True)
        except (SoakError, BrokerError, subprocess.CalledProcessError) as error:
            wrong = [str(error)]
        print("\nFaults:", ", ".join(f"{name} ({n})" for name, n in run.faults.items()))
        return wrong + report_messages(load.ledgers)


def main():
    parser = argparse.ArgumentParser("scripts/test soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="0 tries each fault briefly")
    minutes = parser.parse_args().minutes
    if "SOAK_CLASSPATH" not in os.environ:
        # Nothing can be downloaded after this.
        environment = os.environ | {"SOAK_CLASSPATH": java_classpath("tests/clients/soak")}
        shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", *sys.orig_argv]
        os.execvpe("unshare", ["unshare", "-rmn", *shell], environment)
    # Unwind as on Ctrl-C, so that the broker never outlives this process.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    wrong = soak(minutes, os.environ["SOAK_CLASSPATH"])
    sys.exit("\n".join(wrong) or None)


if __name__ == "__main__":
    main()
