"""As much of OpenWire 12, loose and with no cache, as it takes to send what Java's client won't."""

import struct

RESPONSE, EXCEPTION_RESPONSE, CONNECTION_ERROR = 30, 31, 16
ABSENT = NO = b"\0"
YES = b"\1"


def text(value):
    return YES + struct.pack(">H", len(value.encode())) + value.encode()


def run(data):
    return YES + struct.pack(">I", len(data)) + data


def nested(code, *fields):
    return YES + bytes([code]) + b"".join(fields)


def longs(*values):
    return struct.pack(f">{len(values)}q", *values)


def command(code, *fields, answered=False):
    frame = bytes([code, 0, 0, 0, 1, answered]) + b"".join(fields)
    return struct.pack(">I", len(frame)) + frame


class OpenWire:
    """A connection that has logged in. Its methods only make frames, apart from `call`."""

    def __init__(self, connection):
        self.socket, self._input = connection, connection.makefile("rb")
        self._name = text(f"ID:limits-{connection.getsockname()[1]}")
        self._id = nested(120, self._name)
        connection.sendall(b"\0\0\0\x0e\x01ActiveMQ\0\0\0\x0c\0")
        assert self.call(command(3, self._id, ABSENT * 4, NO * 5, ABSENT, answered=True)) is None

    def call(self, *frames):
        """Returns the text of the first error, or None if a response comes first."""
        self.socket.sendall(b"".join(frames))
        while True:
            (size,) = struct.unpack(">I", self._input.read(4))
            frame = self._input.read(size)
            if frame[0] == RESPONSE:
                return None
            if frame[0] in (EXCEPTION_RESPONSE, CONNECTION_ERROR):
                return frame.decode(errors="replace")

    def begin(self, number, **options):
        return command(7, self._id, nested(111, longs(number), self._id), b"\0", **options)

    def begin_branch(self, xid):
        return command(7, self._id, nested(112, bytes(4), run(xid), run(b"")), b"\0", answered=True)

    def producer(self, number, **options):
        window = struct.pack(">i", 1024)
        return command(6, self._producer_id(number), ABSENT * 2, NO, window, **options)

    def consumer(self, queue):
        place = nested(122, self._name, longs(1, 1)), NO, nested(100, text(queue))
        return command(5, *place, struct.pack(">ii", 32767, 0), bytes(14), answered=True)

    def compressed_bytes(self, queue, sequence, content):
        """A persistent BytesMessage, whose content is its length and then zlib's stream."""
        producer = self._producer_id(1)
        return command(
            24,
            *(producer, nested(100, text(queue)), ABSENT * 2),
            nested(110, ABSENT, producer, longs(sequence, 0)),
            *(ABSENT * 2, bytes(4), ABSENT, YES, longs(0), b"\4", ABSENT, longs(0), ABSENT),
            *(run(content), ABSENT * 3, YES, bytes(4), ABSENT, longs(0), bytes(4), longs(0, 0), NO),
            answered=True,
        )

    def _producer_id(self, number):
        return nested(123, self._name, longs(number, 1))
