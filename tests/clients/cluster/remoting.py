"""As much of RocketMQ's remoting protocol as it takes to aim a request at one node."""

import json
import socket
import struct

SEND, PULL, QUERY_OFFSET, COMMIT_OFFSET, ROUTE = 10, 11, 14, 15, 105
SUCCESS, UNAVAILABLE, NOTHING_NEW = 0, 14, 19


class Remoting:
    def __init__(self, address):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.reader = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.socket.close()

    def begin(self, code, body=b"", **fields):
        fields = {name: str(value) for name, value in fields.items()}
        head = {"code": code, "language": "JAVA", "version": 475, "opaque": 1, "flag": 0}
        header = json.dumps(head | {"extFields": fields}).encode()
        sizes = struct.pack(">II", 4 + len(header) + len(body), len(header))
        self.socket.sendall(sizes + header + body)

    def response(self):
        """Its code, fields and body. Its text is kept as `remark`."""
        size, header_size = struct.unpack(">II", self.reader.read(8))
        header = json.loads(self.reader.read(header_size))
        self.remark = header.get("remark")
        return header["code"], header.get("extFields"), self.reader.read(size - 4 - header_size)

    def call(self, code, body=b"", **fields):
        self.begin(code, body, **fields)
        return self.response()

    def send(self, topic, body, sys_flag=0):
        """Sends to queue 0, and returns the response's code."""
        defaults = {"defaultTopic": "TBW102", "defaultTopicQueueNums": 4, "bornTimestamp": 1}
        place = {"producerGroup": "senders", "topic": topic, "queueId": 0}
        return self.call(SEND, body, sysFlag=sys_flag, flag=0, **defaults, **place)[0]

    def begin_pull(self, topic, offset, wait_ms=0, commit=None):
        flags = 4 | (2 if wait_ms else 0) | (0 if commit is None else 1)
        place = {"consumerGroup": "readers", "topic": topic, "queueId": 0, "queueOffset": offset}
        limits = {"maxMsgNums": 32, "suspendTimeoutMillis": wait_ms, "commitOffset": commit or 0}
        self.begin(PULL, sysFlag=flags, subscription="*", **place, **limits)

    def pull(self, topic, offset, **options):
        self.begin_pull(topic, offset, **options)
        return self.response()

    def brokers(self, topic):
        """The address of each broker id in the topic's route."""
        code, _, body = self.call(ROUTE, topic=topic)
        assert code == SUCCESS
        return json.loads(body)["brokerDatas"][0]["brokerAddrs"]
