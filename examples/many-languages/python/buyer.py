"""The Python buyer. buyers.ts says what it reads and prints."""

import sys
from pathlib import Path

import redis
from fenceline import LeaseLostError, LockClient

gateways, stock_port, script_path = sys.argv[1:]
locks = LockClient(gateways)
stock = redis.Redis("127.0.0.1", int(stock_port)).register_script(Path(script_path).read_text())


def buy_one(fencing_token, hold):
    try:
        left = stock(["stock:mi11"], ["read", fencing_token])
        if left == 0:
            return "sold out"
        if hold:
            print(f"holding {fencing_token}", flush=True)
            sys.stdin.readline()  # The lease is renewed meanwhile.
        stock(["stock:mi11"], ["sell", fencing_token, left - 1])
        return "sold"
    except redis.ResponseError as refusal:
        if not str(refusal).startswith("FENCED"):
            raise
        return "fenced"


for order in sys.stdin:
    try:
        with locks.lock("小米11库存") as lease:
            print(buy_one(lease.fencing_token, hold=order == "hold\n"))
    except LeaseLostError:
        print("lost")
    print("done", flush=True)
