// The readiness probe: node ready.mjs HEADLESS-SERVICE METRICS-PORT
//
// Kubernetes deletes unready pods freely, and while Redis is down their mirrors may be the only copy of the
// leases. So a gateway that has its mirror is unready only if it can't reach Redis and another gateway can.
import { execFileSync } from "node:child_process";
import { get } from "node:http";

const [service, port] = process.argv.slice(2);

const passes = (host, path, timeoutMs) =>
  new Promise((resolve) => {
    const options = { host, port, path, agent: false, signal: AbortSignal.timeout(timeoutMs) };
    get(options, (response) => resolve(response.statusCode === 200)).on("error", () => resolve(false));
  });

/** DNS may be down too. Node's own look-up can't be given up, and would make the probe time out. */
function peers() {
  try {
    const lines = execFileSync("getent", ["ahosts", service], { encoding: "utf8", timeout: 1_000 });
    return [...new Set(lines.match(/^\S+/gm))];
  } catch {
    return [];
  }
}

function fail(why) {
  console.log(why);
  process.exit(1);
}

if (!(await passes("localhost", "/mirrorz", 3_000))) fail("this gateway has no mirror yet");
if (!(await passes("localhost", "/readyz", 3_000))) {
  const answers = await Promise.all(peers().map((peer) => passes(peer, "/readyz", 1_000)));
  if (answers.includes(true)) fail("this gateway can't reach Redis, and another can");
}
process.exit(0);
