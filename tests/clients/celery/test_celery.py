"""Celery with a real worker process, on classic and on quorum queues."""

import subprocess
import sys
import time

import pytest

import shop

DEADLINE = 30


@pytest.fixture(scope="module", params=["classic", "quorum"])
def app(request):
    """The application, with its worker running."""
    command = [sys.executable, shop.__file__, request.param]
    with subprocess.Popen(command) as worker, shop.create_app(request.param) as app:
        try:
            while not app.control.ping([worker_name(app)], timeout=0.5):
                assert worker.poll() is None, "the worker exited"
            yield app
            app.control.shutdown()
            worker.wait(DEADLINE)
        finally:
            worker.terminate()


def worker_name(app):
    return f"{app.conf.task_default_queue_type}@shop"


def send(app, task, *arguments, **options):
    return app.tasks[task].apply_async(arguments, **options)


def test_results_come_back_over_rpc(app):
    values = [{"订单": n} for n in range(50)]
    results = [send(app, "echo", value) for value in values]
    assert [result.get(DEADLINE) for result in results] == values


def test_a_task_error_reaches_the_caller(app):
    with pytest.raises(ZeroDivisionError):
        send(app, "divide", 1, 0).get(DEADLINE)


def test_a_chain_passes_each_result_on(app):
    divide = app.tasks["divide"]
    assert (divide.s(24, 2) | divide.s(3) | divide.s(4))().get(DEADLINE) == 1


def test_a_task_is_retried_until_it_succeeds(app):
    assert send(app, "flaky", 2).get(DEADLINE) == 2


def test_a_task_fails_when_its_retries_run_out(app):
    with pytest.raises(ConnectionError, match="not yet"):
        send(app, "flaky", 3).get(DEADLINE)


def test_a_late_acknowledged_task_survives_its_process(app):
    assert send(app, "crash_once").get(DEADLINE) == "redelivered"


def test_a_countdown_runs_no_earlier_than_asked(app):
    started = time.monotonic()
    assert send(app, "echo", "later", countdown=3).get(DEADLINE) == "later"
    assert time.monotonic() - started >= 2.9


def test_countdowns_do_not_hold_up_other_tasks(app):
    waiting = [send(app, "echo", "next hour", countdown=3600) for _ in range(5)]
    assert send(app, "echo", "now").get(DEADLINE) == "now"
    assert not any(result.ready() for result in waiting)


def test_inspect_reaches_the_worker(app):
    worker = worker_name(app)
    inspect = app.control.inspect([worker], timeout=DEADLINE)
    assert inspect.registered() == {worker: ["crash_once", "divide", "echo", "flaky"]}
    assert [queue["name"] for queue in inspect.active_queues()[worker]] == [
        app.conf.task_default_queue
    ]


def test_a_monitor_receives_task_events(app):
    sent = []
    with app.connection() as connection:
        receiver = app.events.Receiver(connection, routing_key="task.#")
        receiver.on_consume_ready = lambda *_, **__: sent.append(send(app, "echo", "watched"))
        succeeded = []
        receiver.handlers["task-succeeded"] = lambda event: succeeded.append(event["uuid"])
        for _ in receiver.itercapture(timeout=DEADLINE):
            if sent[0].id in succeeded:
                break
    assert sent[0].get(DEADLINE) == "watched"
    assert sent[0].id in succeeded
