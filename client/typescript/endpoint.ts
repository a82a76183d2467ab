import { lookup } from "node:dns";
import { BlockList, connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, createSecureContext, type SecureContext } from "node:tls";
import { URL } from "node:url";
import { types } from "node:util";
import { invalid } from "./errors.js";
import { flag, knownOptions } from "./options.js";
import type { ClientOptions, TlsOptions } from "./types.js";

const defaultPort = 50051;

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

interface Security {
  token: string;
  tls: { context: SecureContext; serverName: string | undefined } | undefined;
}

/** One of the client's addresses, with what it takes to connect there. */
export class Endpoint {
  readonly address: string;
  readonly #host: string;
  readonly #port: number;
  readonly #security: Security;
  #turn = Math.floor(Math.random() * 2 ** 20);

  constructor(address: string, security: Security) {
    const [, ipv6, name, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(address) ?? [];
    this.#host = (ipv6 ?? name ?? "").toLowerCase();
    this.#port = Number(port ?? defaultPort);
    const isHost = ipv6 ? isIP(ipv6) === 6 : /\D/.test(this.#host);
    this.address = `${ipv6 ? `[${ipv6}]` : this.#host}:${this.#port}`;
    if (!isHost || this.#port < 1 || !URL.canParse(`http://${this.address}`)) {
      // A URL pasted here by mistake may hold a password.
      throw invalid(`address must be host:port, not ${JSON.stringify(address.replace(/.*@/s, "…@"))}`);
    }
    this.#security = security;
  }

  get origin(): string {
    return `${this.#security.tls ? "https" : "http"}://${this.address}`;
  }

  get isLoopback(): boolean {
    return this.#host === "localhost" || loopback.check(this.#host, isIP(this.#host) === 6 ? "ipv6" : "ipv4");
  }

  credentials(): { authorization?: string } {
    return this.#security.token ? { authorization: `Bearer ${this.#security.token}` } : {};
  }

  connect(): Socket {
    const target = { host: this.#host, port: this.#port, lookup: this.#lookup, autoSelectFamily: true };
    const { tls } = this.#security;
    if (!tls) return connect(target);
    const servername = tls.serverName ?? (isIP(this.#host) ? "" : this.#host);
    return connectTls({ ...target, secureContext: tls.context, servername, ALPNProtocols: ["h2"] });
  }

  /** A name may stand for several gateways: each connection looks it up again, and starts at the next one. */
  readonly #lookup: LookupFunction = (host, options, callback) => {
    lookup(host, { ...options, all: true }, (error, found) => {
      if (error) return callback(error, []);
      found.sort((a, b) => a.address.localeCompare(b.address));
      const first = this.#turn++ % found.length;
      callback(null, [...found.slice(first), ...found.slice(0, first)]);
    });
  };
}

/** In a random order, so that clients spread over the gateways, also when one of those stops. */
export function endpointsFrom(options: ClientOptions): Endpoint[] {
  const security = {
    token: bearerToken(options.token ?? process.env.FENCELINE_TOKEN ?? ""),
    tls: tlsFrom(options),
  };
  const given = options.address ?? (process.env.FENCELINE_ADDRESS?.trim() || `127.0.0.1:${defaultPort}`);
  const addresses = [given]
    .flat()
    .flatMap((list) => `${list ?? ""}`.split(",").map((address) => address.trim()));
  const endpoints = [...new Set(addresses)].filter(Boolean).map((address) => new Endpoint(address, security));
  if (endpoints.length === 0) throw invalid("address must name at least one gateway");

  const allowed = flag("allowInsecureToken", options.allowInsecureToken ?? false);
  const exposed = security.token && !security.tls && endpoints.find((endpoint) => !endpoint.isLoopback);
  if (exposed && !allowed) {
    throw invalid(
      `refusing to send the token in clear text to ${exposed.address}: set tls, or allowInsecureToken on a network that you trust`,
    );
  }
  return endpoints
    .map((endpoint) => ({ endpoint, rank: Math.random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ endpoint }) => endpoint);
}

function bearerToken(token: string): string {
  // A token that was read from a file ends in a newline.
  if (typeof token === "string" && /^[ -~]*$/.test(token.trim())) return token.trim();
  throw invalid("token must be a string of printable ASCII");
}

function tlsFrom({ tls }: ClientOptions): Security["tls"] {
  if (tls == null || tls === false) return undefined;
  const options: TlsOptions = tls === true ? {} : knownOptions(tls, ["ca", "cert", "key", "serverName"]);
  const [ca, cert, key] = [pem("ca", options.ca), pem("cert", options.cert), pem("key", options.key)];
  if (!cert !== !key) throw invalid("tls.cert and tls.key go together");
  try {
    // Like curl, trust each CA in `ca`, even if the CA that signed it isn't there.
    const context = createSecureContext({ ca, cert, key, allowPartialTrustChain: ca !== undefined });
    return { context, serverName: options.serverName };
  } catch (error) {
    throw invalid(`tls.cert and tls.key can't be used: ${(error as Error).message}`);
  }
}

function pem(field: string, value: string | Uint8Array | undefined): Buffer | undefined {
  if (value == null) return undefined;
  const bytes = typeof value === "string" || types.isUint8Array(value) ? Buffer.from(value) : undefined;
  if (bytes?.includes("-----BEGIN ")) return bytes;
  throw invalid(`tls.${field} must be the contents of a PEM file, not its path`);
}
