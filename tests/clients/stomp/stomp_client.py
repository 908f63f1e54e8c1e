"""Blocking clients: one over stomp.py, and one over a socket for frames that it cannot send."""

import collections
import itertools
import queue
import socket

import stomp

DEADLINE_SECONDS = 15
CONNECTIONS = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}


class RefusedError(Exception):
    """The broker answered with an ERROR frame."""


def texts(frames):
    return [frame.body.decode() for frame in frames]


class Client(stomp.ConnectionListener):
    """Each request waits for its receipt, and each subscription has its own list of arrivals."""

    def __init__(self, url, version="1.2", headers=None, **options):
        self.version = version
        self.replies = queue.Queue()
        self.messages = collections.defaultdict(queue.Queue)
        self.ids = map(str, itertools.count(1))
        self.stomp = CONNECTIONS[version](
            [(url.hostname, url.port)], auto_decode=False, auto_content_length=False, **options
        )
        self.stomp.set_listener("client", self)
        self.stomp.connect(url.username, url.password, headers=headers)
        self.connected = self.reply().headers

    def on_connected(self, frame):
        self.replies.put(frame)

    on_receipt = on_error = on_connected

    def on_message(self, frame):
        self.messages[frame.headers.get("subscription")].put(frame)

    def reply(self):
        frame = self.replies.get(timeout=DEADLINE_SECONDS)
        if frame.cmd == "ERROR":
            raise RefusedError(frame.headers["message"])
        return frame

    def request(self, command, headers, body=""):
        receipt = next(self.ids)
        self.stomp.send_frame(command, {**headers, "receipt": receipt}, body)
        assert self.reply().headers["receipt-id"] == receipt

    def send(self, destination, *bodies, headers=None, **more):
        for body in bodies:
            self.request("SEND", {"destination": destination, **(headers or {}), **more}, body)

    def subscribe(self, destination, headers=None, **more):
        """Returns the subscription's id."""
        headers = {"destination": destination, "id": next(self.ids), **(headers or {}), **more}
        self.messages[headers["id"]] = queue.Queue()
        self.request("SUBSCRIBE", headers)
        return headers["id"]

    def unsubscribe(self, subscription, headers=None):
        self.request("UNSUBSCRIBE", {"id": subscription, **(headers or {})})

    def ack(self, message, command="ACK", **headers):
        if self.version == "1.2":
            headers["id"] = message.headers["ack"]
        else:
            headers["message-id"] = message.headers["message-id"]
        if self.version == "1.1":
            headers["subscription"] = message.headers["subscription"]
        self.request(command, headers)

    def transaction(self, command, transaction="tx"):
        self.request(command, {"transaction": transaction})

    def receive(self, subscription):
        return self.messages[subscription].get(timeout=DEADLINE_SECONDS)

    def take(self, subscription, count):
        return [self.receive(subscription) for _ in range(count)]

    def expect(self, subscription, *bodies):
        """Checks that the next messages have these bodies, and returns them."""
        messages = self.take(subscription, len(bodies))
        assert texts(messages) == list(bodies)
        return messages

    def browse(self, destination, **headers):
        subscription = self.subscribe(destination, browser="true", **headers)
        messages = []
        while (message := self.receive(subscription)).headers.get("browser") != "end":
            messages.append(message)
        self.unsubscribe(subscription)
        return messages

    def drain(self, destination):
        """Consumes a queue up to a last message that it sends itself, and returns the bodies."""
        self.send(destination, "the end", priority=0)
        subscription = self.subscribe(destination)
        bodies = list(iter(lambda: self.receive(subscription).body.decode(), "the end"))
        self.unsubscribe(subscription)
        return bodies

    def disconnect(self):
        self.request("DISCONNECT", {})
        self.drop()

    def drop(self):
        """Closes the socket without a DISCONNECT."""
        self.stomp.transport.disconnect_socket()


class Socket:
    def __init__(self, url):
        self.url = url
        self.socket = socket.create_connection((url.hostname, url.port), DEADLINE_SECONDS)
        self.input = self.socket.makefile("rb")

    def write(self, data):
        self.socket.sendall(data.encode() if isinstance(data, str) else data)

    def login(self, headers="accept-version:1.2\n"):
        """Returns the answer to a CONNECT with these header lines."""
        self.write(
            f"CONNECT\n{headers}login:{self.url.username}\npasscode:{self.url.password}\n\n\0"
        )
        return self.read()

    def read(self):
        """The next frame, whose body must hold no NUL."""
        data = bytearray()
        while (byte := self.input.read(1)) != b"\0":
            assert byte, f"the broker closed the connection after {bytes(data)!r}"
            data += byte
        head, _, body = data.decode().lstrip("\n").partition("\n\n")
        command, *lines = head.split("\n")
        return stomp.utils.Frame(command, dict(line.split(":", 1) for line in lines), body)

    def rest(self):
        """Everything until the broker closes the connection, less heart-beats."""
        return self.input.read().strip(b"\n")

    def drop(self):
        self.input.close()
        self.socket.close()
