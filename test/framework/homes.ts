import { crc32 } from "node:zlib";
import { score, seedOf } from "../../client/typescript/homes.js";

/** The gateways in the order in which clients prefer them for this name. Each address is `IPv4:port`. */
export function ranked<T extends { address: string }>(name: string, gateways: readonly T[]): T[] {
  const scoreOf = ({ address }: T): number => {
    const [ip = "", port] = address.split(":");
    return score(crc32(name), seedOf(ip, Number(port)));
  };
  return [...gateways].sort((a, b) => scoreOf(b) - scoreOf(a));
}

/** A name with this prefix whose home is `home`. */
export function nameAt<T extends { address: string }>(
  home: T,
  gateways: readonly T[],
  prefix: string,
): string {
  for (let i = 0; ; i++) if (ranked(`${prefix}${i}`, gateways)[0] === home) return `${prefix}${i}`;
}
