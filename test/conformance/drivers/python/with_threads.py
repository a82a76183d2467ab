"""The driver of `fenceline.LockClient`. Each request has a thread."""

import json
import queue
import sys
import threading

from fenceline import LockClient
from fenceline.testing import FakeLockClient
from protocol import WorkError, clients, failure, granted, holds, lock, open_client, options, report

cancels, endings = {}, {}


def run(request):
    client, hold = clients.get(request.get("client")), holds.get(request.get("hold"))
    match request["op"]:
        case "open":
            open_client(request, LockClient, FakeLockClient)
        case "close":
            client.close()
        case "acquire":
            return granted(request, client.acquire(request["name"], cancel=cancels[request["id"]], **options(request)))
        case "tryAcquire":
            return granted(request, client.try_acquire(request["name"], **options(request)))
        case "acquireAll":
            return granted(request, client.acquire_all(request["names"], **options(request)))
        case "withLock":
            return with_lock(client, request)
        case "finish":
            endings[request["hold"]].put(request["fail"])
        case "cancel":
            cancels.get(request["hold"], threading.Event()).set()
        case "renew":
            hold.renew()
        case "release":
            return hold.release(cooldown=request.get("cooldownMs", 0) / 1000)
        case "remaining":
            return int(hold.remaining() * 1000)
        case "inspect":
            return lock(client.inspect(request["name"]))
        case "list":
            return [each.name for each in client.list(request["prefix"])]
        case "forceRelease":
            return client.force_release(request["name"], request["fencingToken"], immediate=request["immediate"])


def with_lock(client, request):
    ending = endings[request["id"]] = queue.Queue()
    with client.lock(request["name"], **options(request)) as lease:
        report(request, "working", granted(request, lease))
        if ending.get():
            raise WorkError("the work failed")
    return "done"


def serve(request):
    try:
        report(request, "result", run(request))
    except Exception as error:
        report(request, "error", failure(error))
    del cancels[request["id"]]


for line in sys.stdin.buffer:
    request = json.loads(line)
    cancels[request["id"]] = threading.Event()
    threading.Thread(target=serve, args=[request], daemon=True).start()
