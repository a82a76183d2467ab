"""Which leases belong to which transactions, and to the current request or job."""

import threading
from contextvars import ContextVar

from django.conf import settings
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper as Database

from .._errors import LockError
from .._held import Held, release
from .._process import log, now
from .._waiting import BLOCKING, Io, run

taken_here: ContextVar[tuple["Tie", ...]] = ContextVar("fenceline", default=())


def has(safeguard: str) -> bool:
    return safeguard not in getattr(settings, "FENCELINE_WITHOUT", ())


def in_transaction() -> list[Database]:
    """Without TestCase's transactions, which never commit."""
    return [
        each
        for each in connections.all(initialized_only=True)
        if each.in_atomic_block
        and not each.closed_in_transaction
        and not any(getattr(block, "_from_testcase", False) for block in each.atomic_blocks)
    ]


def ties_of(database: Database) -> list["Tie"]:
    ties: list[Tie] = vars(database).setdefault("_fenceline_ties", [])
    return ties


def open_ties() -> list["Tie"]:
    return [tie for each in in_transaction() for tie in ties_of(each) if not tie.held.is_inherited]


def in_use() -> list["Tie"]:
    ties = [tie for tie in taken_here.get() if not tie.held.is_inherited]
    return [tie for tie in ties if tie.is_abandoned or not (tie.is_kept or tie.held.is_released)]


class Tie:
    """Binds a lease to the transactions in which it was taken or released."""

    def __init__(self, held: Held) -> None:
        self.held, self.is_kept, self.is_abandoned = held, False, False
        self._databases: set[Database] = set()
        self._mutex = threading.RLock()

    def bind(self, *committing: Database) -> None:
        with self._mutex:
            for database in {*in_transaction(), *committing} - self._databases:
                self._databases.add(database)
                ties_of(database).append(self)

    def abandon(self) -> None:
        """Its asyncio block was cut short. The threads that it started run on, with copies of this context."""
        self.is_abandoned = True
        taken_here.set(tuple(tie for tie in taken_here.get() if tie is not self))

    def keep(self) -> bool:
        """Puts a release off until the transactions end. The next holder would otherwise read old rows."""
        with self._mutex:
            self.bind()
            self.is_kept = bool(self._databases) and has("outlast_transaction")
            if self.is_kept:
                self.held = self.held.heir(self.held.request)
            return self.is_kept

    def unbind(self, database: Database) -> None:
        with self._mutex:
            self._databases.discard(database)
            if self._databases or not self.is_kept:
                return
        try:
            run(self.free(BLOCKING))
        except LockError as error:  # The transaction has ended, so its caller must not see a failure.
            log.warning("the release of %r will be sent again: %s", self.held.request.name, error)

    async def free(self, io: Io) -> None:
        self.is_kept = False
        self.held.let_go(max(self.held.free_at - now(), 0), may_be_kept=False)
        await release(io, [self.held])


def start_job(**_: object) -> None:
    """Earlier leases of this thread stop guarding commits, except those of `with` blocks that are still open."""
    taken_here.set(tuple(tie for tie in in_use() if tie.held.is_in_block and not tie.is_abandoned))
