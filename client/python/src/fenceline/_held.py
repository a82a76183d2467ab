"""One lease: its time, its renewals and its release."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ._call import SILENCE, Call
from ._errors import LeaseLostError, LockError, UnavailableError
from ._process import Job, now, start_thread, this_process
from ._request import MAX_TTL, MIN_TTL, Request, seconds, to_ms
from ._waiting import BLOCKING, Io, run

if TYPE_CHECKING:
    from ._core import Core
    from .django._ties import Tie

_MAX_INTERVAL = 10  # So a holder soon learns of a revocation.


def margin(length: float, ttl: float) -> float:
    """For a timer that fires late, and for a clock that runs 0.1% slower than Redis's."""
    return min(ttl / 10, 1) + length / 1000


class Held:
    loss: LockError | None = None
    """Why the work has to stop. A lost lease never comes back, whatever answer arrives later."""
    has_ended = False
    """It ran out or was revoked. Closing the client is a loss that doesn't end it."""
    is_released = False
    is_in_block = False
    free_at = 0.0
    """The end of its cooldown."""
    tie: "Tie | None" = None

    _is_settled = False  # No release remains to be sent.
    _releases_sent = 0
    _is_renewing = False
    _renewal: Call | None = None
    _failure: LockError | None = None
    _cancel_alarm: Job | None = None

    def __init__(self, core: "Core", request: Request, fencing_token: int, ends_at: float, safe_until: float) -> None:
        self.core, self.request, self.fencing_token = core, request, fencing_token
        self.ends_at, self.safe_until = ends_at, safe_until
        self._mutex = threading.RLock()
        self._listeners: list[Callable[[LockError], object]] = []

    def start(self) -> None:
        self.core.leases.add(self)
        # A lease that a transaction takes again may have more than its new length left.
        self._wake_at(min(self.ends_at - self.request.ttl, now()) + self._interval())

    @property
    def is_inherited(self) -> bool:
        return self.core.process is not this_process()

    def remaining(self) -> float:
        if self.is_inherited:
            self.loss = LeaseLostError(f"the lease on {self.request.name!r} belongs to the parent process")
            return 0
        with self._mutex:
            if self.is_released or self.loss:
                return 0
            if (left := self.safe_until - now()) > 0:
                return left
            self._expire()
            return 0

    def check(self) -> None:
        if not self.remaining():
            self.raise_loss()
            raise LeaseLostError(f"the lease on {self.request.name!r} was released", "RELEASED")

    def raise_loss(self, cause: BaseException | None = None) -> None:
        if loss := self.loss:  # Several threads may raise it, so each gets a copy.
            raise type(loss)(str(loss)) from cause or loss.__cause__

    def on_lost(self, listener: Callable[[LockError], object]) -> None:
        if not self.is_inherited:
            with self._mutex:
                self._listeners.append(listener)
                if self.loss:
                    self.stop(self.loss)

    def stop(self, reason: LockError) -> None:
        """Stops renewing, and tells the holder to stop its work."""
        with self._mutex:
            loss = self.loss = self.loss or reason
            self._forget()
            listeners, self._listeners = self._listeners, []
        for listener in listeners:
            start_thread(lambda listener=listener: listener(loss))  # type: ignore[misc]

    async def renew(self, io: Io, ttl: float | None = None, retry: float | None = None) -> None:
        self.check()
        ttl = ttl or self.request.ttl
        call = Call("Renew", {**self.request.identity, "ttlMs": to_ms(ttl)}, retry or self.core.retry, self.check)
        call.patience = min(max(self.remaining() / 3, 0.05), SILENCE)
        self._renewal = call
        try:
            message, sent_at = await self.core.transport.send(io, call)
            if int(message["fencingToken"]) != self.fencing_token:
                raise UnavailableError("another lease was renewed")
        except LockError as error:
            if self.remaining():
                with self._mutex:
                    self._failure = error
                    if isinstance(error, LeaseLostError) and not self.is_released:
                        self._lose("has ended or was revoked", error)
            self.check()
            raise
        length = message["ttlMs"] / 1000
        with self._mutex:
            self.check()
            self._failure = self._renewal = None
            self.ends_at = max(self.ends_at, sent_at + length)
            self.safe_until = max(self.safe_until, sent_at + length - margin(length, max(ttl, self.request.ttl)))

    async def confirm(self, io: Io) -> None:
        """Only a gateway knows of a revocation. If none answers soon, this process's clock decides."""
        with contextlib.suppress(LockError):
            await self.renew(io, MIN_TTL, retry=MIN_TTL)
        self.remaining()

    def let_go(self, cooldown: float = 0, may_be_kept: bool = True) -> None:
        """The part of a release that needs no gateway."""
        if self.is_inherited:
            self.remaining()
            self._is_settled = self.has_ended = True
            return
        with self._mutex:
            if self.is_released:
                return
            if now() >= self.safe_until:
                self._expire()
            self.is_released, self.free_at = True, cooldown and now() + cooldown
            self._forget()
            self._is_settled = bool(may_be_kept and self.tie and self.tie.keep())

    def heir(self, request: Request) -> "Held":
        """Passes the lease on to a new object. This one counts as released, though nothing is sent."""
        self.let_go(may_be_kept=False)
        self._is_settled = True
        heir = Held(self.core, request, self.fencing_token, self.ends_at, self.safe_until)
        heir.loss, heir.has_ended, heir.free_at, heir.tie = self.loss, self.has_ended, self.free_at, self.tie
        if not heir.loss:
            heir.start()
        return heir

    async def send_release(self, io: Io) -> None:
        """A lost lease is released too, since Redis may still have it."""
        if self._is_settled:
            return
        left = 0 if self.has_ended else self.safe_until - now()
        # There is no point in trying for long to end a lease that is about to end by itself.
        ends_first = not self.free_at and left < self.core.retry
        call = self.core.release_call(self.request, self.free_at, max(left, 1) if ends_first else self.core.retry)
        self._releases_sent += 1
        try:
            message, _ = await self.core.transport.send(io, call)
        except LockError as error:
            if not ends_first or not (self.has_ended or isinstance(error, UnavailableError)):
                raise
            self.release_later()
        else:
            was_first = self._releases_sent == 1 and not call.in_doubt
            if not message["released"] and was_first and now() < self.safe_until:
                self._lose("had ended before its release")
        self._is_settled = True

    def release_later(self) -> None:
        self.let_go()
        if not self._is_settled:
            self._releases_sent += 1
            self.core.release_later(self.request, max(self.ends_at, now() + self.request.ttl), self.free_at)

    def _interval(self) -> float:
        return min(self.request.ttl / 3, _MAX_INTERVAL)

    def _wake_at(self, when: float) -> None:
        with self._mutex:
            if self._cancel_alarm:
                self._cancel_alarm()
            if not self.is_released and not self.loss:
                self._cancel_alarm = self.core.process.timers.at(min(when, self.safe_until), self._ring)

    def _ring(self) -> None:
        if self.remaining():
            self._wake_at(now() + _MAX_INTERVAL)
            if self.request.auto_renew and not self._is_renewing:
                self._is_renewing = True
                self.core.renewers.submit(self.safe_until, self._renew_in_background)

    def _renew_in_background(self) -> None:
        next_at = now() + self._interval()
        try:
            run(self.renew(BLOCKING, retry=self.remaining()))
        except LockError:
            next_at = now() + min(self.remaining() / 4 + 0.005, 0.25)
        finally:
            self._is_renewing = False
        if self.remaining():
            self._wake_at(next_at)

    def _forget(self) -> None:
        self.core.leases.discard(self)
        if self._cancel_alarm:
            self._cancel_alarm()

    def _expire(self) -> None:
        cause = self._failure or (self._renewal.unavailable() if self._renewal else None)
        if not self.request.auto_renew:
            self._lose("ran out", cause)
        else:
            self._lose("could not be renewed in time" + ("" if cause else ": this process was paused or busy"), cause)

    def _lose(self, what: str, cause: LockError | None = None) -> None:
        why = f": {cause}" if cause and not isinstance(cause, LeaseLostError) else ""
        loss = LeaseLostError(f"the lease on {self.request.name!r} {what}{why}")
        loss.__cause__, self.has_ended = cause, True
        self.stop(loss)


async def release(io: Io, leases: Sequence[Held], cooldown: float = 0) -> bool:
    """Returns whether all had lasted. What can't be sent now is sent in the background."""
    seconds("cooldown", cooldown, 0, MAX_TTL)
    try:
        for each in leases:
            each.let_go(cooldown)
        for each in leases:
            await each.send_release(io)
    except BaseException:
        for each in leases:
            each.let_go(cooldown)
            each.release_later()
        raise
    return not any(each.has_ended for each in leases)


async def leave_block(io: Io, leases: Sequence[Held], error: BaseException | None) -> None:
    """Ends a `with` block. If only the release fails, the work is done all the same."""
    if isinstance(error, GeneratorExit):  # Nothing may be awaited now.
        for each in leases:
            each.release_later()
        return
    with contextlib.suppress(LockError):
        await release(io, leases)
    if error is None or (isinstance(error, Exception) and not isinstance(error, LeaseLostError)):
        for each in leases:
            each.raise_loss(error)
