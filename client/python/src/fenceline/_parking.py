"""One thread reads the heartbeats of all blocked waiters, which sleep meanwhile.

If a thousand threads each woke for their own, they would starve the renewals in their fight for the GIL.
"""

import functools
import select
import threading
from collections.abc import Callable
from dataclasses import dataclass

from ._connection import Connection
from ._process import Process, now, start_thread, this_process

QUIET = 1.25
"""A waiter is woken if it has had no heartbeat for this long."""
_SWEEP = 0.2


@dataclass(eq=False)
class _Spot:
    connection: Connection
    may_sleep: Callable[[], bool]
    heard_at: float
    woken: threading.Event


class _Parking:
    def __init__(self, _: Process) -> None:
        self._mutex = threading.RLock()
        self._spots: dict[int, _Spot] = {}
        self._poll = select.epoll()
        self._is_served = False

    def park(self, connection: Connection, may_sleep: Callable[[], bool]) -> None:
        number, spot = connection.socket.fileno(), _Spot(connection, may_sleep, now(), threading.Event())
        try:
            with self._mutex:
                if not self._is_served:
                    start_thread(self._serve)
                    self._is_served = True
                self._poll.register(number, select.EPOLLIN)
                self._spots[number] = spot
            spot.woken.wait()
        finally:
            self._wake(number)

    def _wake(self, number: int) -> None:
        with self._mutex:
            if spot := self._spots.pop(number, None):
                self._poll.unregister(number)
                spot.woken.set()

    def _wake_unless(self, number: int, test: Callable[[_Spot], bool]) -> None:
        try:
            if (spot := self._spots.get(number)) and not test(spot):
                self._wake(number)
        except Exception:  # The waiter meets the same failure, and deals with it.
            self._wake(number)

    def _serve(self) -> None:
        swept_at = now()
        while True:
            events = self._poll.poll(_SWEEP / 4)
            with self._mutex:
                for number, _ in events:
                    self._wake_unless(number, _is_only_heartbeat)
                if now() >= swept_at + _SWEEP:
                    swept_at = now()
                    for number in list(self._spots):
                        self._wake_unless(number, lambda spot: now() < spot.heard_at + QUIET and spot.may_sleep())
                if not self._spots:
                    self._is_served = False
                    return


def _is_only_heartbeat(spot: _Spot) -> bool:
    if spot.connection.advance():
        spot.heard_at = now()
    return spot.connection.response is not None and spot.connection.response.body is None


_parking_of = functools.cache(_Parking)


def park(connection: Connection, may_sleep: Callable[[], bool]) -> bool:
    """Blocks until the connection needs its caller again, or `may_sleep` fails. Returns false if it can't."""
    if not hasattr(select, "epoll"):  # gevent removes it, and its greenlets don't fight.
        return False
    _parking_of(this_process()).park(connection, may_sleep)
    return True
