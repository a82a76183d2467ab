"""The client for threads and gevent."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar, Unpack

from ._base import BaseClient, BaseGroup, BaseLease, Holding
from ._core import requests_for
from ._errors import InvalidArgumentError, LockBusyError
from ._held import leave_block, release
from ._info import LockInfo
from ._request import Options, Request
from ._waiting import BLOCKING, run


class _Holding(Holding):
    def renew(self) -> None:
        """Extends it now. Raises LeaseLostError if it has ended."""
        for each in self._held:
            run(each.renew(BLOCKING))

    def release(self, *, cooldown: float = 0) -> bool:
        """Returns whether it had lasted. The lock stays taken for `cooldown` seconds. It is safe to repeat."""
        return run(release(BLOCKING, self._held, cooldown))

    def _block(self) -> Iterator[Self]:
        try:
            for each in self._held:
                each.is_in_block = True
            yield self
        except BaseException as error:
            run(leave_block(BLOCKING, self._held, error))
            raise
        run(leave_block(BLOCKING, self._held, None))


class Lease(_Holding, BaseLease):
    """One hold on a lock."""


class LeaseGroup(_Holding, BaseGroup[Lease]):
    """Leases by their names. The group is lost if any of them is."""


H = TypeVar("H", bound=_Holding)
F = TypeVar("F", bound=Callable[..., Any])


@contextmanager
def _holding(acquire: Callable[[], H]) -> Iterator[H]:
    yield from acquire()._block()


class _Block(Generic[H]):
    """A `with` block, or a decorator for a function that has done its work when it returns."""

    def __init__(self, acquire: Callable[[], H]) -> None:
        self._manager = _holding(acquire)

    def __enter__(self) -> H:
        return self._manager.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._manager.__exit__(*error)

    def __call__(self, work: F) -> F:
        if inspect.iscoroutinefunction(work) or inspect.isgeneratorfunction(work) or inspect.isasyncgenfunction(work):
            raise InvalidArgumentError(
                "a coroutine or a generator would run after the release: take the lock inside it,"
                " with fenceline.aio if it is async"
            )
        return self._manager(work)


class LockClient(BaseClient):
    def lock(self, name: str, **options: Unpack[Options]) -> _Block[Lease]:
        """Holds the lock during a block or a decorated function. Raises LeaseLostError if the lease didn't last."""
        return _Block(lambda: self.acquire(name, **options))

    def lock_all(self, names: Iterable[str], **options: Unpack[Options]) -> _Block[LeaseGroup]:
        return _Block(lambda: self.acquire_all(names, **options))

    def acquire(self, name: str, **options: Unpack[Options]) -> Lease:
        """Raises LockBusyError if the lock is still taken when the wait ends."""
        return Lease(run(self._core.acquire_all(BLOCKING, [Request(name, **options)])))

    def try_acquire(self, name: str, **options: Unpack[Options]) -> Lease | None:
        """Returns None if the lock is taken. By default it doesn't wait."""
        options.setdefault("wait", 0)
        try:
            return self.acquire(name, **options)
        except LockBusyError:
            return None

    def acquire_all(self, names: Iterable[str], **options: Unpack[Options]) -> LeaseGroup:
        """Takes all the locks or none, within one wait, in an order that rules out a deadlock."""
        held = run(self._core.acquire_all(BLOCKING, requests_for(names, options)))
        return LeaseGroup([Lease([each]) for each in held])

    def inspect(self, name: str) -> LockInfo:
        return run(self._core.inspect(BLOCKING, name))

    def list(self, prefix: str = "") -> Iterator[LockInfo]:
        """The locks that have a holder or a waiter, in the byte order of their names."""
        page_token = ""
        while True:
            locks, page_token = run(self._core.page(BLOCKING, prefix, page_token))
            yield from locks
            if not page_token:
                return

    def force_release(self, name: str, fencing_token: int, *, immediate: bool = False, reason: str = "") -> bool:
        """Revokes somebody else's lease, and returns whether there was one. It ends at its deadline by default."""
        return run(self._core.force_release(BLOCKING, name, fencing_token, immediate, reason))

    def close(self) -> None:
        """Ends the waits, stops renewing and tells the holders. It frees no lock, and a release still works."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
