"""A Celery application, shared by the tests and the worker that they start."""

import os
import sys

from celery import Celery


def create_app(queue_type):
    app = Celery("shop", broker=os.environ["AMQP_URL"], backend="rpc://", set_as_current=False)
    app.conf.update(
        task_default_queue=f"shop.{queue_type}",
        task_default_queue_type=queue_type,
        # With quorum queues the broker does the delaying, which needs a topic exchange.
        task_default_exchange_type="topic" if queue_type == "quorum" else "direct",
        broker_transport_options={"confirm_publish": True},
        # With a prefetch of 1, a single task that waits for its time would hold up all others.
        worker_concurrency=1,
        worker_prefetch_multiplier=1,
        worker_send_task_events=True,
    )

    @app.task(name="echo", shared=False)
    def echo(value):
        return value

    @app.task(name="divide", shared=False)
    def divide(dividend, divisor):
        return dividend / divisor

    @app.task(name="flaky", bind=True, max_retries=2, shared=False)
    def flaky(task, failures):
        if task.request.retries < failures:
            raise task.retry(exc=ConnectionError("not yet"), countdown=1)
        return task.request.retries

    @app.task(
        name="crash_once", bind=True, acks_late=True, reject_on_worker_lost=True, shared=False
    )
    def crash_once(task):
        if not task.request.delivery_info["redelivered"]:
            os._exit(1)
        return "redelivered"

    return app


if __name__ == "__main__":
    queue_type = sys.argv[1]
    create_app(queue_type).worker_main(["worker", "-l", "info", "-n", f"{queue_type}@shop"])
