"""Sends a call to gateway after gateway, as JSON over HTTP, until one serves it."""

import contextlib
import functools
import http.client
import json
import math
import random
import zlib
from dataclasses import dataclass, field
from typing import Any

from ._call import SILENCE, Answer, Call
from ._connection import Connection
from ._errors import ClientClosedError, LockError, UnavailableError, error_of
from ._gate import Gate
from ._gateways import Gateway, Host
from ._http import Response, request_head
from ._parking import QUIET, park
from ._process import now, start_thread, this_process
from ._request import MAX_WAIT, to_ms
from ._settings import Settings
from ._waiting import BLOCKING, SLICE, Io, run

_ATTEMPT = 5  # A gateway holds calls back for about two seconds after Redis loses data.
_RACE = 0.25  # Several more attempts must fit in the 3 s for which a place is kept.
_QUICK_RACES = 4
_MAX_OPEN = 8
_MAX_HOMES = 32
_TRIAL_PAUSE = 1
_LATE_ANSWER = 15
_BROKEN = (OSError, http.client.HTTPException)
_STATUS_OF_PROXY = {401: "unauthenticated", 403: "permission_denied", 408: "unavailable", 429: "unavailable"}
_ANSWER_FIELDS = {"fencingToken", "released", "lock", "locks"}


class Network:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.process, self.is_closed = settings, this_process(), False
        self.deployment: object = settings.addresses
        self.hosts = [Host(address) for address in settings.addresses]
        # A release never waits behind acquires, and a renewal waits behind nothing.
        self.gates = {"Acquire": Gate(), "Release": Gate(), "Inspect": Gate()}
        self._own_hash = random.getrandbits(32)

    async def send(self, io: Io, call: Call) -> Answer:
        return await _Sending(self, call).run(io)

    def close(self) -> None:
        self.is_closed = True
        for host in self.hosts:
            for gateway in host.gateways.values():
                gateway.disconnect()

    def ranked(self, name: str, has_failed: bool) -> list[Gateway]:
        gateways: list[Gateway] = []
        for host in self.hosts:
            host.refresh(is_urgent=has_failed or not host.gateways)
            gateways += host.gateways.values()
        if len(gateways) > 1:
            name_hash = zlib.crc32(name.encode()) if len(gateways) <= _MAX_HOMES else self._own_hash
            gateways.sort(key=lambda gateway: gateway.rank(name_hash))
            for gateway in gateways[1:]:
                if gateway.failed_at and now() >= gateway.next_trial_at and name and not self.is_closed:
                    gateway.next_trial_at = math.inf
                    start_thread(functools.partial(self._try_out, gateway, name))
        return gateways

    def _try_out(self, gateway: Gateway, name: str) -> None:
        """Finds out whether a gateway works again, at no caller's cost."""
        with contextlib.suppress(LockError):
            run(_Sending(self, Call("Inspect", {"name": name}, retry=0), only=gateway).run(BLOCKING))
        gateway.next_trial_at = now() + _TRIAL_PAUSE


@dataclass(slots=True)
class _Attempt:
    gateway: Gateway
    token: str = field(repr=False)
    alive_until: float


