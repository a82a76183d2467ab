"""The driver of `fenceline.aio.LockClient`. Each request has a task."""

import asyncio
import contextlib
import json
import os
import sys

from fenceline.aio import LockClient
from fenceline.testing import AsyncFakeLockClient
from protocol import WorkError, clients, failure, granted, holds, lock, open_client, options, report

tasks, endings = {}, {}


async def run(request):
    client, hold = clients.get(request.get("client")), holds.get(request.get("hold"))
    match request["op"]:
        case "open":
            open_client(request, LockClient, AsyncFakeLockClient)
        case "close":
            await client.close()
        case "acquire":
            return granted(request, await client.acquire(request["name"], **options(request)))
        case "tryAcquire":
            return granted(request, await client.try_acquire(request["name"], **options(request)))
        case "acquireAll":
            return granted(request, await client.acquire_all(request["names"], **options(request)))
        case "withLock":
            return await with_lock(client, request)
        case "finish":
            endings[request["hold"]].put_nowait(request["fail"])
        case "cancel":
            return request["hold"] in tasks and tasks[request["hold"]].cancel()
        case "renew":
            await hold.renew()
        case "release":
            return await hold.release(cooldown=request.get("cooldownMs", 0) / 1000)
        case "remaining":
            return int(hold.remaining() * 1000)
        case "inspect":
            return lock(await client.inspect(request["name"]))
        case "list":
            return [each.name async for each in client.list(request["prefix"])]
        case "forceRelease":
            return await client.force_release(request["name"], request["fencingToken"], immediate=request["immediate"])


async def with_lock(client, request):
    ending = endings[request["id"]] = asyncio.Queue()
    async with client.lock(request["name"], **options(request)) as lease:
        report(request, "working", granted(request, lease))
        while True:
            # The protocol's work goes on until `finish`, although a loss cancels it.
            with contextlib.suppress(asyncio.CancelledError):
                if await ending.get():
                    raise WorkError("the work failed")
                return "done"


async def serve(request):
    try:
        report(request, "result", await run(request))
    except asyncio.CancelledError:
        report(request, "error", {"code": "CANCELLED", "message": "the task was cancelled"})
    except Exception as error:
        report(request, "error", failure(error))
    del tasks[request["id"]]


async def main():
    lines = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async for line in lines:
        request = json.loads(line)
        tasks[request["id"]] = asyncio.create_task(serve(request))
    os._exit(0)  # Work that ignores its cancellation would keep the loop running.


asyncio.run(main())
