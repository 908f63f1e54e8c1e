"""RabbitMQ compatibility scenarios (AMQP 0-9-1). All of them pass on RabbitMQ 4.2.5.

Scenarios use names of their own and delete what they declare, so runs can share a broker.
They check reply codes, rarely texts.
"""

import os

import pytest

pytest.register_assert_rewrite("amqp_broker", "amqp_wire")

from amqp_broker import Broker  # noqa: E402
from amqp_wire import Wire  # noqa: E402


@pytest.fixture(scope="session")
def url():
    return os.environ["AMQP_URL"]


@pytest.fixture
def mq(url):
    """The broker as a pika application sees it."""
    broker = Broker(url)
    yield broker
    broker.clean_up()


@pytest.fixture
def dial(url):
    """Opens frame-level connections that have sent nothing yet."""
    wires = []

    def dial():
        wires.append(Wire(url))
        return wires[-1]

    yield dial
    for wire in wires:
        wire.drop()


@pytest.fixture
def wire(dial):
    """A frame-level connection with channel 1 open."""
    return dial().open()
