"""A gateway in memory, for the fakes. Only `fenceline.testing` imports it."""

import itertools
import math
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ._call import Answer, Call
from ._errors import LeaseLostError, LockBusyError
from ._process import now
from ._request import to_ms
from ._waiting import SLICE, Io, Signal, new_signal

Message = dict[str, Any]


@dataclass(eq=False)
class _Claim:
    """A waiter, and then a holder."""

    request: Message = field(repr=False)
    granted: Signal = field(default_factory=new_signal)
    fencing_token: int = 0
    granted_at: float = 0
    ends_at: float = math.inf
    is_ending: bool = False

    @property
    def mode(self) -> str:
        return str(self.request.get("mode", "MODE_EXCLUSIVE"))

    @property
    def limit(self) -> float:
        return 1 if self.mode == "MODE_EXCLUSIVE" else float(self.request.get("maxHolders", math.inf))

    def as_holder(self) -> Message:
        times = {"heldMs": to_ms(now() - self.granted_at), "longRemainingMs": to_ms(self.ends_at - now())}
        holder = {"owner": self.request["owner"], "mode": self.mode, "fencingToken": self.fencing_token}
        return {**holder, **times, "ending": self.is_ending}


class Memory:
    def __init__(self) -> None:
        self.deployment: object = self
        self._mutex = threading.RLock()
        self._claims: defaultdict[str, list[_Claim]] = defaultdict(list)
        self._fencing_tokens = itertools.count(1)

    def close(self) -> None:
        pass

    async def send(self, io: Io, call: Call) -> Answer:
        if call.check:
            call.check()
        sent_at = now()
        if call.method == "Acquire":
            return Answer(await self._acquire(io, call, sent_at), sent_at)
        with self._mutex:
            return Answer(self._serve(call.method, call.message), sent_at)

    async def _acquire(self, io: Io, call: Call, sent_at: float) -> Message:
        name = call.message["name"]
        with self._mutex:
            is_full = self._info(name)["waiters"] >= call.message.get("maxWaiters", math.inf)
            if not (claim := self._find(call.message)):
                self._claims[name].append(claim := _Claim(call.message))
        try:
            while True:
                with self._mutex:
                    holders = self._settle(name)
                    if claim.fencing_token:
                        return {**self._extend(claim, call.message), "waitedMs": int((now() - sent_at) * 1000) - 1}
                    if is_full or now() >= sent_at + call.wait:
                        raise LockBusyError(f"{name!r} is held by {holders[0].request['owner']}")
                wake_at = min(sent_at + call.wait, now() + SLICE, *(each.ends_at for each in holders))
                await io.wait(claim.granted, max(wake_at - now(), 0))
                if call.check:
                    call.check()
        except BaseException:
            with self._mutex:
                claim.ends_at = 0
                self._settle(name)
            raise

    def _serve(self, method: str, request: Message) -> Message:
        if method == "Inspect":
            return {"lock": self._info(request["name"])}
        if method == "ListLocks":
            names = [name for name in sorted(self._claims) if name.startswith(request["prefix"])]
            return {"locks": [self._info(name) for name in names if self._settle(name)], "nextPageToken": ""}
        claim = self._find(request)
        if method == "Renew":
            if not claim or claim.is_ending:
                raise LeaseLostError("the lease has ended or was revoked")
            return self._extend(claim, request)
        if claim:
            claim.is_ending = True
            if method == "Release" or request["immediate"]:
                claim.ends_at = now() + request.get("cooldownMs", 0) / 1000
            if method == "Release":
                claim.request = {**claim.request, "leaseToken": None}  # A later Release changes nothing.
            self._settle(request["name"])
        return {"released": claim is not None}

    def _find(self, request: Message) -> _Claim | None:
        for each in self._settle(request["name"]):
            if request.get("leaseToken", "") == each.request["leaseToken"]:
                return each
            if request.get("fencingToken") == each.fencing_token:
                return each
        return None

    def _extend(self, claim: _Claim, request: Message) -> Message:
        claim.ends_at = max(claim.ends_at, now() + request["ttlMs"] / 1000)
        return {"fencingToken": claim.fencing_token, "ttlMs": request["ttlMs"]}

    def _settle(self, name: str) -> list[_Claim]:
        """Drops what has ended, admits waiters in their order, and returns the holders."""
        claims = self._claims[name] = [each for each in self._claims[name] if each.ends_at > now()]
        limit = math.inf
        for ahead, claim in enumerate(claims):
            limit = min(limit, claim.limit)
            if not claim.fencing_token:
                if ahead >= limit:
                    return claims[:ahead]
                claim.fencing_token, claim.granted_at = next(self._fencing_tokens), now()
                claim.ends_at = now() + claim.request["ttlMs"] / 1000
                claim.granted.set_result(None)
        return claims[:]

    def _info(self, name: str) -> Message:
        holders = [each.as_holder() for each in self._settle(name)]
        waiters = len(self._claims[name]) - len(holders)
        return {"name": name, "holders": holders, "holderCount": len(holders), "waiters": waiters}
