"""Forks while it holds one lock and waits for another. The child reports, and both then wait for input."""

import sys

if sys.argv[1] == "gevent":
    from gevent import monkey

    monkey.patch_all()

import contextlib
import ctypes
import json
import os
import select
import threading
import time

from fenceline import LockClient, LockError

kind, name = sys.argv[1:]
locks = LockClient()


def wait():
    with contextlib.suppress(LockError):
        locks.acquire(f"{name}taken", wait=600)


def code_of(call):
    try:
        return call()
    except LockError as error:
        return error.code


def live_on():
    os.close(1)  # If the child fails, its reader sees the end.
    select.select([sys.stdin], [], [])
    os._exit(0)


def hold():
    global lease
    with locks.lock(name, ttl=1) as lease:
        threading.Thread(target=wait, daemon=True).start()
        while not locks.inspect(f"{name}taken").waiters:
            time.sleep(0.01)
        # uWSGI forks in C, and runs none of Python's hooks.
        if ctypes.PyDLL(None).fork() if kind == "no hooks" else os.fork():
            live_on()


seen = [code_of(hold), lease.remaining(), code_of(lease.renew), lease.release(), locks.try_acquire(name)]
locks.acquire(f"{name}child", ttl=1)
print(json.dumps({"pid": os.getpid(), "seen": seen}), flush=True)
live_on()
