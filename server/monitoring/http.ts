import { once } from "node:events";
import { createServer } from "node:http";
import type { Registry } from "prom-client";
import type { Address } from "../config.js";
import { listen } from "../runtime/listen.js";

interface HttpOptions {
  listen: Address;
  registry: Registry;
  isReady(): boolean;
  hasMirror(): boolean;
}

interface HttpServer {
  address: string;
  close(): Promise<void>;
}

/** Serves /metrics, /healthz, /readyz and /mirrorz. */
export async function startHttpServer(options: HttpOptions): Promise<HttpServer> {
  const { registry } = options;
  const server = createServer((request, response) => {
    const send = (status: number, body: string, type = "text/plain; charset=utf-8"): void => {
      response.writeHead(status, { "content-type": type }).end(body);
    };
    const path = request.url?.split("?")[0];
    if (path === "/healthz") send(200, "ok\n");
    else if (path === "/readyz" && options.isReady()) send(200, "ready\n");
    else if (path === "/readyz") send(503, "not ready\n");
    else if (path === "/mirrorz" && options.hasMirror()) send(200, "has its mirror\n");
    else if (path === "/mirrorz") send(503, "has no mirror\n");
    else if (path === "/metrics") {
      registry.metrics().then(
        (text) => send(200, text, registry.contentType),
        () => send(500, "cannot collect the metrics\n"),
      );
    } else send(404, "not found; try /metrics, /healthz or /readyz\n");
  });

  return {
    address: await listen(server, options.listen, "--metrics-listen"),
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
