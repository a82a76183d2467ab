"""Threads, gevent, forks and Celery, each in a process of its own."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import celery
import pytest
import redis
from testbed import ROOT, until

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize(
    ("kind", "buyers", "has_tls"), [pytest.param("threads", 1500, False, marks=pytest.mark.slow), ("gevent", 100, True)]
)
def test_a_crowd_waits_for_one_lock_at_once(address, tls_gateway, name, kind, buyers, has_tls):
    command = [sys.executable, PROGRAMS / "crowd.py", kind, name, str(buyers)]
    env = os.environ | (tls_gateway if has_tls else {})
    assert int(subprocess.check_output(command, env=env, timeout=40)) == buyers


@pytest.mark.parametrize("kind", ["threads", "gevent", "no hooks"])
def test_a_child_has_nothing_of_its_parents(locks, name, kind):
    locks.acquire(f"{name}taken")
    command = [sys.executable, "-W", "ignore::DeprecationWarning", PROGRAMS / "forks.py", kind, name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = json.loads(parent.stdout.readline())
        assert child["seen"] == ["LOST", 0, "LOST", False, None]
        until(lambda: locks.inspect(f"{name}child").holders[0].held > 1.1)
        assert locks.inspect(f"{name}child").holders[0].owner.endswith(f":{child['pid']}")
        assert locks.inspect(name).holders[0].owner.endswith(f":{parent.pid}")
        assert locks.inspect(f"{name}taken").waiters == 1

        parent.kill()
        until(lambda: not locks.inspect(name).holders)
        if kind != "no hooks":
            until(lambda: not locks.inspect(f"{name}taken").waiters)
        assert locks.inspect(f"{name}child").holders


def test_the_celery_recipe_runs_a_task_once_among_its_workers(address, testbed):
    url = testbed.redis()["url"]
    app, server = celery.Celery(broker=url, backend=url, set_as_current=False), redis.from_url(url)
    with contextlib.ExitStack() as workers:
        for pool in ("prefork", "gevent"):
            flags = f"--app tasks worker --pool {pool} --concurrency 3 --hostname {pool} --without-mingle"
            command = [sys.executable, "-m", "celery", *flags.split()]
            env = os.environ | {"BROKER_URL": url, "C_FORCE_ROOT": "1"}
            worker = workers.enter_context(subprocess.Popen(command, cwd=ROOT / "examples/celery", env=env))
            workers.callback(worker.terminate)
        until(lambda: len(app.control.ping(timeout=0.2)) == 2, timeout=60)

        def send(day, copies):
            results = [app.send_task("tasks.send_report", [day]) for _ in range(copies)]
            return sorted(each.get(timeout=30) for each in results)

        assert send("monday", 30) == ["sent"] + ["skipped"] * 29
        assert send("monday", 1) + send("tuesday", 1) == ["skipped", "sent"]
    assert server.lrange("reports", 0, -1) == [b"monday", b"tuesday"]
