"""What stops a start, and what is refused to one sender."""

from collections.abc import Iterator

import pika
import pytest

from brokers import HOST, pick_free
from databases import PASSWORD, PORTS, USER, Database
from sql_rig import ONE_SERVER, PERSISTENT, Rig, output, until


def test_a_database_that_cannot_be_used_names_the_cause_and_not_the_password(rig: Rig) -> None:
    rig.master().finish()
    rig.server.add_user("stranger")
    causes = {
        rig.server.url(rig.name, port=pick_free(PORTS, lambda port: [port])): "cannot reach",
        rig.url.replace(PASSWORD, PASSWORD + "x"): "refused the login",
        rig.server.url("missing"): "does not exist",
        rig.server.url(rig.name, "stranger"): "privilege",
        rig.url.replace(PASSWORD, PASSWORD + "/"): "%2F",
        rig.url + "?ssl=true": "unknown parameter",
    }
    for url, cause in causes.items():
        said = rig.refusal("--store", url)
        assert cause in said
        assert PASSWORD not in said

    rig.rows("INSERT INTO jmq_schema VALUES (2)")
    assert "schema version 2, which is newer" in rig.refusal("--store", rig.url)


def test_a_dba_makes_the_tables_for_a_user_who_may_not(rig: Rig) -> None:
    rig.server.add_user("plain")
    url = rig.server.url(rig.name, "plain")

    def grant(privileges: str) -> None:
        postgres = rig.server.scheme == "postgres"
        whom = "ALL TABLES IN SCHEMA public TO plain" if postgres else f"* TO plain@'{HOST}'"
        rig.rows(f"GRANT {privileges} ON {whom}")

    grant("SELECT")
    assert "store ddl" in rig.refusal("--store", rig.url, "--store-create-tables=false")
    assert "cannot create the tables" in rig.refusal("--store", url)
    rig.rows(output("store", "ddl", rig.server.scheme))
    grant("SELECT, INSERT, UPDATE")
    assert "too few privileges" in rig.refusal("--store", url)
    grant("DELETE")

    broker = rig.master("--store-create-tables=false", url=url)
    broker.send("orders", ["first"])
    assert rig.count("jmq_pending") == 1


@ONE_SERVER
def test_a_working_copy_is_kept_from_another_database(rig: Rig) -> None:
    broker = rig.master()
    broker.send("orders", ["kept"])
    broker.finish()
    other = rig.server.create(f"{rig.name}_other")
    assert "of another database" in rig.refusal("--store", other, "--data", broker.data)
    broker.start()
    assert broker.drain("orders") == ["kept"]


@pytest.fixture
def small_packets(server: Database) -> Iterator[None]:
    server.sql("SET GLOBAL max_allowed_packet = 1048576")
    yield
    server.sql("SET GLOBAL max_allowed_packet = DEFAULT")


@pytest.mark.parametrize("server", ["mysql"], indirect=True)
@pytest.mark.usefixtures("small_packets")
def test_a_message_beyond_the_packet_limit_is_refused_to_its_sender_alone(rig: Rig) -> None:
    broker = rig.master()
    sender, other = broker.channel(), broker.channel()
    other.queue_declare("orders", durable=True)
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="larger than"):
        sender.basic_publish("", "orders", b"x" * (1 << 20), PERSISTENT)
    largest = b"x" * (960 << 10)
    other.basic_publish("", "orders", largest, PERSISTENT)
    # Its headers take this one beyond a packet, although its body is allowed.
    headers = {"padding": "y" * 100_000}
    other.basic_publish(
        "", "orders", largest, pika.BasicProperties(delivery_mode=2, headers=headers)
    )
    until(lambda: rig.count("jmq_parts"), "it is stored in parts")
    broker.lose()

    channel = rig.master().channel()
    received = [channel.basic_get("orders")[1:] for _ in range(2)]
    assert [(it.headers, body) for it, body in received] == [(None, largest), (headers, largest)]


@pytest.mark.parametrize("server", ["postgres"], indirect=True)
def test_a_database_that_holds_no_unicode_still_takes_every_name(rig: Rig) -> None:
    rig.server.sql(f"CREATE DATABASE latin OWNER {USER} ENCODING 'LATIN1' TEMPLATE template0")
    first = rig.master(url=rig.server.url("latin"))
    first.send("订单", ["kept"])
    first.lose()
    assert rig.master(url=rig.server.url("latin")).receive("订单", 1) == ["kept"]
