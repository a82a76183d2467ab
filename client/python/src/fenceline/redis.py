"""A drop-in for redis-py's `Lock`: `redis.lock(name, lock_class=Lock)`. It sends nothing to that Redis."""

import functools
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, Self

import redis
import redis.lock
from redis.exceptions import LockNotOwnedError

from ._blocking import LockClient
from ._errors import LeaseLostError, LockBusyError, LockError, UnavailableError
from ._held import Held, release
from ._process import now
from ._request import MAX_TTL, MIN_TTL, Request
from ._waiting import BLOCKING, run

__all__ = ["Lock", "Redis"]

_default_client = functools.cache(LockClient)


class Lock(redis.lock.Lock):
    client: ClassVar[LockClient | None] = None
    """By default, one that reads the FENCELINE_ variables."""
    long_lived = False
    """Set it for a lock that is left to run out, such as a throttle."""

    @property
    def fencing_token(self) -> int:
        return self._held().fencing_token

    def register_scripts(self) -> None:
        pass

    def __enter__(self) -> Self:
        super().__enter__()
        self._held().is_in_block = True
        return self

    def acquire(
        self,
        sleep: float | None = None,
        blocking: bool | None = None,
        blocking_timeout: float | None = None,
        token: str | bytes | None = None,
    ) -> bool:
        wait = self.blocking_timeout if blocking_timeout is None else blocking_timeout
        if not (self.blocking if blocking is None else blocking):
            wait = 0
        with self._as_redis_errors():
            ttl = max(float(self.timeout), MIN_TTL) if self.timeout else 30
            request = Request(self._name(), ttl=ttl, auto_renew=not self.timeout, long_lived=self.long_lived)
            request.wait = math.inf if wait is None else max(wait, 0)
            try:
                [held] = run(self._client()._core.acquire_all(BLOCKING, [request]))
            except LockBusyError:
                return False
        # The caller's token is never the lease token, or two callers with one token would share a lease.
        own_token = self.redis.get_encoder().encode(uuid.uuid4().hex if token is None else token)
        self.local.lease, self.local.token = (own_token, held), own_token
        return True

    def locked(self) -> bool:
        with self._as_redis_errors():
            return self._client().inspect(self._name()).holder_count > 0

    def owned(self) -> bool:
        try:
            held = self._held()
        except LockNotOwnedError:
            return False
        run(held.confirm(BLOCKING))
        return held.remaining() > 0

    def do_release(self, expected_token: Any) -> None:
        with self._as_redis_errors():
            held = self._held(expected_token)
            if not run(release(BLOCKING, [held])):
                held.raise_loss()

    def do_extend(self, additional_time: float, replace_ttl: bool) -> Literal[True]:
        held = self._held()
        ttl = additional_time + (0 if replace_ttl else held.ends_at - now())
        with self._as_redis_errors():
            run(held.renew(BLOCKING, min(max(ttl, MIN_TTL), MAX_TTL)))
        return True

    def do_reacquire(self) -> Literal[True]:
        return self.do_extend(self.timeout or 0, replace_ttl=True)

    def _client(self) -> LockClient:
        return self.client or _default_client()

    def _name(self) -> str:
        return str(self.name, "utf-8") if isinstance(self.name, (bytes, memoryview)) else str(self.name)

    def _held(self, token: bytes | None = None) -> Held:
        own_token, held = getattr(self.local, "lease", (None, None))
        if not isinstance(held, Held) or own_token != (token or self.local.token):
            raise LockNotOwnedError("The lock was not acquired through this object", lock_name=self.name)
        return held

    @contextmanager
    def _as_redis_errors(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            raise redis.ConnectionError(str(error)) from error
        except LockError as error:
            kind = LockNotOwnedError if isinstance(error, LeaseLostError) else redis.exceptions.LockError
            raise kind(str(error), lock_name=self.name) from error


class Redis(redis.Redis):
    """A Redis client whose locks are Fenceline's. It is for django-redis's REDIS_CLIENT_CLASS."""

    def lock(self, name: str, *args: Any, **options: Any) -> Any:
        if len(args) < 5 and options.get("lock_class") is None:  # It is the fifth after the name.
            options["lock_class"] = Lock
        return super().lock(name, *args, **options)
