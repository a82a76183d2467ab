"""Lets `http.client` write requests and read responses as bytes, so that the caller needn't block on it.

Nearly all heads repeat, and they are most of a call's cost. So each is written or parsed only once.
"""

import functools
import http.client
import io
from typing import Any, NamedTuple

_BLANK_LINE = b"\r\n\r\n"


class _Wire(io.BytesIO):
    """Stands in for a socket."""

    sendall = io.BytesIO.write

    def makefile(self, _mode: str) -> Any:
        return self


class Response(NamedTuple):
    status: int
    will_close: bool
    body: bytes | None
    """None until it is whole."""


@functools.lru_cache(256)
def request_head(host: str, method: str, size: int, timeout_ms: int, beat_ms: int | None, token: str) -> bytes:
    writer = http.client.HTTPConnection(host)
    writer.sock = wire = _Wire()
    writer.putrequest("POST", f"/fenceline.v1.LockService/{method}", skip_accept_encoding=True)
    writer.putheader("Content-Type", "application/json")
    writer.putheader("Content-Length", str(size))
    writer.putheader("Connect-Timeout-Ms", str(timeout_ms))
    if beat_ms is not None:
        writer.putheader("Fenceline-Heartbeat-Ms", str(beat_ms))
    if token:
        writer.putheader("Authorization", f"Bearer {token}")
    writer.endheaders()
    return wire.getvalue()


def _begin(received: bytes) -> http.client.HTTPResponse:
    wire: Any = _Wire(received)
    response = http.client.HTTPResponse(wire)
    response.begin()
    return response


_parse_head = functools.lru_cache(256)(_begin)


def parse(received: bytes, has_ended: bool) -> Response | None:
    """Returns None until the head is whole."""
    head, blank_line, rest = received.partition(_BLANK_LINE)
    if not blank_line:
        return None
    parsed, body = _parse_head(head), None
    if parsed.length == len(rest):
        body = rest
    elif has_ended or (parsed.chunked and rest.endswith(_BLANK_LINE)):
        body = _begin(received).read()
    return Response(parsed.status, parsed.will_close or has_ended, body)
