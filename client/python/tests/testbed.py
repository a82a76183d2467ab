"""Real gateways and Redis servers, lent by test/framework/bridge.ts."""

import json
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]


class Remote:
    """An object of the TypeScript framework. `remote.method(...)` calls it, and `remote["field"]` reads it."""

    def __init__(self, ask, number):
        self._ask, self._number = ask, number

    def __getitem__(self, member):
        return self._ask(id=self._number, member=member)

    def __getattr__(self, member):
        return lambda *args: self._ask(id=self._number, member=member, args=args)


class Bridge(subprocess.Popen):
    def __init__(self):
        command = ["node", ROOT / "dist/test/framework/bridge.js"]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._turn = threading.Lock()
        self.root = Remote(self._ask, 0)

    def __exit__(self, *error):
        self.terminate()
        super().__exit__(*error)

    def _ask(self, **question):
        with self._turn:
            print(json.dumps(question), file=self.stdin, flush=True)
            answer = json.loads(self.stdout.readline())
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return Remote(self._ask, answer["id"]) if "id" in answer else answer["value"]


def until(condition, timeout=20):
    give_up_at = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < give_up_at, "the condition never held"
        time.sleep(0.01)
    return result
