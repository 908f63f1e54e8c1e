"""The soak's clients: stomp.py in threads of this process, and the others in one JVM."""

import logging
import os
import queue
import subprocess
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

import stomp

from brokers import java_command
from ledger import Ledger, body

# Each flow's sender and receiver.
FLOWS = {
    f"{sender}-{receiver}": (sender, receiver)
    for sender, receiver in [
        *((protocol, protocol) for protocol in ("amqp", "openwire", "stomp", "remoting", "grpc")),
        ("amqp", "openwire"),
        ("openwire", "stomp"),
        ("stomp", "amqp"),
    ]
}
MESSAGES_PER_SECOND = 40
# Then a client connects anew, unless it is RocketMQ's.
MESSAGES_PER_CONNECTION = 1500


class Load:
    """As a context manager it runs every flow, and keeps each one's ledger."""

    def __init__(self, broker, classpath):
        self.ledgers = {flow: Ledger() for flow in FLOWS}
        self.log = broker.log.with_name("soak-clients.log")
        self._broker, self._classpath = broker, classpath
        self._sending = True
        self._receiving = threading.Event()
        self._receiving.set()

    def __enter__(self):
        ends = [
            (role, protocol, flow)
            for flow, protocols in FLOWS.items()
            for role, protocol in zip(("send", "receive"), protocols, strict=True)
        ]
        self.log.write_bytes(b"")
        logging.basicConfig(filename=self.log, level=logging.ERROR)
        self._java = self._start_java([":".join(end) for end in ends if end[1] != "stomp"])
        threading.Thread(target=self._read_java, daemon=True).start()
        for role, protocol, flow in ends:
            if protocol == "stomp":
                work = self._send if role == "send" else self._receive
                threading.Thread(target=self._keep_at, args=(work, flow), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._java.kill()
        self._java.wait()

    def pause_receivers(self):
        self._receiving.clear()
        self._java.stdin.write(b"p")

    def resume_receivers(self):
        self._receiving.set()
        self._java.stdin.write(b"r")

    def stop_senders(self):
        self._sending = False
        self._java.stdin.write(b"s")

    def _start_java(self, ends):
        java = [
            *java_command(self._broker),
            "-Drocketmq.client.rebalance.lockInterval=1000",
            *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-cp", self._classpath),
        ]
        pace = [str(MESSAGES_PER_SECOND), str(MESSAGES_PER_CONNECTION)]
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [*java, "Soak", *pace, *ends],
                env=os.environ | self._broker.addresses(),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def _read_java(self):
        for line in open(self._java.stdout.fileno(), closefd=False):  # noqa: SIM115
            flow, event, number = line.split()
            self.ledgers[flow].note(event, int(number))

    def _keep_at(self, work, flow):
        url = urlsplit(self._broker.addresses()["STOMP_URL"])
        while self._sending or work == self._receive:
            client = Stomp(url)
            try:
                client.log_in()
                work(client, flow)
            except (OSError, stomp.exception.StompException) as failure:
                logging.error("%s: %r", flow, failure)
                time.sleep(0.5)
            finally:
                client.close()

    def _send(self, client, flow):
        ledger = self.ledgers[flow]
        for number in range(ledger.sent + 1, ledger.sent + 1 + MESSAGES_PER_CONNECTION):
            if not self._sending:
                return
            due = time.monotonic() + 1 / MESSAGES_PER_SECOND
            ledger.note("sent", number)
            client.connection.send(flow, body(flow, number), persistent="true", receipt=number)
            client.expect("RECEIPT")
            ledger.note("confirmed", number)
            time.sleep(max(0, due - time.monotonic()))

    def _receive(self, client, flow):
        window = {"activemq.prefetchSize": 100}
        client.connection.subscribe(flow, "0", ack="client-individual", headers=window)
        for _ in range(MESSAGES_PER_CONNECTION):
            frame = client.expect("MESSAGE")
            self._receiving.wait()
            head = frame.body.partition(b" ")[0]
            number = int(head) if head.isdigit() else 0
            event = "redelivered" if frame.headers.get("redelivered") == "true" else "received"
            self.ledgers[flow].note(
                event if frame.body == body(flow, number) else "damaged", number
            )
            client.connection.ack(frame.headers["ack"])


class Stomp(stomp.ConnectionListener):
    """A stomp.py connection whose frames are waited for."""

    def __init__(self, url):
        self._url, self._frames = url, queue.Queue()
        self.connection = stomp.Connection12(
            [(url.hostname, url.port)], auto_decode=False, reconnect_attempts_max=1
        )
        self.connection.set_listener("soak", self)

    def on_message(self, frame):
        self._frames.put(frame)

    on_connected = on_receipt = on_error = on_message

    def on_disconnected(self):
        self._frames.put(None)

    def log_in(self):
        self.connection.connect(self._url.username, self._url.password)
        self.expect("CONNECTED")

    def expect(self, command):
        frame = self._frames.get()
        if frame is None or frame.cmd != command:
            raise ConnectionError(frame.headers.get("message") if frame else "disconnected")
        return frame

    def close(self):
        with suppress(OSError):
            self.connection.transport.disconnect_socket()
