"""The real clients with their locks in memory. They are for tests: they keep no other process out."""

from typing import Self

from . import aio
from ._base import BaseClient
from ._blocking import LockClient
from ._call import Transport
from ._memory import Memory
from ._waiting import BLOCKING, run

__all__ = ["AsyncFakeLockClient", "FakeLockClient"]


class _Fake(BaseClient):
    def __init__(self) -> None:
        super().__init__("127.0.0.1", token="", tls=False)
        self._memory = Memory()
        self._family = [self]

    def _transport(self) -> Transport:
        return self._memory

    def rival(self) -> Self:
        """A new client of the same locks, like another instance of the application."""
        rival = type(self)()
        rival._memory, rival._family = self._memory, self._family
        self._family.append(rival)
        return rival

    def take_away(self, name: str) -> None:
        """Ends every lease on a name. As with a gateway, its holders know before anybody else gets the lock."""
        tokens = [holder.fencing_token for holder in run(self._core.inspect(BLOCKING, name)).holders]
        if not tokens:
            raise AssertionError(f"nobody holds {name!r}")
        for immediate in (False, True):
            for token in tokens:
                run(self._core.force_release(BLOCKING, name, token, immediate, ""))
            for held in [each for client in self._family for each in client._core.leases.copy()]:
                if held.fencing_token in tokens:
                    run(held.confirm(BLOCKING))


class FakeLockClient(_Fake, LockClient):
    """Stands in for `fenceline.LockClient`. Leases run out and are renewed in real time."""


class AsyncFakeLockClient(_Fake, aio.LockClient):
    """Stands in for `fenceline.aio.LockClient`."""
