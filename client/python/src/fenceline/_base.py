"""The public members that never wait, and so are the same with threads and with asyncio."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar, Unpack

from ._call import Transport
from ._core import Core
from ._errors import LockError
from ._held import Held
from ._network import Network
from ._process import Process, this_process
from ._settings import ClientOptions, Settings


class BaseClient:
    def __init__(self, address: str | Iterable[str] | None = None, **options: Unpack[ClientOptions]) -> None:
        """One client serves a whole program, also after a fork. It connects on first use.

        `address` is "host:port", or several in a list or with commas. What is left out comes from the
        FENCELINE_ variables. `retry` is how many seconds a call keeps trying while no gateway serves it.
        """
        self._settings = Settings(address, options)
        self._cores: dict[Process, Core] = {}
        self._is_closed = False

    def _transport(self) -> Transport:
        return Network(self._settings)

    @property
    def _core(self) -> Core:
        process = this_process()
        if process not in self._cores:
            core = self._cores.setdefault(process, Core(self._transport(), self._settings.retry))
            if self._is_closed:
                core.close()
        return self._cores[process]

    def _close(self) -> None:
        self._is_closed = True
        self._core.close()


class Holding:
    def __init__(self, held: list[Held]) -> None:
        self._held = held

    def remaining(self) -> float:
        """For how many more seconds it is safe to work. Zero after a loss or a release."""
        return min(each.remaining() for each in self._held)

    def check(self) -> None:
        """Raises LeaseLostError or ClientClosedError unless it is still safe to work. It asks no gateway."""
        for each in self._held:
            each.check()

    def on_lost(self, callback: Callable[[LockError], object]) -> None:
        """Calls back once, on another thread, if it is lost or its client is closed."""
        unused = {"callback": callback}
        for each in self._held:
            each.on_lost(lambda loss: unused.pop("callback", id)(loss))


class BaseLease(Holding):
    @property
    def name(self) -> str:
        return self._held[0].request.name

    @property
    def fencing_token(self) -> int:
        """Higher than that of every earlier grant of this name."""
        return self._held[0].fencing_token

    def __repr__(self) -> str:
        return f"<Lease {self.name!r} fencing_token={self.fencing_token}>"


L = TypeVar("L", bound=BaseLease)


class BaseGroup(Holding, Generic[L]):
    def __init__(self, leases: list[L]) -> None:
        super().__init__([lease._held[0] for lease in leases])
        self.leases = {lease.name: lease for lease in leases}

    def __getitem__(self, name: str) -> L:
        return self.leases[name]
