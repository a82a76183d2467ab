import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity, type SecureContext } from "node:tls";
import type { Registry } from "prom-client";
import { type RedisConfig, StartupError } from "../config.js";
import { followTlsFiles, type TlsFiles } from "../credentials/certificates.js";
import type { ReloadOptions } from "../credentials/reload.js";
import { hostOf, type RedisUrl } from "./url.js";

/** The options for a connection to one host. */
export type Tls = (host: string, alias?: string) => ConnectionOptions;

/**
 * Sentinels and Cluster nodes announce addresses that their certificates seldom have. So the gateway accepts
 * a certificate for either host that the node announces, or for any host name in the URL.
 */
export function redisTls(
  url: RedisUrl,
  config: RedisConfig,
  reload: ReloadOptions,
  registry: Registry,
): Tls | undefined {
  if (!url.tls) {
    if (config.caFile || config.certFile || config.keyFile || config.tlsNames) {
      throw new StartupError(
        "--redis-ca, --redis-cert, --redis-key and --redis-tls-name need a URL that starts with rediss",
      );
    }
    return undefined;
  }
  const { caFile, certFile, keyFile } = config;
  if (!certFile !== !keyFile) throw new StartupError("--redis-cert and --redis-key go together");
  let secureContext: SecureContext | undefined;
  const files: TlsFiles = {
    cert: ["--redis-cert", certFile],
    key: ["--redis-key", keyFile],
    ca: ["--redis-ca", caFile],
  };
  followTlsFiles("the TLS files for Redis", files, reload, registry, (_, context) => {
    secureContext = context;
  });
  const urlNames = url.addresses.map(hostOf).filter((host) => !isIP(host));
  return (host, alias) => {
    const names = config.tlsNames ?? [host, ...(alias ? [alias] : []), ...urlNames];
    return {
      secureContext,
      servername: names.find((name) => !isIP(name)),
      checkServerIdentity(_, certificate) {
        const errors = names.map((name) => checkServerIdentity(name, certificate));
        return errors.includes(undefined) ? undefined : errors[0];
      },
    };
  };
}

/** What to try if a first connection ends with this message, before Redis has said anything. */
export function tlsAdvice(message: string, usesTls: boolean): string | undefined {
  if (/does not match certificate/.test(message)) return "give the certificate's name with --redis-tls-name";
  if (/self.signed|unable to (verify|get)/.test(message)) return "give Redis's CA with --redis-ca";
  if (/certificate required/.test(message)) return "set --redis-cert and --redis-key";
  if (!/no answer|closed|ECONNRESET|EPIPE|ETIMEDOUT|wrong version|disconnected/i.test(message))
    return undefined;
  return usesTls
    ? "if this port has no TLS, start the URL with redis, not rediss"
    : "if this port expects TLS, start the URL with rediss";
}
