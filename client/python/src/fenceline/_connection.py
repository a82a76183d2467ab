import errno
import os
import socket
import ssl
from typing import Any

from ._http import Response, parse
from ._process import now, this_process


class Connection:
    """A socket that never blocks, and carries one request at a time."""

    def __init__(self, address: tuple[Any, ...], host: str, tls: ssl.SSLContext | None) -> None:
        self.socket = socket.socket(socket.AF_INET if len(address) == 2 else socket.AF_INET6)
        this_process().sockets.add(self.socket)
        self.socket.setblocking(False)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._host, self._tls, self._is_open = host, tls, False
        self.wants_to_write = True
        if (problem := self.socket.connect_ex(address)) not in (0, errno.EINPROGRESS):
            raise OSError(problem, os.strerror(problem))

    def __del__(self) -> None:
        if hasattr(self, "socket"):
            self.socket.close()

    def is_reusable(self) -> bool:
        """An idle connection has nothing to read, not even its end."""
        try:
            self.socket.recv(1)
        except OSError as error:
            return isinstance(error, (BlockingIOError, ssl.SSLWantReadError))
        return False

    def begin(self, request: bytes) -> None:
        self._unsent, self._received = request, b""
        self.sent_at: float | None = None
        self.response: Response | None = None
        if self._is_open:
            self.advance()

    def advance(self) -> bool:
        """Does what needs no wait, and returns whether anything came. A failure is OSError or HTTPException."""
        size = len(self._received)
        try:
            if not self._is_open:
                self._open()
            if self._unsent:
                self._send()
            else:
                self._receive()
            self.wants_to_write = False
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError) as pause:
            is_sending = bool(self._unsent) and not isinstance(pause, ssl.SSLWantReadError)
            self.wants_to_write = is_sending or isinstance(pause, ssl.SSLWantWriteError)
        return len(self._received) > size

    def _open(self) -> None:
        if problem := self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(problem, os.strerror(problem))
        if self._tls:
            tls, self._tls = self._tls, None
            self.socket = tls.wrap_socket(self.socket, server_hostname=self._host, do_handshake_on_connect=False)
            this_process().sockets.add(self.socket)
        if hasattr(self.socket, "do_handshake"):
            self.socket.do_handshake()
        self._is_open = True

    def _send(self) -> None:
        self.sent_at = self.sent_at or now()
        while self._unsent:
            self._unsent = self._unsent[self.socket.send(self._unsent) :]

    def _receive(self) -> None:
        while self.response is None or self.response.body is None:
            data = self.socket.recv(65536)
            self._received += data
            self.response = parse(self._received, has_ended=not data)
            if not data and self.response is None:
                raise ConnectionError("the connection was closed with no answer")
