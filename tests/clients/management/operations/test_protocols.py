"""Permissions and TLS with pika and stomp.py. The rocketmq-beyond suite has the Java clients."""

import os
import queue
import ssl
from urllib.parse import urlsplit

import pika
import pytest
import requests
import stomp

from mgmt import CONNECTION_FORCED, EVERYTHING, access_refused, reply_code_on_close, unique_name

CERTIFICATE = os.environ["JUNCTIONMQ_TLS_CERTIFICATE"]

AMQP = {
    "configure queue.declare": lambda channel: channel.queue_declare("new"),
    "configure queue.delete": lambda channel: channel.queue_delete("q"),
    "configure exchange.declare": lambda channel: channel.exchange_declare("new"),
    "configure exchange.delete": lambda channel: channel.exchange_delete("e"),
    "write publish": lambda channel: channel.basic_publish("e", "", b""),
    "write publish to a queue": lambda channel: channel.basic_publish("", "q", b""),
    "write bind": lambda channel: channel.queue_bind("q", "e"),
    "write unbind": lambda channel: channel.queue_unbind("q", "e"),
    "read bind": lambda channel: channel.queue_bind("q", "e"),
    "read exchange.bind": lambda channel: channel.exchange_bind("amq.topic", "e"),
    "read get": lambda channel: channel.basic_get("q"),
    "read consume": lambda channel: channel.basic_consume("q", print),
    "read purge": lambda channel: channel.queue_purge("q"),
}


@pytest.mark.parametrize("case", AMQP)
def test_amqp_needs_each_permission(api, sandbox, vhost, case):
    api.declare_queue(vhost, "q")
    api.declare_exchange(vhost, "e", "direct")
    user = sandbox.user(vhost)
    connection = sandbox.connect(vhost, user)
    refused, allowed = connection.channel(), connection.channel()
    api.put("permissions", vhost, user.name, **(EVERYTHING | {case.split()[0]: ""}))
    refused.confirm_delivery()
    with access_refused():
        AMQP[case](refused)
    api.put("permissions", vhost, user.name, **EVERYTHING)
    allowed.confirm_delivery()
    AMQP[case](allowed)


def test_a_change_reaches_a_running_consumer_and_its_connection(api, sandbox, vhost):
    api.declare_queue(vhost, "q")
    user = sandbox.user(vhost)
    channel = sandbox.channel(vhost, user)
    deliveries = channel.consume("q", inactivity_timeout=0.05)
    next(deliveries)
    api.put("permissions", vhost, user.name, **(EVERYTHING | {"read": "^other$"}))
    api.publish(vhost, "q")
    assert {body for _, _, body in deliveries} <= {None}, (
        "the broker cancels it, which ends the loop"
    )
    api.delete("users", user.name)
    assert reply_code_on_close(channel.connection) == CONNECTION_FORCED


class Stomp(stomp.ConnectionListener):
    """A connection, and the frames that it gets."""

    def __init__(self, sandbox, user, tls=False):
        url, self.frames = urlsplit(os.environ["STOMP_URL"]), queue.Queue()
        hosts = [(url.hostname, url.port)]
        self.connection = stomp.Connection12(hosts, vhost="/")
        if tls:
            self.connection.set_ssl(hosts, ca_certs=CERTIFICATE)
        self.connection.set_listener("", self)
        self.connection.connect(user.name, user.password, wait=True)
        sandbox.cleanup.callback(self.connection.transport.disconnect_socket)

    def on_message(self, frame):
        self.frames.put(frame)

    on_error = on_receipt = on_message

    def do(self, command, destination):
        arguments = {"body": "hello"} if command == "send" else {"id": "1"}
        getattr(self.connection, command)(destination, receipt="r", **arguments)
        return self.frames.get(timeout=10)


@pytest.mark.parametrize("kind", ["queue", "topic"])
@pytest.mark.parametrize(
    ("right", "command"), [("configure", "send"), ("write", "send"), ("read", "subscribe")]
)
def test_stomp_needs_each_permission(sandbox, right, command, kind):
    destination = f"/{kind}/{unique_name()}"
    answer = Stomp(sandbox, sandbox.user("/", **{right: "^other$"})).do(command, destination)
    assert (answer.cmd, answer.headers["message"].split()[0]) == ("ERROR", right)
    assert Stomp(sandbox, sandbox.user("/")).do(command, destination).cmd == "RECEIPT"


def test_stomp_amqp_and_http_speak_tls(api, amqp_url, sandbox):
    user, name = sandbox.user("/"), unique_name()
    assert Stomp(sandbox, user, tls=True).do("send", f"/queue/{name}").cmd == "RECEIPT"
    parameters = pika.URLParameters(amqp_url)
    parameters.ssl_options = pika.SSLOptions(
        ssl.create_default_context(cafile=CERTIFICATE), "127.0.0.1"
    )
    with pika.BlockingConnection(parameters) as connection, requests.Session() as http:
        assert connection.channel().basic_get(name)[2] == b"hello"
        http.trust_env, http.verify, http.auth = (
            False,
            CERTIFICATE,
            (api.user.name, api.user.password),
        )
        listed = http.get(
            api.base_url.replace("http", "https") + "/api/connections", timeout=10
        ).json()
    assert {it["protocol"] for it in listed if it["ssl"]} == {"AMQP 0-9-1", "STOMP"}
