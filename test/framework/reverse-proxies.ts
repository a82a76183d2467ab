// Debian's nginx and HAProxy, with the settings that docs/proxies.md gives.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Gateway, projectRoot } from "./gateway.js";
import { freePort, Process, scratchFolder } from "./processes.js";

/** With CONFORMANCE_TRUE_TIMEOUTS=1, the proxies keep Debian's time-outs: 60 s and 50 s. */
const shortened = !process.env.CONFORMANCE_TRUE_TIMEOUTS;
export const idleTimeoutMs = shortened ? 3_000 : 60_000;

export interface ReverseProxy {
  grpcAddress: string;
  jsonAddress: string;
  /** Resolves once new workers have started. */
  reload(): Promise<void>;
  stop(): Promise<unknown>;
}

export type Backend = Pick<Gateway, "address" | "metricsAddress">;

function documented(block: string, gateways: Backend[]): string {
  const page = readFileSync(join(projectRoot, "docs/proxies.md"), "utf8");
  const [, rest = ""] = page.split(`\`\`\`${block}\n`);
  return rest.slice(0, rest.indexOf("```")).replace(/gateway-(\d):50051(.*)/g, (_, number, options) => {
    const { address, metricsAddress } = gateways[number - 1] as Backend;
    return address + options.replace("9464", metricsAddress.split(":")[1]);
  });
}

const loopbackAddress = async () => `127.0.0.1:${await freePort()}`;

async function run(
  [program, ...args]: [string, ...string[]],
  addresses: Pick<ReverseProxy, "grpcAddress" | "jsonAddress">,
  reloadSignal: NodeJS.Signals,
  started: RegExp,
): Promise<ReverseProxy> {
  const master = new Process(join("/usr/sbin", program), args);
  await master.printed(started);
  return {
    ...addresses,
    async reload() {
      master.output = "";
      master.child.kill(reloadSignal);
      await master.printed(started);
    },
    stop: () => master.kill("SIGTERM"), // SIGKILL would leave the workers running.
  };
}

async function nginx(gateways: Backend[]): Promise<ReverseProxy> {
  const [folder, grpcAddress, jsonAddress] = [
    scratchFolder(),
    await loopbackAddress(),
    await loopbackAddress(),
  ];
  const timeouts = ["client_body", "send", "keepalive", "grpc_read", "grpc_send", "proxy_read", "proxy_send"];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const config = `
    daemon off; user root; pid pid; error_log stderr notice; worker_processes 2;
    events { worker_connections 768; }
    http {
      sendfile on; tcp_nopush on; gzip on; access_log off;
      ${temporary.map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
      ${shortened ? timeouts.map((kind) => `${kind}_timeout ${idleTimeoutMs}ms;`).join(" ") : ""}
      ${documented("nginx", gateways)}
    }`;
  writeFileSync(
    join(folder, "nginx.conf"),
    config.replace("listen 50051", `listen ${grpcAddress}`).replace("listen 50052", `listen ${jsonAddress}`),
  );
  const command: [string, ...string[]] = ["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"];
  return run(command, { grpcAddress, jsonAddress }, "SIGHUP", /start worker process \d/);
}

async function haproxy(gateways: Backend[]): Promise<ReverseProxy> {
  const [file, address] = [join(scratchFolder(), "haproxy.cfg"), await loopbackAddress()];
  const timeoutMs = shortened ? idleTimeoutMs : 50_000;
  // Without maxconn, HAProxy reserves memory for as many files as a process may open.
  const base = `global\n maxconn 1000\ndefaults\n timeout connect 5000\n timeout client ${timeoutMs}\n timeout server ${timeoutMs}\n`;
  writeFileSync(file, base + documented("haproxy", gateways).replace("bind :50051", `bind ${address}`));
  const addresses = { grpcAddress: address, jsonAddress: address };
  return run(["haproxy", "-W", "-db", "-f", file], addresses, "SIGUSR2", /Loading success/);
}

export const reverseProxies = { nginx, haproxy };
