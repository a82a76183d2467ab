"""What the two Python drivers share. ../protocol.ts defines the lines."""

import json
import sys
import threading

from fenceline import LockError

clients, holds, fakes = {}, {}, {}
_output = threading.Lock()


class WorkError(Exception):
    code = "WORK_FAILED"


def report(request, kind, value):
    line = json.dumps({"id": request["id"], kind: value})
    with _output:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()


def failure(error):
    code = error.code if isinstance(error, (LockError, WorkError)) else repr(error)
    return {"code": code, "message": str(error), "cause": error.__cause__ and failure(error.__cause__)}


def _pick(request, **names):
    given = {ours: (theirs, request[theirs]) for ours, theirs in names.items() if theirs in request}
    return {ours: value / 1000 if theirs.endswith("Ms") else value for ours, (theirs, value) in given.items()}


def open_client(request, real, fake):
    if group := request.get("fakeGroup"):
        client = fakes.setdefault(group, fake()).rival()
    else:
        files = _pick(request, ca_file="caFile", cert_file="certFile", key_file="keyFile")
        client = real(request["address"], **files, **_pick(request, token="token", retry="retryMs"))
    clients[request["id"]] = client


def options(request):
    terms = _pick(request, ttl="ttlMs", wait="waitMs", owner="owner", auto_renew="autoRenew")
    return terms | _pick(request, shared="shared", max_holders="maxHolders", max_waiters="maxWaiters")


def granted(request, hold):
    if hold is None:
        return None
    holds[request["id"]] = hold
    hold.on_lost(lambda loss: report(request, "lost", failure(loss)))
    return [_grant(hold[name]) for name in hold.leases] if "names" in request else _grant(hold)


def _grant(lease):
    return {"name": lease.name, "fencingToken": lease.fencing_token}


def lock(info):
    holders = [
        {
            "owner": each.owner,
            "fencingToken": each.fencing_token,
            "mode": f"MODE_{each.mode.upper()}",
            "heldMs": each.held * 1000,
            "remainingMs": each.remaining * 1000,
            "ending": each.ending,
        }
        for each in info.holders
    ]
    return {"holders": holders, "waiters": info.waiters}
