import type { Registry } from "prom-client";
import { type SecurityConfig, StartupError } from "../config.js";
import { followTlsFiles, type TlsFiles } from "../credentials/certificates.js";
import type { ReloadOptions } from "../credentials/reload.js";
import { TlsCredentials } from "../grpc/grpc-js.js";

export interface ListenerTls {
  credentials: TlsCredentials;
  isValid(): boolean;
}

/** Returns undefined if the gateway serves clear text. */
export function loadTls(
  { tlsCertFile, tlsKeyFile, tlsClientCaFile }: SecurityConfig,
  reload: ReloadOptions,
  registry: Registry,
  onClientCaChange: () => void,
): ListenerTls | undefined {
  if (!tlsCertFile && !tlsKeyFile && !tlsClientCaFile) return undefined;
  if (!tlsCertFile || !tlsKeyFile) throw new StartupError("TLS needs both --tls-cert and --tls-key");

  const credentials = new TlsCredentials(Boolean(tlsClientCaFile));
  const files: TlsFiles = {
    cert: ["--tls-cert", tlsCertFile],
    key: ["--tls-key", tlsKeyFile],
    ca: ["--tls-client-ca", tlsClientCaFile],
  };
  let lastCa: unknown;
  const isValid = followTlsFiles("the TLS files", files, reload, registry, (options) => {
    credentials.use(options);
    if (lastCa && options.ca !== lastCa) onClientCaChange();
    lastCa = options.ca;
  });
  return { credentials, isValid };
}
