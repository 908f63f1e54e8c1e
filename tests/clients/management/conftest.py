import os
from contextlib import ExitStack, suppress
from urllib.parse import unquote, urlsplit

import pika
import pytest

from mgmt import EVERYTHING, Api, User, unique_name


def setting(name):
    if not os.environ.get(name):
        pytest.exit(f"{name} is not set; run scripts/test management", returncode=2)
    return os.environ[name]


class Sandbox:
    """Creates vhosts, users and connections, and removes them all on exit."""

    def __init__(self, api, amqp_url, cleanup):
        self.api = api
        self.amqp_url = amqp_url
        self.cleanup = cleanup

    def reserve(self, collection, suffix=""):
        """A fresh name under /api/vhosts or /api/users, not created yet."""
        name = unique_name() + suffix
        self.cleanup.callback(self.api.request, "DELETE", collection, name)
        return name

    def vhost(self, suffix=""):
        name = self.reserve("vhosts", suffix)
        self.api.put("vhosts", name)
        amqp_user = pika.URLParameters(self.amqp_url).credentials.username
        for user in {self.api.user.name, amqp_user}:
            self.api.put("permissions", name, user, **EVERYTHING)
        return name

    def user(self, vhost=None, tags="", **patterns):
        """A new user; in `vhost` it may do everything that `patterns` does not narrow."""
        user = User(self.reserve("users"), "orchid-Lamp-26")
        self.api.put("users", user.name, password=user.password, tags=tags)
        if vhost:
            self.api.put("permissions", vhost, user.name, **(EVERYTHING | patterns))
        return user

    def connect(self, vhost, user=None, name=None):
        parameters = pika.URLParameters(self.amqp_url)
        parameters.virtual_host = vhost
        if user:
            parameters.credentials = pika.PlainCredentials(user.name, user.password)
        if name:
            parameters.client_properties = {"connection_name": name}
        connection = pika.BlockingConnection(parameters)
        self.cleanup.callback(self._close, connection)
        return connection

    def channel(self, vhost, user=None):
        """A channel in confirm mode, so that a publish returns only once it is settled."""
        channel = self.connect(vhost, user).channel()
        channel.confirm_delivery()
        return channel

    @staticmethod
    def _close(connection):
        with suppress(pika.exceptions.AMQPError):
            connection.close()


@pytest.fixture(scope="session")
def api():
    url = urlsplit(setting("MANAGEMENT_URL"))
    address = url.netloc.rpartition("@")[2]
    admin = User(unquote(url.username or ""), unquote(url.password or ""))
    return Api(f"{url.scheme}://{address}{url.path.rstrip('/')}", admin)


@pytest.fixture(scope="session")
def amqp_url():
    return setting("AMQP_URL")


@pytest.fixture
def sandbox(api, amqp_url):
    with ExitStack() as cleanup:
        yield Sandbox(api, amqp_url, cleanup)


@pytest.fixture(scope="module")
def module_sandbox(api, amqp_url):
    with ExitStack() as cleanup:
        yield Sandbox(api, amqp_url, cleanup)


@pytest.fixture
def vhost(sandbox):
    return sandbox.vhost()
