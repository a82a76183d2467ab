import threading

from ._waiting import SLICE, Signal, new_signal

_WIDTH = 64


class Gate:
    """Limits the calls that no gateway has taken up yet, so that a crowd shares a few connections."""

    def __init__(self) -> None:
        self._mutex = threading.RLock()
        self._inside = 0
        self._queue: dict[Signal, None] = {}

    @property
    def is_crowded(self) -> bool:
        return self._inside > _WIDTH // 2

    @property
    def slice(self) -> float:
        """How long to sleep at a time in the queue. A long queue must not wake all the time."""
        return max(SLICE, len(self._queue) / 500)

    def enter(self) -> Signal | None:
        """Returns the turn to wait for, if there is no room."""
        with self._mutex:
            if self._inside < _WIDTH:
                self._inside += 1
                return None
            self._queue[turn := new_signal()] = None
            return turn

    def leave(self, turn: Signal | None) -> None:
        with self._mutex:
            if turn and turn in self._queue:
                del self._queue[turn]
            elif self._queue:
                del self._queue[following := next(iter(self._queue))]
                following.set_result(None)
            else:
                self._inside -= 1
