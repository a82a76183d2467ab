"""Measures this client beside redis-py's lock, on one gateway and one Redis. The subjects take turns.

Both have their default settings. It measures one caller's CPU time for a cycle, blocking and with asyncio.
Then many processes share one name and hold it briefly, and it measures their rate and their waits.
"""

import argparse
import asyncio
import multiprocessing
import statistics
import sys
import time
from pathlib import Path

import redis
from fenceline import LockClient, aio

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from testbed import Bridge

PROCESSES, HOLD = 16, 0.005
forks = multiprocessing.get_context("fork")


def cpu_of_blocking(lock, seconds):
    cycles, end, started = 0, time.monotonic() + seconds, time.process_time()
    while time.monotonic() < end:
        with lock("alone"):
            cycles += 1
    return {"µs of CPU": (time.process_time() - started) / cycles * 1e6}


async def cpu_of_asyncio(lock, seconds):
    cycles, end, started = 0, time.monotonic() + seconds, time.process_time()
    while time.monotonic() < end:
        async with lock("alone"):
            cycles += 1
    return {"µs of CPU": (time.process_time() - started) / cycles * 1e6}


def hot_name(lock, seconds):
    start, results, counter = forks.Barrier(PROCESSES), forks.SimpleQueue(), forks.RawValue("q")

    def caller(index):
        with lock(f"connect:{index}"):
            start.wait()
        end, in_time, waits = time.monotonic() + seconds, 0, []
        while (asked_at := time.monotonic()) < end:
            with lock("hot"):
                waits.append(time.monotonic() - asked_at)
                before = counter.value
                time.sleep(HOLD)
                counter.value = before + 1
            in_time += time.monotonic() < end
        results.put((in_time, len(waits), max(waits, default=0)))

    callers = [forks.Process(target=caller, args=[index]) for index in range(PROCESSES)]
    for each in callers:
        each.start()
    for each in callers:
        each.join()
        if each.exitcode:
            sys.exit("a caller failed")
    in_time, cycles, worst = zip(*(results.get() for _ in callers), strict=True)
    if sum(cycles) != counter.value:
        sys.exit("an update was lost")
    return {"cycles a second": sum(in_time) / seconds, "ms of worst wait": max(worst) * 1000}


def compare(title, subjects, rounds):
    """The first subject is the peer. Each figure is the median of the rounds."""
    results = [[measure() for measure in subjects.values()] for _ in range(rounds)]
    print(title)
    for unit in results[0][0]:
        medians = [statistics.median(each[unit] for each in column) for column in zip(*results, strict=True)]
        for subject, median in zip(subjects, medians, strict=True):
            print(f"  {subject:14}{median:8.0f} {unit:18}{median / (medians[0] or 1):.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="for each round on the hot name")
    parser.add_argument("--rounds", type=int, default=3)
    seconds, rounds = vars(parser.parse_args()).values()
    with Bridge() as bridge:
        url = bridge.root.redis()["url"]
        gateway = bridge.root.gateway(url)
        gateway.granting()
        theirs, ours = redis.from_url(url).lock, LockClient(gateway["address"]).lock
        cpu_of_blocking(ours, seconds)  # Warms the gateway up.
        alone = {
            "redis-py": lambda: cpu_of_blocking(theirs, seconds / 5),
            "fenceline": lambda: cpu_of_blocking(ours, seconds / 5),
            "fenceline.aio": lambda: asyncio.run(cpu_of_asyncio(aio.LockClient(gateway["address"]).lock, seconds / 5)),
        }
        compare("One caller, for a cycle", alone, rounds)
        hot = {"redis-py": lambda: hot_name(theirs, seconds), "fenceline": lambda: hot_name(ours, seconds)}
        compare(f"One name, held for {HOLD * 1000:.0f} ms by {PROCESSES} processes", hot, rounds)


main()
