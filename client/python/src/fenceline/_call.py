"""What the lease logic asks of a transport. The real one and the fake both serve it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from ._errors import UnavailableError
from ._waiting import Io

SILENCE = 2.0
"""A live gateway sends a heartbeat each second."""


class Answer(NamedTuple):
    message: dict[str, Any]
    sent_at: float


class Call:
    """A request that is sent until a gateway serves it."""

    patience = SILENCE
    """How long the first attempt may be silent."""
    on_late_answer: Callable[[dict[str, Any]], None] | None = None
    """Gets the answer to an attempt that the call has left behind."""
    may_park = False
    """Whether `check` never blocks, and may run on another thread."""
    in_doubt = False
    """Whether a gateway may have acted on an attempt whose answer didn't come."""

    def __init__(
        self,
        method: str,
        message: dict[str, Any],
        retry: float,
        check: Callable[[], object] | None = None,
        wait: float = 0,
    ) -> None:
        """`check` runs between waits, and ends the call if it raises."""
        self.method, self.message, self.retry, self.check, self.wait = method, message, retry, check, wait
        self.problems: dict[str, str] = {}

    def unavailable(self) -> UnavailableError:
        problems = "; ".join(f"{address}: {problem}" for address, problem in self.problems.copy().items())
        return UnavailableError(f"no gateway is available ({problems})")


class Transport(Protocol):
    deployment: object
    """Equal for transports that reach the same locks."""

    async def send(self, io: Io, call: Call) -> Answer: ...

    def close(self) -> None:
        """Calls still work afterwards, but leave no connection open."""
