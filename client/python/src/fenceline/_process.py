"""The clock, the threads and the sockets of one process. A forked child gets its own.

`threading` is looked up only when it is needed, since gevent may patch it after this is imported.
"""

import functools
import heapq
import itertools
import logging
import os
import socket
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

Job = Callable[[], object]
log = logging.getLogger("fenceline")

# Unlike time.monotonic, this runs on while the machine is suspended, as a lease does.
now = functools.partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def start_thread(job: Job) -> None:
    threading.Thread(target=job, name="fenceline", daemon=True).start()


def _run_logged(job: Job) -> None:
    try:
        job()
    except Exception:
        log.exception("a background job failed")


class Timers:
    """Runs jobs that never block, on one thread, which ends when it has nothing to wait for."""

    def __init__(self) -> None:
        self._mutex = threading.RLock()
        self._changed = threading.Condition(self._mutex)
        self._alarms: list[list[Any]] = []
        self._order = itertools.count()
        self._wakes_at: float | None = None

    def at(self, when: float, job: Job) -> Job:
        """Returns the function that cancels the job."""
        alarm = [when, next(self._order), job]
        with self._mutex:
            heapq.heappush(self._alarms, alarm)
            if self._wakes_at is None:
                start_thread(self._serve)
                self._wakes_at = 0
            elif when < self._wakes_at:
                self._changed.notify()
        return functools.partial(alarm.__setitem__, 2, None)

    def _serve(self) -> None:
        while job := self._next_due():
            _run_logged(job)

    def _next_due(self) -> Job | None:
        alarms = self._alarms
        with self._mutex:
            while alarms:
                while alarms and (alarms[0][2] is None or alarms[0][0] <= now()):
                    job: Job | None = heapq.heappop(alarms)[2]
                    if job:
                        return job
                # It stays for a second with no alarm too, so that short leases in a row don't wake it.
                self._wakes_at = min(alarms[0][0], now() + 1) if alarms else now() + 1
                self._changed.wait(self._wakes_at - now())
            self._wakes_at = None
            return None


class Workers:
    """Runs jobs that block, the most urgent first. Unlike an executor, it keeps no process alive."""

    def __init__(self, most: int) -> None:
        self._free = most
        self._mutex = threading.RLock()
        self._jobs: list[tuple[float, int, Job]] = []
        self._order = itertools.count()

    def submit(self, deadline: float, job: Job) -> None:
        with self._mutex:
            heapq.heappush(self._jobs, (deadline, next(self._order), job))
            if self._free:
                start_thread(self._serve)
                self._free -= 1

    def _serve(self) -> None:
        while True:
            with self._mutex:
                if not self._jobs:
                    self._free += 1
                    return
                job = heapq.heappop(self._jobs)[2]
            _run_logged(job)


class Process:
    def __init__(self) -> None:
        self.owner = f"{socket.gethostname()[:64]}:{os.getpid()}"
        self.timers = Timers()
        self.sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


# By process id, since some servers fork without running Python's hooks.
_processes: dict[int, Process] = {}


def this_process() -> Process:
    pid = os.getpid()
    return _processes.get(pid) or _processes.setdefault(pid, Process())


def _leave_parent() -> None:
    """A child that kept a socket open would keep its dead parent in a lock's queue."""
    while _processes:
        for inherited in list(_processes.popitem()[1].sockets):
            inherited.close()


os.register_at_fork(after_in_child=_leave_parent)