class _Sending:
    """A silent attempt stays open while the next one runs. Its answer may come, and it keeps a waiter's place."""

    # Readings of `_ran`, which is the time since the start without the pauses of this process.
    _ran = _heard_at = _dial_at = 0.0
    _attempts = _attempts_unheard = 0
    _newest: _Attempt | None = None
    _refused: tuple[str, ...] = ()

    def __init__(self, network: Network, call: Call, only: Gateway | None = None) -> None:
        self._network, self._call, self._only = network, call, only
        self._open: dict[Connection, _Attempt] = {}
        self._started_at = self._ticked_at = now()
        self._gate = network.gates.get(call.method)

    async def run(self, io: Io) -> Answer:
        self._turn = self._gate.enter() if self._gate else None
        try:
            self._check(0)
            while self._gate and self._turn and not self._turn.done() and self._ran < self._call.retry:
                await io.wait(self._turn, timeout := self._gate.slice)
                self._check(timeout)
            while True:
                if self._ran >= self._dial_at and not self._dial():
                    looking = [signal for host in self._network.hosts if (signal := host.looking)]
                    await (io.wait(looking[0], SLICE) if looking else io.ready([], _RACE / 5))
                    self._check(SLICE)
                    continue
                timeout = min(max(self._dial_at - self._ran, 0), SLICE)
                ready = await io.ready(list(self._open), timeout)
                self._check(timeout)
                for connection in ready:
                    if answer := self._advance(connection):
                        return answer
                is_waiting = ready and ready == list(self._open) and self._heard_at == self._ran
                if is_waiting and len(ready) == 1 and io is BLOCKING and (answer := self._park(ready[0])):
                    return answer
        finally:
            self._leave_gate()
            for connection in list(self._open):
                self._abandon(connection)

    def _check(self, waited: float) -> None:
        ticked_at, self._ticked_at = self._ticked_at, now()
        self._ran += min(self._ticked_at - ticked_at, waited + 0.1)
        if self._network.process is not this_process():  # Under gevent, a call outlives a fork.
            raise ClientClosedError("the call belongs to the parent process")
        if self._call.check:
            self._call.check()

    def _park(self, connection: Connection) -> Answer | None:
        def may_sleep() -> bool:
            if self._call.check:
                self._call.check()
            return _is_young(connection)

        if not self._call.may_park or not park(connection, may_sleep):
            return None
        self._check(math.inf)
        self._heard()
        self._dial_at = self._open[connection].alive_until = self._ran + SILENCE - QUIET
        return self._advance(connection)

    def _dial(self) -> bool:
        """Starts the next attempt. Returns false if DNS has given no address yet."""
        call, network = self._call, self._network
        if self._newest:
            self._blame(self._newest.gateway)
        gateways = [self._only] if self._only else network.ranked(call.message.get("name", ""), self._attempts > 0)
        self._give_up_if_due(len(gateways))
        if not gateways:
            return False
        if len(self._open) == _MAX_OPEN:
            self._abandon(next(iter(self._open)))
        races = len(self._open)
        patience = min(call.patience, _RACE * 2 ** max(0, races - _QUICK_RACES)) if races else call.patience
        token = network.settings.token.other_than(self._refused) or ""
        self._dial_at = self._ran + patience
        self._newest = attempt = _Attempt(gateways[0], token, self._dial_at)
        self._attempts += 1
        self._attempts_unheard += 1
        call.problems.setdefault(attempt.gateway.label, "no answer")
        connection = None
        try:
            connection = attempt.gateway.connection(network.settings.tls)
            self._open[connection] = attempt
            connection.begin(self._request(attempt, is_racing=races > 0))
        except _BROKEN as error:
            self._failed(connection, attempt, str(error))
        return True

    def _give_up_if_due(self, gateways: int) -> None:
        call = self._call
        is_unreachable = self._ran - self._heard_at >= call.retry and self._attempts_unheard > gateways
        # A fault at the end of a wait gets a few more attempts. A lasting one gets no more time.
        is_unserved = self._ran >= max(call.wait, call.retry) and self._attempts > _QUICK_RACES + gateways
        if is_unreachable or is_unserved or (not gateways and self._ran >= call.retry):
            for host in self._network.hosts:
                if host.problem:
                    call.problems[f"the name of {host.address}"] = host.problem
            raise call.unavailable()

    def _request(self, attempt: _Attempt, is_racing: bool) -> bytes:
        call = self._call
        wait = min(max(call.wait - (now() - self._started_at), 0), MAX_WAIT)
        body = json.dumps({**call.message, "waitMs": to_ms(wait)} if wait else call.message).encode()
        # Only an answer extends a lease, so heartbeats mean nothing to a renewal.
        beat_ms = None if call.method == "Renew" else 1000
        if beat_ms and (is_racing or (self._gate and self._gate.is_crowded)):
            beat_ms = 10
        timeout_ms = 1000 * math.ceil(wait + min(max(call.retry, 1), _ATTEMPT))
        return request_head(attempt.gateway.label, call.method, len(body), timeout_ms, beat_ms, attempt.token) + body

    def _advance(self, connection: Connection) -> Answer | None:
        attempt = self._open[connection]
        try:
            has_news = connection.advance()
        except _BROKEN as error:
            self._failed(connection, attempt, str(error) or type(error).__name__)
            return None
        response, sent_at = connection.response, connection.sent_at
        if response is None or sent_at is None:
            return None
        if response.body is None:
            if has_news and response.status == 200 and _is_young(connection):
                self._heard()
                self._dial_at = attempt.alive_until = self._ran + SILENCE
            return None
        message = _decode(response)
        if "code" in message and isinstance(error_of(message["code"], ""), UnavailableError):
            if not message.get("is_from_proxy"):
                self._heard()
            self._failed(connection, attempt, message["message"])
            return None
        del self._open[connection]
        attempt.gateway.failed_at = 0
        if not response.will_close and not self._network.is_closed:
            attempt.gateway.keep(connection)
        token = self._network.settings.token
        if "code" not in message:
            token.accepted = attempt.token
            return Answer(message, sent_at)
        self._refused += (attempt.token,)
        if message["code"] != "unauthenticated" or token.other_than(self._refused) is None:
            raise error_of(message["code"], message["message"])
        self._newest, self._dial_at = None, self._ran
        return None

    def _heard(self) -> None:
        self._heard_at, self._attempts_unheard = self._ran, 0
        self._leave_gate()

    def _failed(self, connection: Connection | None, attempt: _Attempt, problem: str) -> None:
        if connection:
            del self._open[connection]
            self._call.in_doubt |= connection.sent_at is not None
            connection.socket.close()
        self._call.problems[attempt.gateway.label] = problem
        if attempt is self._newest:
            self._blame(attempt.gateway)
        # Short, since a place is kept for only 3 s. Jitter keeps clients out of step.
        backoff = min(_RACE, 0.01 * 2 ** min(self._attempts, 5)) * random.uniform(0.5, 1)
        # An attempt also fails when a later one takes its place over, and that one must be left alone.
        alive_until = [each.alive_until for each in self._open.values()]
        self._dial_at = max([self._ran + (backoff if self._attempts > 1 else 0), *alive_until])

    def _blame(self, gateway: Gateway) -> None:
        gateway.failed_at, self._newest = now(), None
        gateway.disconnect()
        self._leave_gate()

    def _leave_gate(self) -> None:
        gate, self._gate = self._gate, None
        if gate and self._network.process is this_process():
            gate.leave(self._turn)

    def _abandon(self, connection: Connection) -> None:
        del self._open[connection]
        self._call.in_doubt |= connection.sent_at is not None
        # A request that no gateway has taken up may still be on its way, and overtaken by its own release.
        if self._call.on_late_answer and connection.sent_at and not connection.response:
            self._listen(connection, now() + _LATE_ANSWER)
        else:
            connection.socket.close()

    def _listen(self, connection: Connection, until: float) -> None:
        with contextlib.suppress(*_BROKEN):
            if self._network.process is this_process() and now() < until:
                connection.advance()
                if connection.response is None or connection.response.body is None:
                    self._network.process.timers.at(now() + 0.05, lambda: self._listen(connection, until))
                    return
                if self._call.on_late_answer:
                    self._call.on_late_answer(_decode(connection.response))
        connection.socket.close()


def _is_young(connection: Connection) -> bool:
    """One request can wait for an hour. Shortly before that it counts as silent, so the next takes its place over."""
    return now() - (connection.sent_at or 0) < MAX_WAIT - _LATE_ANSWER


def _decode(response: Response) -> dict[str, Any]:
    """A failure has a `code`, whatever its HTTP status is."""
    with contextlib.suppress(ValueError):
        message = json.loads((response.body or b"").decode())
        if isinstance(message, dict):
            is_failure = isinstance(message.get("code"), str) and "message" in message
            if is_failure or (response.status == 200 and not _ANSWER_FIELDS.isdisjoint(message)):
                return message
    status = "unavailable" if response.status >= 500 else _STATUS_OF_PROXY.get(response.status, "internal")
    problem = f"a proxy or another server answered HTTP {response.status}"
    return {"code": status, "message": problem, "is_from_proxy": True}
