// How every command but `serve` reaches a gateway.
import type { Command, Option } from "commander";
import type { ClientOptions, LockClient } from "../client/typescript/index.js";
import { setting } from "./options.js";

export interface ConnectionFlags {
  address: string;
  tokenFile?: string;
  allowInsecureToken?: true;
  tls?: true;
  ca?: string;
  cert?: string;
  key?: string;
}

export function connectionOptions(): Option[] {
  return [
    setting("--address <host:port>", "the gateway, or several with commas between").default(
      "127.0.0.1:50051",
    ),
    setting("--token-file <file>", "read the bearer token from here, instead of FENCELINE_TOKEN"),
    setting("--allow-insecure-token", "send the token without TLS beyond loopback"),
    setting("--tls", "use TLS; each of the next three turns it on too"),
    setting("--ca <file>", "trust this CA for the gateway (PEM)"),
    setting("--cert <file>", "the certificate for mutual TLS (PEM)"),
    setting("--key <file>", "its private key (PEM)"),
  ];
}

export function addConnectionOptions(command: Command): Command {
  for (const option of connectionOptions()) command.addOption(option.helpGroup("Connection:"));
  return command;
}

export async function connect(
  flags: ConnectionFlags,
  retries?: Pick<ClientOptions, "retryMs" | "keepTrying">,
): Promise<LockClient> {
  const { address, tokenFile, allowInsecureToken, tls, ca, cert, key } = flags;
  const { LockClient } = await import("../client/typescript/index.js");
  return new LockClient({
    address,
    tokenFile,
    tls: tls || ca || cert || key ? { caFile: ca, certFile: cert, keyFile: key } : false,
    allowInsecureToken,
    ...retries,
  });
}
