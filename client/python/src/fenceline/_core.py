"""What one client does in one process, for threads and asyncio alike."""

import contextlib
import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from ._call import Call, Transport
from ._errors import ClientClosedError, InvalidArgumentError, LockError, UnavailableError
from ._held import Held, margin, release
from ._info import LockInfo, lock_info
from ._process import Job, Workers, now, this_process
from ._request import Options, Request, count, lock_name, text, to_ms
from ._waiting import BLOCKING, SLICE, Io, run

if TYPE_CHECKING:
    from .django._acquiring import Transactions

_RESEND_PAUSE = 1
_GROUP_LAG = 0.01  # A lease of a new group is renewed if it ends this part of its length before the last one.


class Core:
    transactions: ClassVar["Transactions | None"] = None

    def __init__(self, transport: Transport, retry: float) -> None:
        self.transport, self.retry, self.process = transport, retry, this_process()
        self.leases: set[Held] = set()
        self.renewers, self._releasers = Workers(64), Workers(4)
        self._is_closed = False

    async def acquire_all(self, io: Io, requests: list[Request]) -> list[Held]:
        """Takes them in their order, within the first one's wait."""
        leases: list[Held] = []
        auto_renew, wait_until = requests[0].auto_renew, now() + requests[0].wait
        try:
            for request in requests:
                if leases:
                    request.wait = max(wait_until - now(), 0)
                    # Even a fixed lease is renewed meanwhile, since its time is meant for the work.
                    leases[-1].request.auto_renew = True
                kept = self.transactions and await self.transactions.take_again(io, self, request)
                leases.append(kept or await self._acquire(io, request))
                leases[-1].start()
            for each in leases[:-1]:
                if each.safe_until < leases[-1].safe_until - each.request.ttl * _GROUP_LAG:
                    await each.renew(io)
                each.request.auto_renew = auto_renew
            self._check_open()
            for each in leases[:-1]:
                each.check()
        except BaseException as error:
            if isinstance(error, LockError) and not isinstance(error, UnavailableError):
                with contextlib.suppress(LockError):
                    await release(io, leases)
            else:
                for each in leases:
                    each.release_later()
            raise
        if self.transactions:
            self.transactions.follow(leases)
        return leases

    async def _acquire(self, io: Io, request: Request) -> Held:
        """All attempts use one lease token, so a retry never makes a second place or lease."""
        held: Held | None = None
        has_failed = False
        look_for_deadlock = self.transactions and self.transactions.deadlock_check(self, request.name)

        def check() -> None:
            self._check_open()
            if request.cancel and request.cancel.is_set():
                raise LockError(f"the wait for {request.name!r} was cancelled", "CANCELLED")
            if look_for_deadlock:
                look_for_deadlock()

        def on_late_answer(grant: dict[str, Any]) -> None:
            # While the caller has the lease or may yet get it, only the caller's own release may end this grant.
            fencing_token = int(grant.get("fencingToken", 0))
            if fencing_token and (has_failed or (held and held.is_released and fencing_token != held.fencing_token)):
                stray = copy.copy(request)
                stray.identity = {**request.identity, "fencingToken": str(fencing_token)}
                self.release_later(stray, now() + request.ttl)

        call = Call("Acquire", request.identity | request.terms, self.retry, check, request.wait)
        call.on_late_answer, call.may_park = on_late_answer, not look_for_deadlock
        wait_until, late_grants = now() + request.wait, 0
        try:
            while late_grants < 3 or now() < wait_until + self.retry:
                grant, sent_at = await self.transport.send(io, call)
                call.in_doubt = True
                length = (grant["waitedMs"] + grant["ttlMs"]) / 1000
                safe_until = sent_at + length - margin(length, request.ttl)
                if safe_until - now() >= request.ttl / 3:
                    held = Held(self, request, int(grant["fencingToken"]), sent_at + length, safe_until)
                    return held
                # Asking again renews the lease, or joins the queue if it has run out.
                call.wait, late_grants = max(wait_until - now(), 0), late_grants + 1
            raise UnavailableError(f"each grant arrived with too little left of its {request.ttl} s")
        except BaseException as error:
            has_failed = True
            if call.in_doubt:
                await self._give_back(io, request, at_once=not isinstance(error, (UnavailableError, GeneratorExit)))
            raise

    async def _give_back(self, io: Io, request: Request, at_once: bool) -> None:
        """It tries briefly before the caller goes on, since the process may be about to end."""
        cancel_resend = self.release_later(request, now() + max(request.ttl, self.retry), delay=SLICE * at_once)
        call, give_up_at = self.release_call(request, 0, SLICE), now() + SLICE

        def check() -> None:
            if now() >= give_up_at:
                raise call.unavailable()

        if at_once:
            call.check = check
            with contextlib.suppress(LockError):
                await self.transport.send(io, call)
                cancel_resend()

    def release_call(self, request: Request, free_at: float, retry: float) -> Call:
        cooldown = {"cooldownMs": max(to_ms(free_at - now()), 0)} if free_at else {}
        return Call("Release", {**request.identity, **cooldown}, retry)

    def release_later(self, request: Request, until: float, free_at: float = 0, delay: float = 0) -> Job:
        """Sends a release in the background until its lease must have ended. Returns what cancels that."""

        def send() -> None:
            try:
                if now() < until:
                    run(self.transport.send(BLOCKING, self.release_call(request, free_at, SLICE)))
            except LockError as error:
                # A refused token may be replaced soon.
                if error.code in ("UNAVAILABLE", "RESOURCE_EXHAUSTED", "UNAUTHENTICATED"):
                    self.release_later(request, until, free_at, _RESEND_PAUSE)

        if self.process is not this_process():
            return lambda: None
        return self.process.timers.at(now() + delay, lambda: self._releasers.submit(now(), send))

    async def inspect(self, io: Io, name: str) -> LockInfo:
        return lock_info((await self._ask(io, "Inspect", name=lock_name(name)))["lock"])

    async def page(self, io: Io, prefix: str, page_token: str) -> tuple[list[LockInfo], str]:
        page = await self._ask(io, "ListLocks", prefix=text("prefix", prefix, 512), pageToken=page_token)
        return [lock_info(lock) for lock in page["locks"]], page["nextPageToken"]

    async def force_release(self, io: Io, name: str, fencing_token: int, immediate: bool, reason: str) -> bool:
        lease = {"name": lock_name(name), "fencingToken": count("fencing_token", fencing_token, 2**53)}
        answer = await self._ask(io, "ForceRelease", **lease, immediate=immediate, reason=text("reason", reason, 256))
        return bool(answer["released"])

    def close(self) -> None:
        self._is_closed = True
        self.transport.close()
        for each in self.leases.copy():
            each.stop(ClientClosedError("the client was closed"))

    async def _ask(self, io: Io, method: str, **message: object) -> dict[str, Any]:
        return (await self.transport.send(io, Call(method, message, self.retry, self._check_open))).message

    def _check_open(self) -> None:
        if self._is_closed:
            raise ClientClosedError("the client was closed")


def requests_for(names: Iterable[str], options: Options) -> list[Request]:
    """In the order of their UTF-8 bytes, as in every client, so that two callers can't deadlock."""
    distinct = set() if isinstance(names, str) else {lock_name(name) for name in names}
    if not distinct:
        raise InvalidArgumentError("names must be a list of at least one name")
    return [Request(name, **options) for name in sorted(distinct)]
