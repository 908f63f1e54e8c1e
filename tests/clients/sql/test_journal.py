"""Journal mode: what reaches the database, when, and what becomes of the rest."""

from concurrent.futures import ThreadPoolExecutor

import requests

from sql_rig import ONE_SERVER, PERSISTENT, Rig, numbers, until

JOURNAL = ("--store-mode", "journal")
NEVER_IN_TIME = (*JOURNAL, "--store-lag", "1h")


def test_a_message_consumed_in_time_is_never_inserted_and_a_stop_drains_the_rest(rig: Rig) -> None:
    broker = rig.master(*NEVER_IN_TIME)
    broker.send("orders", numbers(0, 1000))
    assert broker.receive("orders", 990) == numbers(0, 990)
    assert rig.count("jmq_messages") == 0
    assert broker.store()["lag_bytes"] > 0
    metrics = requests.get(f"{broker.addresses()['METRICS_URL']}/metrics", timeout=60).text
    assert "rabbitmq_store_lag_seconds " in metrics
    broker.finish()
    assert rig.count("jmq_pending") == 10
    assert rig.master().drain("orders") == numbers(990, 1000)


@ONE_SERVER
def test_the_lag_is_bounded_by_time_and_by_size(rig: Rig) -> None:
    timed = rig.master(*JOURNAL, "--store-lag", "200ms")
    timed.send("orders", ["waits"])
    until(lambda: rig.count("jmq_pending") == 1, "its time has come")
    until(lambda: timed.store()["lag_ms"] == 0, "no lag is left")
    timed.finish()

    rig.master(*NEVER_IN_TIME).send("orders", ["x" * (1 << 20)] * 20)
    until(lambda: rig.count("jmq_pending") > 10, "its size is reached")


@ONE_SERVER
def test_a_restart_writes_the_journal_that_a_crash_left(rig: Rig) -> None:
    broker = rig.master(*NEVER_IN_TIME)
    broker.send("orders", numbers(0, 100))
    broker.restart()
    assert rig.count("jmq_pending") == 100
    assert broker.drain("orders") == numbers(0, 100)


@ONE_SERVER
def test_an_outage_holds_publishers_back_once_the_lease_has_run_out(rig: Rig) -> None:
    broker = rig.master(*JOURNAL)
    channel, sent = broker.channel(), []
    channel.queue_declare("orders", durable=True)
    rig.server.stop()

    def publish() -> None:
        while rig.server.process.poll() is not None:
            channel.basic_publish("", "orders", b"sent", PERSISTENT)
            sent.append("sent")

    with ThreadPoolExecutor() as pool:
        publishing = pool.submit(publish)
        until(lambda: broker.store()["lag_ms"] > 2500, "the lease has run out")
        confirmed = len(sent)
        until(lambda: broker.store()["lag_ms"] > 3000, "more time has passed")
        assert len(sent) == confirmed
        rig.server.start()
        publishing.result()
    until(lambda: rig.count("jmq_pending") == len(sent), "the database has all")


def test_a_returning_journal_is_handed_to_the_broker_that_took_over(rig: Rig) -> None:
    first, second = rig.master(*NEVER_IN_TIME), rig.standby(*JOURNAL)
    first.send("orders", numbers(0, 1000))
    assert first.receive("orders", 100) == numbers(0, 100)
    first.send("orders", ["delayed"], "--delay", "1s")
    first.kill()
    second.await_role("leader")
    assert second.drain("orders") == []

    first.launch()
    assert sorted(second.receive("orders", 901)) == sorted([*numbers(100, 1000), "delayed"])
    assert "handed to the master" in first.log.read_text()
    until(lambda: rig.count("jmq_late") == 0, "the table is empty again")
    assert second.drain("orders") == []


@ONE_SERVER
def test_a_journal_that_cannot_be_handed_over_is_set_aside(rig: Rig) -> None:
    first = rig.master(*NEVER_IN_TIME)
    first.send("orders", ["only here"])
    first.kill()
    rig.master().finish()
    rig.rows("DELETE FROM jmq_takeovers")

    first.start()
    [place] = first.store()["set_aside"]
    assert place in first.log.read_text()
    assert rig.master("--data", place, url="").drain("orders") == ["only here"]
