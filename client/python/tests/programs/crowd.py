"""Buyers who all want one lock at once. Prints how many sales were counted."""

import resource
import sys

import fenceline

kind, name, buyers = sys.argv[1], sys.argv[2], int(sys.argv[3])
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
locks = fenceline.LockClient()  # Before gevent's patch, as with gunicorn's --preload.
if kind == "gevent":
    from gevent import monkey

    monkey.patch_all()

import threading  # noqa: E402
import time  # noqa: E402

sold = 0


def buy():
    global sold
    with locks.lock(name, wait=120):
        before = sold
        time.sleep(0.0001)
        sold = before + 1


with locks.lock(name, ttl=3):
    crowd = [threading.Thread(target=buy) for _ in range(buyers)]
    for each in crowd:
        each.start()
    while locks.inspect(name).waiters < buyers:
        time.sleep(0.05)
for each in crowd:
    each.join()
print(sold)
