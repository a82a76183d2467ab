import { once } from "node:events";
import { type AddressInfo, isIPv6, type Server } from "node:net";
import { type Address, StartupError } from "../config.js";

export function formatAddress({ host, port }: Address): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

export function cannotListen(address: Address, flag: string, error: NodeJS.ErrnoException): StartupError {
  const cause = error.code === "EADDRINUSE" ? "the port is already in use" : error.message;
  return new StartupError(
    `cannot listen on ${formatAddress(address)}: ${cause}; choose another with ${flag}`,
  );
}

/** Returns the address that was bound. An error names `flag` as the way to choose another. */
export async function listen(server: Server, address: Address, flag: string): Promise<string> {
  try {
    // Every PHP worker opens a connection, and a sale starts them all at once.
    await once(server.listen({ ...address, backlog: 4_096 }), "listening");
  } catch (error) {
    throw cannotListen(address, flag, error as Error);
  }
  const bound = server.address() as AddressInfo;
  return formatAddress({ host: bound.address, port: bound.port });
}
