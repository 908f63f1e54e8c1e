"""An AMQP client that is only frames, so that Python can pipeline a million requests."""

import socket
import struct
import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from itertools import islice
from urllib.parse import urlsplit

from brokers import Broker, BrokerError

FRAME_MAX = 128 * 1024
METHOD, HEADER, BODY = 1, 2, 3
START, TUNE, OPENED, CHANNEL_OPENED = (10, 10), (10, 30), (10, 41), (20, 11)
CLOSINGS = ((10, 50), (20, 40))
QOS_SET, DELIVER = (60, 11), (60, 60)

Table = Mapping[str, str | int]


def declare_queue(name: str) -> bytes:
    return _method(50, 10, b"\0\0", _short(name), bytes([0b10010]), _table({}))


def delete_queue(name: str) -> bytes:
    return _method(50, 40, b"\0\0", _short(name), bytes([0b100]))


def bind(queue: str, exchange: str, key: str = "") -> bytes:
    return _method(50, 20, b"\0\0", *map(_short, (queue, exchange, key)), b"\1", _table({}))


def publish(exchange: str, key: str, body: bytes, headers: Table | None = None) -> bytes:
    """A persistent message."""
    properties = b"\x30\0" + _table(headers) + b"\2" if headers else b"\x10\0\2"
    pieces = (body[at : at + FRAME_MAX - 8] for at in range(0, len(body), FRAME_MAX - 8))
    return b"".join(
        [
            _method(60, 40, b"\0\0", _short(exchange), _short(key), b"\0"),
            _frame(HEADER, struct.pack(">HHQ", 60, 0, len(body)) + properties),
            *(_frame(BODY, piece) for piece in pieces),
        ]
    )


def consume(queue: str, acknowledged: bool = False, arguments: Table | None = None) -> bytes:
    flags = bytes([0b1000 if acknowledged else 0b1010])
    return _method(60, 20, b"\0\0", _short(queue), _short(queue), flags, _table(arguments or {}))


def acknowledge(tag: int) -> bytes:
    return _method(60, 80, struct.pack(">QB", tag, 0))


class Connection(AbstractContextManager["Connection"]):
    """One channel, logged in as the guest. Requests ask for no replies."""

    def __init__(self, broker: Broker) -> None:
        url = urlsplit(broker.addresses()["AMQP_URL"])
        self._socket = socket.create_connection((url.hostname, url.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb", buffering=64 * 1024)
        self._call(b"AMQP\0\0\x09\x01", START)
        login = [_table({}), _short("PLAIN"), _long(b"\0guest\0guest"), _short("en_US")]
        self._call(_method(10, 11, *login, channel=0), TUNE)
        tuned = _method(10, 31, struct.pack(">HIH", 1, FRAME_MAX, 0), channel=0)
        self._call(tuned + _method(10, 40, _short("/"), b"\0\0", channel=0), OPENED)
        self._call(_method(20, 10, b"\0"), CHANNEL_OPENED)

    def __exit__(self, *_: object) -> None:
        self._input.close()
        self._socket.close()

    def send(self, requests: Iterable[bytes], deliveries: int = 0) -> None:
        """Returns once the requests are carried out and synced, and so many messages have come."""

        def write(rest: Iterable[bytes]) -> None:
            while some := b"".join(islice(rest, 1000)):
                self._socket.sendall(some)

        writer = threading.Thread(target=write, args=(iter(requests),), daemon=True)
        writer.start()
        self._wait_for(DELIVER, deliveries)
        writer.join()
        # The answer to a request follows the commit of all that its channel did before.
        self._call(_method(60, 10, bytes(7)), QOS_SET)

    def round_trip(self, message: bytes) -> None:
        """Publishes to the queue that this connection consumes, and waits for the delivery."""
        self._call(message, DELIVER)

    def _call(self, request: bytes, reply: tuple[int, int]) -> None:
        self._socket.sendall(request)
        self._wait_for(reply)

    def _wait_for(self, method: tuple[int, int], count: int = 1) -> None:
        while count > 0:
            if not (head := self._input.read(7)):
                raise BrokerError("the broker closed the connection")
            payload = self._input.read(int.from_bytes(head[3:]) + 1)
            if head[0] == METHOD:
                found = struct.unpack_from(">HH", payload)
                if found in CLOSINGS:
                    raise BrokerError(f"the broker refused: {payload[7:-5]!r}")
                count -= found == method


def _frame(kind: int, payload: bytes, channel: int = 1) -> bytes:
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def _method(class_id: int, method_id: int, *fields: bytes, channel: int = 1) -> bytes:
    return _frame(METHOD, struct.pack(">HH", class_id, method_id) + b"".join(fields), channel)


def _short(text: str) -> bytes:
    return bytes([len(text.encode())]) + text.encode()


def _long(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data


def _table(table: Table) -> bytes:
    def field(value: str | int) -> bytes:
        return b"S" + _long(value.encode()) if isinstance(value, str) else b"l" + value.to_bytes(8)

    return _long(b"".join(_short(name) + field(value) for name, value in table.items()))
