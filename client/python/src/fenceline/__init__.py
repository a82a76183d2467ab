"""Fair, fenced distributed locks through a Fenceline gateway."""

from ._blocking import Lease, LeaseGroup, LockClient
from ._errors import (
    ClientClosedError,
    DeadlockError,
    InvalidArgumentError,
    LeaseLostError,
    LockBusyError,
    LockError,
    UnavailableError,
)
from ._info import Holder, LockInfo
from ._request import Options

__all__ = [
    "ClientClosedError",
    "DeadlockError",
    "Holder",
    "InvalidArgumentError",
    "Lease",
    "LeaseGroup",
    "LeaseLostError",
    "LockBusyError",
    "LockClient",
    "LockError",
    "LockInfo",
    "Options",
    "UnavailableError",
]
