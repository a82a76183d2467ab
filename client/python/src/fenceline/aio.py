"""The client for asyncio. Its methods are those of `fenceline.LockClient`, and it belongs to no one loop."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Self, Unpack

from ._base import BaseClient, BaseGroup, BaseLease, Holding
from ._core import requests_for
from ._errors import LockBusyError, LockError
from ._held import leave_block, release
from ._info import LockInfo
from ._request import Options, Request
from ._waiting import ASYNCIO

__all__ = ["Lease", "LeaseGroup", "LockClient"]


class _Holding(Holding):
    async def renew(self) -> None:
        for each in self._held:
            await each.renew(ASYNCIO)

    async def release(self, *, cooldown: float = 0) -> bool:
        return await release(ASYNCIO, self._held, cooldown)

    @asynccontextmanager
    async def _block(self) -> AsyncIterator[Self]:
        """A time-out that a loss sets off. So it nests with other cancellations as `asyncio.timeout` does."""
        loop, scope, is_inside = asyncio.get_running_loop(), asyncio.timeout(None), True

        def interrupt() -> None:
            if is_inside:
                scope.reschedule(0)

        def on_lost(_: LockError) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(interrupt)

        try:
            async with scope:
                for each in self._held:
                    each.is_in_block = True
                self.on_lost(on_lost)
                yield self
        except BaseException as error:
            is_inside = False
            if isinstance(error, (asyncio.CancelledError, TimeoutError)):
                for each in self._held:
                    if each.tie:
                        each.tie.abandon()
            was_interrupted = scope.expired() and isinstance(error, TimeoutError)
            await leave_block(ASYNCIO, self._held, None if was_interrupted else error)
            raise
        is_inside = False
        await leave_block(ASYNCIO, self._held, None)


class Lease(_Holding, BaseLease):
    """One hold on a lock."""


class LeaseGroup(_Holding, BaseGroup[Lease]):
    """Leases by their names. The group is lost if any of them is."""


class LockClient(BaseClient):
    @asynccontextmanager
    async def lock(self, name: str, **options: Unpack[Options]) -> AsyncIterator[Lease]:
        """Holds the lock during a block. A loss cancels the block, which then raises LeaseLostError."""
        async with (await self.acquire(name, **options))._block() as lease:
            yield lease

    @asynccontextmanager
    async def lock_all(self, names: Iterable[str], **options: Unpack[Options]) -> AsyncIterator[LeaseGroup]:
        async with (await self.acquire_all(names, **options))._block() as group:
            yield group

    async def acquire(self, name: str, **options: Unpack[Options]) -> Lease:
        """If it is cancelled, it leaves the queue, and releases a grant that was on its way."""
        return Lease(await self._core.acquire_all(ASYNCIO, [Request(name, **options)]))

    async def try_acquire(self, name: str, **options: Unpack[Options]) -> Lease | None:
        options.setdefault("wait", 0)
        try:
            return await self.acquire(name, **options)
        except LockBusyError:
            return None

    async def acquire_all(self, names: Iterable[str], **options: Unpack[Options]) -> LeaseGroup:
        held = await self._core.acquire_all(ASYNCIO, requests_for(names, options))
        return LeaseGroup([Lease([each]) for each in held])

    async def inspect(self, name: str) -> LockInfo:
        return await self._core.inspect(ASYNCIO, name)

    async def list(self, prefix: str = "") -> AsyncIterator[LockInfo]:
        page_token = ""
        while True:
            locks, page_token = await self._core.page(ASYNCIO, prefix, page_token)
            for lock in locks:
                yield lock
            if not page_token:
                return

    async def force_release(self, name: str, fencing_token: int, *, immediate: bool = False, reason: str = "") -> bool:
        return await self._core.force_release(ASYNCIO, name, fencing_token, immediate, reason)

    async def close(self) -> None:
        self._close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
