"""Runs JunctionMQ or one of its peers on free loopback ports, for tests and benchmarks.

Each broker leads a process group of its own, so ending it ends its helpers and nothing else.
"""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
HOST = "127.0.0.1"

AMQP_PORT, HTTP_PORT, METRICS_PORT, STOMP_PORT, OPENWIRE_PORT = 5672, 15672, 15692, 61613, 61616
WEB_PORTS = (HTTP_PORT, METRICS_PORT, 8161)
NAME_SERVER_PORT, GRPC_PORT = 9876, 8081
ROCKETMQ_PORTS = (NAME_SERVER_PORT, GRPC_PORT, 10909, 10911)
CLUSTER_PORT = 7100
# Linux gives outgoing connections the ports 32768 to 60999. These ranges stay clear of them, so a
# port found free stays free across a restart.
OFFSETS = range(100, 65536 - OPENWIRE_PORT)
PEER_PORTS = range(23000, 23995)

START_TIMEOUT_S = 300
STOP_TIMEOUT_S = 60
POLL_S = 0.01

# The ports of this program's brokers, some of which may not have opened them yet.
_picked: set[int] = set()


class BrokerError(Exception):
    """The broker did not start, or did not stop as it should."""


class Broker(ABC):
    """One broker and its data folder. As a context manager it starts, and leaves only its log."""

    name: str
    process: subprocess.Popen[bytes]

    def __init__(self, label: str, wrapper: Sequence[str] = ()) -> None:
        """`label` names the log file. `wrapper` is a command that runs the broker's command."""
        logs = TARGET / "brokers"
        logs.mkdir(parents=True, exist_ok=True)
        # Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
        self.folder = Path(tempfile.mkdtemp(prefix=f"{label}-", dir=logs))
        self.data = self.folder / "data"
        self.log = logs / f"{label}-{self.name}.log"
        self.log.write_bytes(b"")
        self.environment: dict[str, str] = {}
        self._wrapper = wrapper

    @abstractmethod
    def command(self) -> list[str]:
        """The command that runs the broker in the foreground."""

    @abstractmethod
    def addresses(self) -> dict[str, str]:
        """The URL of each protocol that the broker speaks, by the variable that clients read."""

    @abstractmethod
    def serves(self) -> bool:
        """Whether the broker has recovered its data and accepts clients."""

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        """Returns once the broker serves."""
        self.launch()
        self.wait_until(self.serves, "serve")

    def launch(self) -> None:
        """Starts the process, and waits for nothing."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self._wrapper, *self.command()],
                env=os.environ | self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        """Raises if the broker ends first, or takes too long."""
        deadline = time.monotonic() + START_TIMEOUT_S
        while not condition():
            self.check_running()
            if time.monotonic() > deadline:
                raise self.error(f"did not {what} within {START_TIMEOUT_S} s")
            time.sleep(POLL_S)

    def processes(self) -> list[int]:
        """The ids of the processes that do its work."""
        return [self.process.pid]

    def kill(self) -> None:
        """Ends the broker as a crash would, if it was started."""
        if hasattr(self, "process"):
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def restart(self) -> None:
        """Crashes the broker and starts it on the same data and ports."""
        self.check_running()
        self.kill()
        self.start()

    def finish(self) -> None:
        """Raises if the broker did not come through its work unharmed."""
        self.check_running()

    def error(self, what: str) -> BrokerError:
        """An error that ends with the last lines of the broker's log."""
        tail = self.log.read_text(errors="replace").splitlines()[-30:]
        return BrokerError("\n".join([f"{self.name} {what}. The end of {self.log}:", *tail]))

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise self.error(f"exited with status {self.process.returncode}")


class JunctionMQ(Broker):
    """The binary that BROKER_BINARY names, or else the one that cargo built with `profile`."""

    name = "junctionmq"

    def __init__(self, label: str, wrapper: Sequence[str] = (), profile: str = "debug") -> None:
        self.binary = binary(profile)
        self.flags: list[str] = []
        super().__init__(label, wrapper)
        self._offset = free_offset()
        self.spare_port = CLUSTER_PORT + self._offset

    def command(self) -> list[str]:
        place = ["--data", str(self.data), "--port-offset", str(self._offset)]
        return [str(self.binary), "serve", *place, *self.flags]

    def addresses(self) -> dict[str, str]:
        return (
            _rabbitmq(AMQP_PORT + self._offset, HTTP_PORT + self._offset)
            | {"METRICS_URL": f"http://{HOST}:{METRICS_PORT + self._offset}"}
            | _activemq(OPENWIRE_PORT + self._offset, STOMP_PORT + self._offset)
            | _rocketmq(NAME_SERVER_PORT + self._offset, GRPC_PORT + self._offset)
        )

    def serves(self) -> bool:
        return self.role() in ("leader", "follower")

    @contextmanager
    def standing_by(self) -> Iterator[Self]:
        """Like entering the broker, for one whose database has a master."""
        try:
            self.launch()
            self.wait_until(lambda: self.role() == "standby", "stand by")
            yield self
        finally:
            self.__exit__()

    def role(self) -> str | None:
        """What /healthz says, if it answers."""
        try:
            with closing(HTTPConnection(HOST, HTTP_PORT + self._offset, timeout=5)) as http:
                http.request("GET", "/healthz")
                return str(json.load(http.getresponse())["role"])
        except (OSError, HTTPException, ValueError):
            return None

    def finish(self) -> None:
        super().finish()
        self.process.terminate()
        try:
            status = self.process.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise self.error(f"did not stop within {STOP_TIMEOUT_S} s of SIGTERM") from None
        if status != 0:
            raise self.error(f"answered SIGTERM with status {status}")
        # A panic in a connection's task ends only that task, which a client may never notice.
        if b"panicked at" in self.log.read_bytes():
            raise self.error("panicked")


