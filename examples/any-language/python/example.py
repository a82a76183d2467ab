"""Does a job under a lock, with only the generated client: example.py NAME WAIT_SECONDS"""

import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import grpc

from fenceline.v1 import lock_service_pb2 as pb
from fenceline.v1.lock_service_pb2_grpc import LockServiceStub

TTL = 3.0  # Seconds. Shorter than the job, to show renewal; 30 is usual.
PATIENCE = 5.0  # A gateway holds calls back while Redis recovers.
OWNER = f"{socket.gethostname()[:64]}:{os.getpid()}"  # Shown to whoever asks who holds the lock.


class NotHeld(Exception):
    """Somebody else may hold the lock."""


class Lease:
    def __init__(self) -> None:
        self.fencing_token = 0
        self.answered = threading.Event()
        self._safe_until = 0.0
        self._why_not_held = ""

    def check(self) -> None:
        """Raises NotHeld if the work must stop."""
        if not self._why_not_held and time.monotonic() >= self._safe_until:
            self._why_not_held = "no gateway answered in time"
        if self._why_not_held:
            raise NotHeld(self._why_not_held)

    def hold(self, stub: LockServiceStub, acquire: pb.AcquireRequest, wait_until: float) -> None:
        """Keeps a Hold open, until the lease ends or the channel is closed."""
        while not self._why_not_held:
            sent = time.monotonic()
            acquire.wait_ms = int(max(0, wait_until - sent) * 1000)
            try:  # With a fencing token, a Hold takes over the lease that we have.
                for reply in stub.Hold(pb.HoldRequest(acquire=acquire, fencing_token=self.fencing_token)):
                    self.fencing_token = reply.fencing_token
                    # The margin is for a late check, and for a clock that is 0.1% slower than Redis's.
                    held = (reply.waited_ms + reply.ttl_ms) / 1000
                    self._safe_until = sent + held * 0.999 - min(TTL / 10, 1)
                    self.answered.set()
                self._why_not_held = "the lease was released"
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.UNAVAILABLE:
                    time.sleep(0.1)
                else:
                    self._why_not_held = f"status {error.code().value[0]}: {error.details()}"
            except ValueError:
                self._why_not_held = "the channel is closed"
        self.answered.set()


@contextmanager
def lock(address: str, name: str, wait: float) -> Iterator[Lease]:
    """Holds the lock for the block. Raises NotHeld if it wasn't granted, or didn't last."""
    lease = Lease()
    token = secrets.token_hex(16)  # Ours, so that a retry gets the same lease.
    acquire = pb.AcquireRequest(name=name, lease_token=token, owner=OWNER, ttl_ms=int(TTL * 1000))
    # Closing the channel ends the Hold, even if the Release fails.
    with grpc.insecure_channel(address, [("grpc.max_reconnect_backoff_ms", 1000)]) as channel:
        stub = LockServiceStub(channel)
        threading.Thread(target=lease.hold, args=[stub, acquire, time.monotonic() + wait]).start()
        try:
            lease.answered.wait(wait + PATIENCE)
            lease.check()
            yield lease
            lease.check()
        finally:  # After a failure too: the lock may have been granted. If this fails, the lease runs out.
            with suppress(grpc.RpcError):
                release = pb.ReleaseRequest(name=name, lease_token=token)
                stub.Release(release, timeout=PATIENCE, wait_for_ready=True)


def main(name: str, wait: float) -> None:
    try:
        with lock(os.environ.get("FENCELINE_ADDRESS", "127.0.0.1:50051"), name, wait) as lease:
            for step in range(1, 9):
                lease.check()
                print(f"step {step} with fencing token {lease.fencing_token}", flush=True)
                time.sleep(0.5)
    except NotHeld as error:
        sys.exit(f"stopped: {error}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], float(sys.argv[2]))
