import { ADDRCONFIG } from "node:dns";
import { BlockList, connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { URL } from "node:url";
import { invalid } from "./errors.js";
import { HostName } from "./host-name.js";
import { Http2Connection } from "./http2.js";
import { flag } from "./options.js";
import type { Connection, Endpoint } from "./stream.js";
import { type Tls, tlsFrom } from "./tls.js";
import { TokenChoice, type TokenHistory, tokenFrom } from "./token.js";
import type { ClientOptions } from "./types.js";
import { switchVariable, variable } from "./variables.js";

const defaultPort = 50051;

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

interface Security {
  tokens: TokenHistory;
  tls: Tls | undefined;
}

/** One of the client's addresses, with what it takes to connect there. */
export class NetworkEndpoint implements Endpoint {
  readonly address: string;
  readonly token: TokenChoice;
  readonly #host: string;
  readonly #port: number;
  readonly #security: Security;
  #turn = Math.floor(Math.random() * 2 ** 20);

  /** With `ip`, it connects only to that one of the name's addresses. */
  constructor(
    address: string,
    security: Security,
    private readonly ip?: string,
  ) {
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
    this.token = new TokenChoice(security.tokens);
  }

  get origin(): string {
    return `${this.#security.tls ? "https" : "http"}://${this.address}`;
  }

  get isLoopback(): boolean {
    return this.#host === "localhost" || loopback.check(this.#host, isIP(this.#host) === 6 ? "ipv6" : "ipv4");
  }

  connect(): Connection {
    return new Http2Connection(this);
  }

  explain(problem: string): string {
    const { tokens, tls } = this.#security;
    const notes = [HostName.of(this.#host).problem, tokens.source.problem, tls?.problem];
    return [problem, ...notes.filter(Boolean)].join(", and ");
  }

  gateways(): { ip: string; port: number; endpoint: Endpoint }[] {
    const ips = isIP(this.#host) ? [this.#host] : HostName.of(this.#host).ips;
    return ips.map((ip) => ({
      ip,
      port: this.#port,
      endpoint: new NetworkEndpoint(this.address, this.#security, ip),
    }));
  }

  async lookUp(): Promise<void> {
    if (isIP(this.#host)) return;
    // A connection reports the failure, if it needs this name.
    await HostName.of(this.#host)
      .resolve({ hints: ADDRCONFIG })
      .catch(() => {});
  }

  openSocket(): Socket {
    const target = {
      host: this.ip ?? this.#host,
      port: this.#port,
      lookup: this.#lookup,
      autoSelectFamily: true,
    };
    const { tls } = this.#security;
    return tls ? connectTls({ ...target, ...tls.optionsFor(this.#host) }) : connect(target);
  }

  /** A name may stand for several gateways: each connection starts at the next one. */
  readonly #lookup: LookupFunction = (host, options, callback) => {
    HostName.of(host)
      .resolve(options)
      .then(
        (found) => {
          const first = this.#turn++ % found.length;
          callback(null, [...found.slice(first), ...found.slice(0, first)]);
        },
        (error) => callback(error, []),
      );
  };
}

/** In a random order, so that clients spread over the gateways, also when one of those stops. */
export function endpointsFrom(options: ClientOptions): Endpoint[] {
  const security = { tokens: { source: tokenFrom(options) }, tls: tlsFrom(options) };
  const given = options.address ?? variable("FENCELINE_ADDRESS") ?? `127.0.0.1:${defaultPort}`;
  const addresses = [given]
    .flat()
    .flatMap((list) => `${list ?? ""}`.split(",").map((address) => address.trim()));
  const endpoints = [...new Set(addresses)]
    .filter(Boolean)
    .map((address) => new NetworkEndpoint(address, security));
  if (endpoints.length === 0) throw invalid("address must name at least one gateway");

  const allowed = flag(
    "allowInsecureToken",
    options.allowInsecureToken ?? switchVariable("FENCELINE_ALLOW_INSECURE_TOKEN"),
  );
  const exposed =
    security.tokens.source.read() && !security.tls && endpoints.find((endpoint) => !endpoint.isLoopback);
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
