"""One test's database, its brokers, and the means to watch and disturb them."""

import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pika
import pytest
import requests
from pika.adapters.blocking_connection import BlockingChannel

from brokers import HOST, JunctionMQ, binary
from databases import Database

PERSISTENT = pika.BasicProperties(delivery_mode=2)
TIMEOUT_S = 60
ONE_SERVER = pytest.mark.parametrize("server", ["postgres"], indirect=True)
"""For a test of what does not depend on the kind of database."""


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.05)


def numbers(start: int, end: int) -> list[str]:
    return [str(number) for number in range(start, end)]


def junctionmq(*arguments: object, lines: Iterable[str] = ()) -> subprocess.CompletedProcess[str]:
    command = [str(binary("debug")), *map(str, arguments)]
    text = "".join(f"{line}\n" for line in lines)
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=TIMEOUT_S)


def output(*arguments: object, lines: Iterable[str] = ()) -> str:
    """What a command that must succeed prints."""
    done = junctionmq(*arguments, lines=lines)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Node(JunctionMQ):
    """A broker, and what its clients do."""

    def url(self) -> str:
        return self.addresses()["AMQP_URL"]

    def send(self, queue: str, bodies: Iterable[str], *flags: object) -> None:
        """Returns once all are confirmed."""
        output("send", "--url", self.url(), queue, *flags, lines=bodies)

    def receive(self, queue: str, count: int) -> list[str]:
        return output("receive", "--url", self.url(), queue, "--count", count).splitlines()

    def drain(self, queue: str) -> list[str]:
        """All that a queue holds."""
        count = self.api("GET", f"queues/%2F/{queue}")["messages"]
        return self.receive(queue, count) if count else []

    def channel(self) -> BlockingChannel:
        channel = pika.BlockingConnection(pika.URLParameters(self.url())).channel()
        channel.confirm_delivery()
        return channel

    def api(self, method: str, path: str, body: object = None) -> Any:
        url = f"{self.addresses()['MANAGEMENT_URL']}/api/{path}"
        response = requests.request(method, url, json=body, timeout=TIMEOUT_S)
        assert response.ok, response.text
        return response.json() if response.content else None

    def store(self) -> Any:
        return self.api("GET", "nodes")[0]["store"]

    def await_role(self, role: str) -> None:
        self.wait_until(lambda: self.role() == role, f"become {role}")

    def lose(self) -> None:
        """Kills the broker and deletes its folder."""
        self.kill()
        shutil.rmtree(self.data)

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)


class Rig:
    def __init__(self, server: Database, name: str, folder: Path, stack: ExitStack) -> None:
        self.server, self.name, self.folder, self._stack = server, name, folder, stack
        self.url = server.create(name)
        self.nodes: list[Node] = []

    def node(self, *flags: str, url: str | None = None) -> Node:
        """A broker that has not been started. With an empty URL it has no store."""
        node = Node(f"sql-{self.server.name}-{self.name}-{len(self.nodes)}")
        store = [] if url == "" else ["--store", url or self.url, "--store-lease", "2s"]
        node.flags = [*store, *flags]
        self.nodes.append(node)
        self._stack.callback(shutil.rmtree, node.folder)
        self._stack.callback(node.kill)
        return node

    def master(self, *flags: str, url: str | None = None) -> Node:
        node = self.node(*flags, url=url)
        node.start()
        return node

    def standby(self, *flags: str) -> Node:
        node = self.node(*flags)
        node.launch()
        node.await_role("standby")
        return node

    def refusal(self, *flags: object) -> str:
        """The one line with which a start fails."""
        done = junctionmq("serve", "--data", self.folder / "refused", "--free-ports", *flags)
        assert done.returncode != 0
        return done.stderr

    def rows(self, query: str) -> list[list[str]]:
        return self.server.sql(query, self.name)

    def count(self, table: str) -> int:
        return int(self.rows(f"SELECT COUNT(*) FROM {table}")[0][0])

    def text(self, column: str) -> str:
        """The SQL that shows a column of bytes as text."""
        return f"convert_from({column}, 'UTF8')" if self.server.scheme == "postgres" else column

    def relay(self) -> "Relay":
        relay = Relay(self.server.port)
        self._stack.callback(relay.close)
        return relay


class Relay:
    """Stands between a broker and its database, and can lose what passes."""

    def __init__(self, upstream: int) -> None:
        self._upstream = upstream
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self.is_cut = False
        self.answers_to_lose = 0
        """So many transactions that store a message are committed, and then hung up on."""
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        doomed = threading.Event()

        def forward(server: socket.socket) -> None:
            with suppress(OSError):
                while (request := client.recv(1 << 20)) and not self.is_cut:
                    stores = b"INSERT INTO jmq_messages" in request and b"COMMIT" in request
                    if stores and self.answers_to_lose:
                        self.answers_to_lose -= 1
                        doomed.set()
                    server.sendall(request)
                server.shutdown(socket.SHUT_WR)

        with suppress(OSError), client, socket.create_connection((HOST, self._upstream)) as server:
            threading.Thread(target=forward, args=(server,), daemon=True).start()
            server.settimeout(None)
            while (answer := server.recv(1 << 20)) and not self.is_cut:
                if doomed.is_set():
                    # The server finishes the transaction before it reads the end of its input.
                    server.shutdown(socket.SHUT_WR)
                    while server.recv(1 << 20):
                        pass
                    break
                client.sendall(answer)
            client.shutdown(socket.SHUT_RDWR)
