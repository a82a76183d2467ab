import { once } from "node:events";
import { createServer } from "node:http";
import type { Address } from "../config.js";
import { listen } from "../runtime/listen.js";
import type { Metrics } from "./metrics.js";

interface HttpOptions {
  listen: Address;
  metrics: Metrics;
  isReady(): boolean;
  hasMirror(): boolean;
}

interface HttpServer {
  address: string;
  close(): Promise<void>;
}

/** Serves /metrics, /healthz, /readyz and /mirrorz. */
export async function startHttpServer(options: HttpOptions): Promise<HttpServer> {
  const { metrics } = options;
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
      metrics.scrape().then(
        (text) => send(200, text, metrics.registry.contentType),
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
