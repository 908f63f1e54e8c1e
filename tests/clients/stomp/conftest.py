"""STOMP scenarios, run with the stomp.py client.

All of them pass on ActiveMQ Classic 5.17, except those in test_differences.py. Scenarios use names
of their own, so runs can share a broker.
"""

import os
import uuid
from urllib.parse import urlsplit

import pytest

pytest.register_assert_rewrite("stomp_client")

from stomp_client import Client, Socket  # noqa: E402


@pytest.fixture(scope="session")
def url():
    return urlsplit(os.environ["STOMP_URL"])


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def queue(name):
    return f"/queue/{name}"


@pytest.fixture
def topic(name):
    return f"/topic/{name}"


@pytest.fixture
def opened():
    """Connections that are dropped when the scenario ends."""
    connections = []
    yield connections
    for connection in connections:
        connection.drop()


@pytest.fixture
def connect(url, opened):
    """Opens logged-in stomp.py connections."""

    def connect(*arguments, **options):
        opened.append(Client(url, *arguments, **options))
        return opened[-1]

    return connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def dial(url, opened):
    """Opens plain sockets that have sent nothing yet."""

    def dial():
        opened.append(Socket(url))
        return opened[-1]

    return dial
