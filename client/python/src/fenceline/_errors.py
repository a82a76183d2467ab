class LockError(Exception):
    """Any failure of the client. `code` names the condition. No message has a lease token or a credential."""

    code = "INTERNAL"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class LockBusyError(LockError):
    """The lock was still taken when the wait ended, or `max_waiters` were already waiting."""

    code = "BUSY"


class LeaseLostError(LockError):
    """The lease ran out, was revoked or was released. Somebody else may hold the lock."""

    code = "LOST"


class UnavailableError(LockError):
    """No gateway could serve the call in time."""

    code = "UNAVAILABLE"


class ClientClosedError(LockError):
    code = "CLOSED"


class InvalidArgumentError(LockError, ValueError):
    code = "INVALID_ARGUMENT"


class DeadlockError(LockError):
    """The wait could only end after the caller's own Django transaction."""

    code = "DEADLOCK"


_CLASS_OF_STATUS: dict[str, type[LockError]] = {
    "aborted": LockBusyError,
    "not_found": LeaseLostError,
    "failed_precondition": LeaseLostError,  # A repeated Acquire found its lease revoked.
    "unavailable": UnavailableError,
    "deadline_exceeded": UnavailableError,
    "invalid_argument": InvalidArgumentError,
}


def error_of(status: str, message: str) -> LockError:
    if status in ("unauthenticated", "permission_denied", "resource_exhausted"):
        return LockError(message, status.upper())
    return _CLASS_OF_STATUS.get(status, LockError)(message)
