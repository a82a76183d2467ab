// How every command but `serve` reaches a gateway.
import type { Command, Option } from "commander";
import type { ClientOptions, LockClient } from "../client/typescript/index.js";
import { readFlagFile } from "../server/credentials/files.js";
import { secret, setting } from "./options.js";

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
  const ca = read("--ca", flags.ca);
  const cert = read("--cert", flags.cert);
  const key = read("--key", flags.key);

  const { LockClient } = await import("../client/typescript/index.js");
  return new LockClient({
    address: flags.address,
    token: read("--token-file", flags.tokenFile) ?? secret("FENCELINE_TOKEN"),
    tls: flags.tls || ca || cert || key ? { ca, cert, key } : undefined,
    allowInsecureToken: flags.allowInsecureToken ?? false,
    ...retries,
  });
}

function read(flag: string, path: string | undefined): string | undefined {
  if (path === undefined) return undefined;
  const content = readFlagFile(flag, path).toString().trim();
  if (content === "") throw new Error(`${flag} ${path} is empty`);
  return content;
}
