"""A task that runs once among all workers, however often it is sent."""

import os

from celery import Celery
from fenceline import LockBusyError, LockClient
from redis import Redis

BROKER_URL = os.environ.get("BROKER_URL", "redis://127.0.0.1:6379")

app = Celery("tasks", broker=BROKER_URL, backend=BROKER_URL)
locks = LockClient()
outbox = Redis.from_url(BROKER_URL)


@app.task
def send_report(day):
    try:
        with locks.lock(f"report:{day}", wait=0) as lease:
            outbox.rpush("reports", day)  # Your work goes here. The lease is renewed while it runs.
            lease.release(cooldown=24 * 3600)  # Only after a success, so a failed task can run again.
    except LockBusyError:
        return "skipped"
    return "sent"
