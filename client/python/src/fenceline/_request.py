"""Checks what callers pass, before anything is sent."""

import math
import os
import threading
from typing import Any, TypedDict

from ._errors import InvalidArgumentError
from ._process import this_process

MIN_TTL = 0.1
MAX_TTL = 14 * 24 * 3600
MAX_WAIT = 3600


class Options(TypedDict, total=False):
    """How to take a lock. Times are in seconds."""

    ttl: float
    """How long the lease lasts without a renewal. Default: 30."""
    wait: float
    """Up to an hour, or `math.inf`. Default: 30, but 0 in `try_acquire`."""
    auto_renew: bool
    """Default: true."""
    shared: bool
    """Makes it a read lock."""
    max_holders: int | None
    """Makes it a semaphore."""
    max_waiters: int | None
    """The lock is busy at once if this many already wait."""
    owner: str | None
    """Shown to whoever asks who holds the lock. Default: host:pid."""
    long_lived: bool
    """It is meant to be held for long, or to run out. Most alerts and Django's commit guard leave it out."""
    cancel: threading.Event | None
    """Ends the wait with CANCELLED. It is looked at several times a second."""


class Request:
    """One acquisition, with a lease token of its own."""

    def __init__(
        self,
        name: str,
        *,
        ttl: float = 30,
        wait: float = 30,
        auto_renew: bool = True,
        shared: bool = False,
        max_holders: int | None = None,
        max_waiters: int | None = None,
        owner: str | None = None,
        long_lived: bool = False,
        cancel: threading.Event | None = None,
    ) -> None:
        self.name = lock_name(name)
        self.ttl = seconds("ttl", ttl, MIN_TTL, MAX_TTL)
        self.wait = wait if wait == math.inf else seconds("wait", wait, 0, MAX_WAIT)
        self.auto_renew, self.long_lived, self.cancel = auto_renew, long_lived, cancel
        self.identity = {"name": name, "leaseToken": os.urandom(16).hex()}
        self.terms: dict[str, Any] = {
            "ttlMs": to_ms(ttl),
            "owner": this_process().owner if owner is None else text("owner", owner, 256),
        }
        if shared and max_holders is not None:
            raise InvalidArgumentError("max_holders makes a semaphore: leave shared out")
        if shared:
            self.terms["mode"] = "MODE_SHARED"
        if max_holders is not None:
            self.terms |= {"mode": "MODE_SEMAPHORE", "maxHolders": count("max_holders", max_holders, 10**6)}
        if max_waiters is not None:
            self.terms["maxWaiters"] = count("max_waiters", max_waiters, 2**32 - 1)
        if long_lived:
            self.terms["longLived"] = True


def to_ms(duration: float) -> int:
    return math.ceil(duration * 1000)


def seconds(field: str, value: float, least: float, most: float) -> float:
    if isinstance(value, (int, float)) and not isinstance(value, bool) and least <= value <= most:
        return value
    raise InvalidArgumentError(f"{field} must be a number of seconds from {least} to {most}, not {value!r}")


def count(field: str, value: int, most: int) -> int:
    if isinstance(value, int) and not isinstance(value, bool) and 1 <= value <= most:
        return value
    raise InvalidArgumentError(f"{field} must be a whole number from 1 to {most}, not {value!r}")


def text(field: str, value: str, most_bytes: int) -> str:
    if not isinstance(value, str):
        raise InvalidArgumentError(f"{field} must be a str, not {type(value).__name__}")
    try:
        size = len(value.encode())
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{field} holds half of a surrogate pair") from None
    if size > most_bytes:
        raise InvalidArgumentError(f"{field} must be at most {most_bytes} bytes of UTF-8")
    return value


def lock_name(name: str) -> str:
    if name == "":
        raise InvalidArgumentError("name must not be empty")
    return text("name", name, 512)
