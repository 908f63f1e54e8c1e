"""Masters that die, pause or lose their database, with a standby or without."""

import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pika
import pytest

from brokers import java_classpath
from sql_rig import ONE_SERVER, PERSISTENT, Node, Rig, numbers, until

BACKLOG = numbers(0, 5000)


def kill(rig: Rig, master: Node, standby: Node) -> Node:
    master.lose()
    standby.await_role("leader")
    return standby


def pause(rig: Rig, master: Node, standby: Node) -> Node:
    master.pause()
    standby.await_role("leader")
    master.resume()
    master.await_role("standby")
    return standby


def restart_database(rig: Rig, master: Node, standby: Node) -> Node:
    rig.server.stop()
    until(lambda: master.store()["lag_ms"] > 2500, "the lease has run out")
    rig.server.start()
    until(lambda: not master.store()["outage"], "the master writes again")
    assert standby.role() == "standby"
    return master


@pytest.mark.parametrize("fault", [kill, pause, restart_database])
def test_nothing_is_lost_and_a_failover_client_carries_on(
    rig: Rig, fault: Callable[[Rig, Node, Node], Node]
) -> None:
    master, standby = rig.master(), rig.standby()
    master.send("backlog", BACKLOG)
    urls = ",".join(node.addresses()["OPENWIRE_URL"] for node in (master, standby))
    command = ["java", "-cp", java_classpath("tests/clients/failover"), "Failover", urls]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        try:
            assert client.stdout
            assert client.stdout.readline() == b"flowing\n"
            survivor = fault(rig, master, standby)
            said, _ = client.communicate(b"finish\n")
        finally:
            client.kill()
    assert said.startswith(b"complete")
    assert survivor.drain("backlog") == BACKLOG


def test_a_paused_master_confirms_nothing_more(rig: Rig) -> None:
    for mode in ["sync", "journal"]:
        master = rig.master("--store-mode", mode)
        standby, channel = rig.standby(), master.channel()
        channel.queue_declare("orders", durable=True)
        master.pause()
        with ThreadPoolExecutor() as pool:
            late = pool.submit(channel.basic_publish, "", "orders", b"late", PERSISTENT)
            standby.await_role("leader")
            master.resume()
            with pytest.raises(pika.exceptions.AMQPConnectionError):
                late.result()
        master.await_role("standby")
        standby.send("kept", [mode])
        standby.finish()
        master.await_role("leader")
        assert master.drain("kept") == [mode]
        master.finish()


@ONE_SERVER
def test_an_outage_holds_a_publisher_back_and_loses_nothing(rig: Rig) -> None:
    broker = rig.master()
    channel = broker.channel()
    channel.queue_declare("orders", durable=True)
    rig.server.stop()
    with ThreadPoolExecutor() as pool:
        held = pool.submit(channel.basic_publish, "", "orders", b"held", PERSISTENT)
        until(lambda: broker.store()["lag_ms"] > 1000, "the message waits")
        assert "cannot reach" in broker.store()["outage"]
        assert not held.done()
        rig.server.start()
        held.result()
    assert rig.count("jmq_pending") == 1
    assert broker.drain("orders") == ["held"]


def test_a_commit_whose_answer_was_lost_is_applied_once(rig: Rig) -> None:
    relay = rig.relay()
    plain = "disable" if rig.server.scheme == "postgres" else "disabled"
    broker = rig.master(url=f"{rig.server.url(rig.name, port=relay.port)}?sslmode={plain}")
    channel = broker.channel()
    channel.queue_declare("orders", durable=True)
    relay.answers_to_lose = 3
    for body in numbers(0, 5):
        channel.basic_publish("", "orders", body.encode(), PERSISTENT)
    assert relay.answers_to_lose == 0
    assert rig.count("jmq_pending") == 5
    assert broker.store()["epoch"] == 1


@ONE_SERVER
def test_a_master_that_is_cut_off_lets_its_clients_go(rig: Rig) -> None:
    relay = rig.relay()
    master = rig.master("--store-lease", "1s", url=rig.server.url(rig.name, port=relay.port))
    standby = rig.standby()
    master.send("orders", ["kept"])
    until(lambda: master.store()["standbys"], "the master knows of the standby")
    relay.is_cut = True
    standby.await_role("leader")
    master.await_role("standby")
    assert standby.drain("orders") == ["kept"]


def test_brokers_that_start_together_elect_one_master(rig: Rig) -> None:
    nodes = [rig.node() for _ in range(3)]
    for node in nodes:
        node.launch()
    roles = ["leader", "standby", "standby"]
    until(lambda: sorted(str(node.role()) for node in nodes) == roles, "one leads")


def test_a_database_that_has_gone_back_in_time_is_caught_up_from_the_folder(rig: Rig) -> None:
    broker = rig.master()
    broker.send("orders", ["early"])
    tables = ["jmq_lock", "jmq_messages", "jmq_entries", "jmq_lanes"]
    broker.pause()
    rig.rows(";".join(f"CREATE TABLE old_{it} AS SELECT * FROM {it}" for it in tables))
    broker.resume()
    broker.send("orders", ["late"])
    restore = ";".join(
        f"DELETE FROM {it}; INSERT INTO {it} SELECT * FROM old_{it}" for it in tables
    )
    rig.rows(f"BEGIN; {restore}; COMMIT")

    until(lambda: rig.count("jmq_pending") == 2, "the tables have both again")
    broker.await_role("leader")
    assert broker.drain("orders") == ["early", "late"]


def test_a_folder_that_a_crash_left_behind_the_tables_is_rebuilt_from_them(rig: Rig) -> None:
    broker, copy = rig.master(), rig.folder / "earlier"
    broker.send("orders", ["early"])
    broker.kill()
    shutil.copytree(broker.data, copy)
    broker.start()
    broker.send("orders", ["late"])
    broker.lose()
    shutil.copytree(copy, broker.data)

    broker.start()
    assert "the data folder is older than the database" in broker.log.read_text()
    assert broker.drain("orders") == ["early", "late"]
