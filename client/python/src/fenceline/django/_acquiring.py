"""Taking a lock while a transaction may be open."""

import contextlib
import copy
import random
from collections.abc import Callable

from .._core import Core
from .._errors import DeadlockError, LeaseLostError, LockBusyError, LockError
from .._held import Held
from .._process import now
from .._request import Request
from .._waiting import BLOCKING, Io, run
from ._ties import Tie, has, in_transaction, in_use, open_ties, taken_here

_STALL = 2
_LONG_STALL = 30  # For a cycle that closes through something unseen, such as a row's lock.


class Transactions:
    """What every client calls when it takes a lock."""

    def follow(self, leases: list[Held]) -> None:
        ties = []
        for held in leases:
            held.tie = held.tie or Tie(held)
            held.tie.bind()
            ties += [] if held.request.long_lived else [held.tie]
        names = {held.request.name for held in leases}
        # A lease that was left to run out is replaced by the next one of its name.
        earlier = [
            tie
            for tie in in_use()
            if tie not in ties and (tie.held.request.name not in names or tie.held.is_in_block or tie.held.remaining())
        ]
        taken_here.set((*earlier, *ties))

    async def take_again(self, io: Io, core: Core, request: Request) -> Held | None:
        for tie in open_ties():
            kept = tie.held
            if not tie.is_kept or kept.request.name != request.name or not _share_locks(kept.core, core):
                continue
            if kept.free_at > now():
                raise LockBusyError(f"this transaction has released {request.name!r} with a cooldown")
            had, wanted = ((each.terms.get("mode"), each.terms.get("maxHolders")) for each in (kept.request, request))
            if had[0] and had != wanted:
                raise DeadlockError(f"this transaction keeps {request.name!r} in another mode: take it exclusively")
            try:
                await kept.renew(io, request.ttl)
            except LeaseLostError:
                await tie.free(io)
                continue
            again = copy.copy(request)
            again.identity, again.terms = kept.request.identity, kept.request.terms
            tie.held, tie.is_kept = kept.heir(again), False
            return tie.held
        return None

    def deadlock_check(self, core: Core, name: str) -> Callable[[], None] | None:
        """Nobody sees the whole cycle. Its signs are a holder that stays, and somebody who waits for us."""
        if not in_transaction() or not has("deadlock_check"):
            return None
        held = [tie.held for tie in open_ties() + in_use() if tie.held.remaining()]
        # Waits in the order of the names form no cycle.
        suspects = {each.request.name for each in held if each.request.name > name and _share_locks(each.core, core)}
        started_at = now()
        look_at = started_at + _STALL

        def cycle() -> str | None:
            holders = run(core.inspect(BLOCKING, name)).holders
            stall = min((0 if each.ending else min(each.held, now() - started_at) for each in holders), default=0)
            for suspect in suspects if stall >= _STALL else ():
                if stall >= _LONG_STALL or run(core.inspect(BLOCKING, suspect)).waiters:
                    return suspect
            return None

        def look() -> None:
            nonlocal look_at
            if now() < look_at:
                return
            kept = None
            with contextlib.suppress(LockError):  # The wait itself reports an outage.
                kept = cycle()
            look_at = now() + random.uniform(0.25, 1)
            if kept:
                raise DeadlockError(
                    f"deadlock: this transaction waits for {name!r} and keeps {kept!r}, which the holder may be"
                    " waiting for. Take them with lock_all, or in the order of their names"
                )

        return look if suspects else None


def _share_locks(one: Core, other: Core) -> bool:
    return one.transport.deployment == other.transport.deployment
