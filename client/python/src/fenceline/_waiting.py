"""The only code that differs between threads and asyncio: how to wait.

All the client's logic is coroutines that take an `Io`. With `BLOCKING` they never suspend, so `run` needs no loop.
"""

import asyncio
import concurrent.futures
import select
from collections.abc import Coroutine, Sequence
from typing import Any, Protocol, TypeVar

from ._connection import Connection

T = TypeVar("T")
C = TypeVar("C", bound=Connection)
Signal = concurrent.futures.Future[None]

SLICE = 0.25
"""No wait is longer, so a call soon notices that it was cancelled or that its process was paused."""


def new_signal() -> Signal:
    signal = Signal()
    signal.set_running_or_notify_cancel()  # Now no waiter can cancel it for the others.
    return signal


class Io(Protocol):
    async def ready(self, connections: Sequence[C], timeout: float) -> list[C]:
        """Returns those that can advance."""

    async def wait(self, signal: Signal, timeout: float) -> None: ...


class _Blocking:
    async def ready(self, connections: Sequence[C], timeout: float) -> list[C]:
        poll = select.poll()
        by_number = {each.socket.fileno(): each for each in connections}
        for number, each in by_number.items():
            poll.register(number, select.POLLOUT if each.wants_to_write else select.POLLIN)
        return [by_number[number] for number, _ in poll.poll(timeout * 1000)]

    async def wait(self, signal: Signal, timeout: float) -> None:
        concurrent.futures.wait([signal], timeout)


class _Asyncio:
    async def ready(self, connections: Sequence[C], timeout: float) -> list[C]:
        loop = asyncio.get_running_loop()
        woken = loop.create_future()
        ready: dict[C, None] = {}

        def wake(connection: C | None = None) -> None:
            if connection:
                ready[connection] = None
            if not woken.done():
                woken.set_result(None)

        timer = loop.call_later(timeout, wake)
        for each in connections:
            (loop.add_writer if each.wants_to_write else loop.add_reader)(each.socket.fileno(), wake, each)
        try:
            await woken
        finally:
            timer.cancel()
            for each in connections:
                (loop.remove_writer if each.wants_to_write else loop.remove_reader)(each.socket.fileno())
        return list(ready)

    async def wait(self, signal: Signal, timeout: float) -> None:
        waiter = asyncio.wrap_future(signal)
        try:
            await asyncio.wait([waiter], timeout=timeout)
        finally:
            waiter.cancel()


BLOCKING: Io = _Blocking()
ASYNCIO: Io = _Asyncio()


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise AssertionError("a blocking call was suspended")
