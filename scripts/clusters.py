"""Runs three nodes of JunctionMQ or RabbitMQ as one broker, for tests and benchmarks."""

import secrets
import shutil
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from brokers import HOST, POLL_S, START_TIMEOUT_S, Broker, BrokerError, JunctionMQ, RabbitMQ

T = TypeVar("T")


class Node(JunctionMQ):
    """A node of a cluster. Its start waits only for its ports, since it may need the others."""

    def __init__(self, label: str, number: int, secret: str, profile: str = "debug") -> None:
        super().__init__(f"{label}-{number}", profile=profile)
        self.number = number
        self.entry = f"{number}={HOST}:{self.spare_port}"
        self.environment = {"JUNCTIONMQ_CLUSTER_SECRET": secret}

    def command(self) -> list[str]:
        return [*super().command(), "--node", str(self.number)]

    def serves(self) -> bool:
        return self.role() is not None


class Cluster(Broker):
    """Three nodes. Clients are sent to a follower, and a restart is that of the leader."""

    name = "cluster"

    def __init__(self, label: str, wrapper: Sequence[str] = (), profile: str = "debug") -> None:
        super().__init__(label, wrapper)
        self.secret = secrets.token_hex()
        self.nodes = [Node(label, number, self.secret, profile) for number in (1, 2, 3)]
        for node in self.nodes:
            node.flags = ["--cluster", ",".join(other.entry for other in self.nodes)]
            node.log = self.log
        self.data = self.nodes[0].data

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        for node in self.nodes:
            shutil.rmtree(node.folder)

    def command(self) -> list[str]:
        raise BrokerError("each node has its own command")

    def addresses(self) -> dict[str, str]:
        """Those of a follower, and under a plural name those of all nodes, between commas."""
        each = [node.addresses() for node in self.nodes]
        lists = {f"{name}S": ",".join(one[name] for one in each) for name in each[0]}
        return self.follower().addresses() | lists

    def serves(self) -> bool:
        roles = [node.role() for node in self.nodes]
        return roles.count("leader") == 1 and roles.count("follower") == len(roles) - 1

    def processes(self) -> list[int]:
        return [node.process.pid for node in self.nodes]

    def wait_for(self, what: str, look: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not (found := look()):
            if time.monotonic() > deadline:
                raise self.error(f"had no {what} within {START_TIMEOUT_S} s")
            time.sleep(POLL_S)
        return found

    def _in_role(self, role: str, nodes: Sequence[Node]) -> Node:
        return self.wait_for(role, lambda: next((it for it in nodes if it.role() == role), None))

    def leader(self, besides: Node | None = None) -> Node:
        return self._in_role("leader", [node for node in self.nodes if node is not besides])

    def follower(self) -> Node:
        return self._in_role("follower", self.nodes)

    def settle(self) -> None:
        """Returns once every node serves."""

        def look() -> bool:
            for node in self.nodes:
                node.check_running()
            return self.serves()

        self.wait_for("leader that all nodes follow", look)

    def start(self) -> None:
        for node in self.nodes:
            node.start()
        self.settle()

    def kill(self) -> None:
        for node in self.nodes:
            node.kill()

    def restart(self) -> None:
        """Crashes the leader, and starts it again once another has taken over."""
        crashed = self.leader()
        crashed.kill()
        self.leader(besides=crashed)
        crashed.start()
        self.settle()

    def finish(self) -> None:
        for node in self.nodes:
            node.finish()


class RabbitMQCluster(RabbitMQ):
    """Clients are sent to its first node, which leads the queues that they declare."""

    def __init__(self, label: str, wrapper: Sequence[str] = ()) -> None:
        super().__init__(f"{label}-1", wrapper)
        self.others = [RabbitMQ(f"{label}-{number}", wrapper) for number in (2, 3)]
        for node in (self, *self.others):
            node.environment = {"FIRST_PORT": str(self.port)}

    def __exit__(self, *_: object) -> None:
        for node in self.others:
            node.__exit__()
        super().__exit__()

    def processes(self) -> list[int]:
        return [node.process.pid for node in (self, *self.others)]

    def start(self) -> None:
        super().start()
        for node in self.others:
            node.start()

    def finish(self) -> None:
        for node in self.others:
            node.finish()
        super().finish()
