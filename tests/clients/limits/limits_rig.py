"""A broker under a cap on memory, and the clients that press on it."""

import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pika
import requests
from pika import spec

from amqp_wire import Wire
from brokers import JunctionMQ
from openwire import OpenWire
from remoting import Remoting
from stomp_client import Socket

KIB, MIB = 1 << 10, 1 << 20
# Generous, for a debug build on a busy machine. A broker that stalls takes far longer.
DEADLINE_S = 30


def until(condition, what):
    deadline = time.monotonic() + DEADLINE_S
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.02)


def is_closed(connection):
    """Reads what has arrived, and says whether the end has."""
    connection.setblocking(False)
    with suppress(BlockingIOError):
        with suppress(ConnectionError):
            while connection.recv(MIB):
                pass
        return True
    return False


class Rig(JunctionMQ):
    def __init__(self, stack, flags, cap_mib):
        # The test fails far below this, which only keeps a runaway from taking the machine.
        super().__init__("limits", ["prlimit", f"--data={(2 * cap_mib + 3072) * MIB}"])
        self.flags, self._stack = flags, stack

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) // KIB

    def url(self, variable):
        address = self.addresses()[variable]
        return urlsplit(address if "//" in address else f"//{address}")

    def dial(self, variable):
        """A socket that has sent nothing."""
        url = self.url(variable)
        connection = socket.create_connection((url.hostname, url.port), DEADLINE_S)
        return self._stack.enter_context(connection)

    def amqp(self):
        wire = Wire(self.addresses()["AMQP_URL"])
        self._stack.callback(wire.drop)
        wire.socket.settimeout(DEADLINE_S)
        return wire.open()

    def stomp(self, headers=""):
        client = Socket(self.url("STOMP_URL"))
        self._stack.callback(client.drop)
        client.socket.settimeout(DEADLINE_S)
        assert client.login(f"accept-version:1.2\n{headers}").cmd == "CONNECTED"
        return client

    def openwire(self):
        return OpenWire(self.dial("OPENWIRE_URL"))

    def remoting(self):
        with Remoting(self.addresses()["NAMESRV_ADDR"]) as name_server:
            return self._stack.enter_context(Remoting(name_server.brokers("TBW102")["0"]))

    def http(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            url = f"{self.addresses()['MANAGEMENT_URL']}/api/{path}"
            return session.request(method, url, timeout=DEADLINE_S, **options)

    def declare(self, queue, **arguments):
        body = {"durable": True, "arguments": arguments}
        self.http("PUT", f"queues/%2F/{queue}", json=body).raise_for_status()

    def ready(self, queue):
        return self.http("GET", f"queues/%2F/{queue}").json().get("messages_ready")

    def fill(self, queue, bodies, exchange="", **properties):
        """Returns once all are confirmed."""
        wire = self.amqp()
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        for body in bodies:
            wire.publish(queue, body, exchange=exchange, delivery_mode=2, **properties)
        assert all(wire.read_confirms(len(bodies)).values())


class Bystander:
    """Sends and gets persistent messages all along. None may be refused, or take long."""

    def __init__(self, rig):
        self.longest_s = 0
        self._parameters = pika.URLParameters(rig.addresses()["AMQP_URL"])
        self._done = threading.Event()

    def __enter__(self):
        self._channel = pika.BlockingConnection(self._parameters).channel()
        self._channel.queue_declare("bystander", durable=True)
        self._channel.confirm_delivery()
        self._work = ThreadPoolExecutor(1).submit(self._keep_busy)
        return self

    def __exit__(self, *_):
        self._done.set()
        self._work.result(DEADLINE_S)
        self._channel.connection.close()
        assert self.longest_s < DEADLINE_S / 2

    def _keep_busy(self):
        while not self._done.wait(0.1):
            self._round_trip()
        self._round_trip()

    def _round_trip(self):
        began = time.monotonic()
        self._channel.basic_publish("", "bystander", b"?", pika.BasicProperties(delivery_mode=2))
        assert self._channel.basic_get("bystander", auto_ack=True)[2] == b"?"
        self.longest_s = max(self.longest_s, time.monotonic() - began)
