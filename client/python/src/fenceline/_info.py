"""What `inspect` and `list` return. Times are in seconds."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Holder:
    owner: str
    mode: Literal["exclusive", "shared", "semaphore"]
    fencing_token: int
    held: float
    remaining: float
    ending: bool
    """It was revoked, or released with a cooldown."""


@dataclass(frozen=True)
class LockInfo:
    name: str
    holders: tuple[Holder, ...]
    """Oldest first: up to 1,000 from `inspect`, and up to 10 from `list`."""
    holder_count: int
    waiters: int


def lock_info(lock: dict[str, Any]) -> LockInfo:
    holders = tuple(
        Holder(
            each["owner"],
            each["mode"].removeprefix("MODE_").lower(),
            int(each["fencingToken"]),
            int(each["heldMs"]) / 1000,
            int(each["longRemainingMs"]) / 1000,
            each["ending"],
        )
        for each in lock["holders"]
    )
    return LockInfo(lock["name"], holders, lock["holderCount"], lock["waiters"])