class Forgetful(JunctionMQ):
    """A broker with a SQL store that loses its folder in each crash, so the database must do."""

    def restart(self) -> None:
        self.check_running()
        self.kill()
        shutil.rmtree(self.data)
        self.start()


class Peer(Broker):
    """Another project's broker, run by its script in scripts/peers."""

    def __init__(self, label: str, wrapper: Sequence[str] = ()) -> None:
        super().__init__(label, wrapper)
        self.port = pick_free(PEER_PORTS, lambda port: range(port, port + 5))
        self.arguments: list[str] = []

    def command(self) -> list[str]:
        script = ROOT / "scripts" / "peers" / self.name
        return [str(script), str(self.data), str(self.port), *self.arguments]

    def serves(self) -> bool:
        # Both peers open their listeners only after recovery.
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class RabbitMQ(Peer):
    name = "rabbitmq"

    def addresses(self) -> dict[str, str]:
        return _rabbitmq(self.port, self.port + 1)


class ActiveMQ(Peer):
    name = "activemq"

    def addresses(self) -> dict[str, str]:
        return _activemq(self.port, self.port + 1)


class RocketMQ(Peer):
    """With a `flush` type it is set up for benchmarks, and otherwise for tests."""

    name = "rocketmq"

    def __init__(self, label: str, flush: str = "") -> None:
        super().__init__(label)
        self._flush = flush

    @classmethod
    def confine_this_program(cls) -> None:
        """Installs RocketMQ, and starts this program again in a network that has only loopback.

        RocketMQ listens on every interface. Nothing can be downloaded after this call.
        """
        subprocess.run([ROOT / "scripts" / "peers" / cls.name, "install"], check=True)
        if "ROCKETMQ_CONFINED" not in os.environ:
            shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", *sys.orig_argv]
            os.execvpe(
                "unshare", ["unshare", "-rn", *shell], os.environ | {"ROCKETMQ_CONFINED": "1"}
            )

    def command(self) -> list[str]:
        return [*super().command(), self._flush]

    def addresses(self) -> dict[str, str]:
        return _rocketmq(self.port, self.port + 2)

    def serves(self) -> bool:
        # Its ports open before the name server knows the broker.
        log = self.log.read_text(errors="replace")
        ready = "The broker[" if self._flush else "proxy startup successfully"
        return ready in log.rpartition("The Name Server boot success")[2]


def binary(profile: str) -> Path:
    """The path of the junctionmq program."""
    path = Path(os.environ.get("BROKER_BINARY", TARGET / profile / "junctionmq")).resolve()
    if not path.is_file():
        raise BrokerError(f"{path} is missing: build it with cargo, or set BROKER_BINARY")
    return path


@cache
def java_classpath(module: str) -> str:
    """Compiles the Maven module in that folder of the repository, and returns its class path."""
    built = ROOT / "target" / "clients" / Path(module).name
    maven = ["mvn", "--batch-mode", "--quiet", "--file", str(ROOT / module)]
    goals = ["test-compile", "dependency:build-classpath", f"-Dmdep.outputFile={built}/classpath"]
    subprocess.run([*maven, *goals], stdout=2, check=True)
    return f"{built}/test-classes:{(built / 'classpath').read_text()}"


def java_command(broker: Broker) -> list[str]:
    """A JVM that keeps RocketMQ's clients on loopback, as tests/clients/rocketmq/pom.xml does."""
    hosts = broker.folder / "hosts"
    hosts.write_text(f"{HOST} localhost {socket.gethostname()}\n")
    return [
        "java",
        f"-Drocketmq.namesrv.addr={broker.addresses()['NAMESRV_ADDR']}",
        f"-Drocketmq.namesrv.domain={HOST}:1",
        f"-Djdk.net.hosts.file={hosts}",
        "-Djava.net.preferIPv4Stack=true",
        f"-Duser.home={broker.folder}",
    ]


def _rabbitmq(amqp_port: int, http_port: int) -> dict[str, str]:
    return {
        "AMQP_URL": f"amqp://guest:guest@{HOST}:{amqp_port}/%2F",
        "MANAGEMENT_URL": f"http://guest:guest@{HOST}:{http_port}",
    }


def _activemq(openwire_port: int, stomp_port: int) -> dict[str, str]:
    return {
        "OPENWIRE_URL": f"tcp://{HOST}:{openwire_port}",
        "STOMP_URL": f"stomp://admin:admin@{HOST}:{stomp_port}",
    }


def _rocketmq(name_server_port: int, grpc_port: int) -> dict[str, str]:
    return {"NAMESRV_ADDR": f"{HOST}:{name_server_port}", "GRPC_ENDPOINT": f"{HOST}:{grpc_port}"}


def free_offset(steps: Sequence[int] = (0,)) -> int:
    """A --port-offset that leaves all of JunctionMQ's ports free, with each of `steps` added."""
    ports = (AMQP_PORT, *WEB_PORTS, STOMP_PORT, OPENWIRE_PORT, *ROCKETMQ_PORTS, CLUSTER_PORT)
    offsets = range(OFFSETS.start, OFFSETS.stop - max(steps))
    return pick_free(
        offsets, lambda offset: (port + offset + step for port in ports for step in steps)
    )


def pick_free(candidates: range, ports_of: Callable[[int], Iterable[int]]) -> int:
    """A candidate whose ports are all free, chosen at random so that parallel runs differ."""
    for candidate in random.sample(candidates, len(candidates)):
        ports = set(ports_of(candidate))
        if ports.isdisjoint(_picked) and all(map(_is_free, ports)):
            _picked.update(ports)
            return candidate
    raise BrokerError("found no free ports")


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
