"""The gateways behind a client's addresses, and their order for a lock's name."""

import contextlib
import math
import socket
import threading
import zlib
from typing import Any

from ._connection import Connection
from ._process import now, start_thread
from ._settings import Address, Tls
from ._waiting import Signal, new_signal

_MAX_IDLE = 64
_LOOK_UP_EVERY = 5
_LOOK_UP_PAUSE = 0.25


class Gateway:
    """One IP address and port, with its idle connections."""

    def __init__(self, address: Address, socket_address: tuple[Any, ...]) -> None:
        self.address, self.label, self._socket_address = address, str(address), socket_address
        ip = socket_address[0].partition("%")[0]
        packed = socket.inet_pton(socket.AF_INET6 if ":" in ip else socket.AF_INET, ip)
        self._seed = zlib.crc32(packed + address.port.to_bytes(2))
        self._idle: list[Connection] = []
        self.failed_at = 0.0
        """Zero if it works."""
        self.next_trial_at = 0.0

    def rank(self, name_hash: int) -> tuple[float, int]:
        """Lowest first: the name's home, the others that work, and then the one that failed longest ago."""
        x = name_hash ^ self._seed
        for _ in range(2):
            x = ((x >> 16) ^ x) * 0x45D9F3B & 0xFFFFFFFF
        return self.failed_at, -((x >> 16) ^ x)

    def connection(self, tls: Tls | None) -> Connection:
        with contextlib.suppress(IndexError):
            while True:
                if (idle := self._idle.pop()).is_reusable():
                    return idle
        return Connection(self._socket_address, self.address.host, tls.context() if tls else None)

    def keep(self, connection: Connection) -> None:
        if len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)

    def disconnect(self) -> None:
        self._idle.clear()  # A connection closes when nothing refers to it.


class Host:
    """Keeps the last good DNS answer. One look-up runs at a time, on a thread, for as long as it takes."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.gateways: dict[tuple[Any, ...], Gateway] = {}
        self.problem = ""
        self.looking: Signal | None = None
        self._answered_at = -math.inf
        self._turn = threading.Lock()
        if ip := address.ip:
            self._found([(str(ip), address.port, *([0, 0] if ip.version == 6 else []))])
            self._answered_at = math.inf

    def refresh(self, is_urgent: bool) -> None:
        if now() - self._answered_at < (_LOOK_UP_PAUSE if is_urgent else _LOOK_UP_EVERY):
            return
        if self._turn.acquire(blocking=False):
            self.looking = signal = new_signal()
            self.problem = self.problem or ("" if self.gateways else "DNS is still looking it up")
            start_thread(lambda: self._look_up(signal))

    def _look_up(self, signal: Signal) -> None:
        try:
            self._found([each[4] for each in socket.getaddrinfo(*self.address, type=socket.SOCK_STREAM)])
            self.problem = ""
        except (OSError, UnicodeError) as error:
            self.problem = f"DNS fails: {error}"
        finally:
            self._answered_at, self.looking = now(), None
            self._turn.release()
            signal.set_result(None)

    def _found(self, found: list[tuple[Any, ...]]) -> None:
        self.gateways = {each: self.gateways.get(each) or Gateway(self.address, each) for each in found}
