import { createPrivateKey, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import {
  type ConnectionOptions,
  checkServerIdentity,
  createSecureContext,
  type SecureContext,
} from "node:tls";
import { types } from "node:util";
import { invalid } from "./errors.js";
import { knownOptions, text } from "./options.js";
import { fileSource, fixedSource, type Source } from "./sources.js";
import type { ClientOptions, TlsOptions } from "./types.js";
import { switchVariable } from "./variables.js";

const parts = ["ca", "cert", "key"] as const;
type Part = (typeof parts)[number];

export function tlsFrom({ tls }: ClientOptions): Tls | undefined {
  if (tls === false) return undefined;
  const options: TlsOptions =
    tls === true ? {} : knownOptions(tls, [...parts, "caFile", "certFile", "keyFile", "serverName"]);
  const sources = parts.map((part) => sourceOf(part, options));
  if (tls == null && !switchVariable("FENCELINE_TLS") && !sources.some(Boolean)) return undefined;
  const serverName = text("tls.serverName", options.serverName ?? "", 255).trim();
  return new Tls(sources, serverName.replace(/^\[(.*)\]$/, "$1"));
}

/** How to make a TLS connection, with what its files hold now. */
export class Tls {
  /** In the order of `parts`. */
  readonly #sources: (Source | undefined)[];
  readonly #serverName: string;
  #pems: (string | undefined)[] = [];
  #context: SecureContext | undefined;
  #unusable: string | undefined;

  constructor(sources: (Source | undefined)[], serverName: string) {
    this.#sources = sources;
    this.#serverName = serverName;
    this.#refresh();
    if (this.#unusable) throw invalid(this.#unusable);
  }

  /** Why the last connection had to use earlier contents. */
  get problem(): string | undefined {
    return this.#sources.find((source) => source?.problem)?.problem ?? this.#unusable;
  }

  optionsFor(host: string): ConnectionOptions {
    this.#refresh();
    const name = this.#serverName || host;
    return {
      secureContext: this.#context,
      ALPNProtocols: ["h2"],
      // TLS can't ask for an IP address by name, but a certificate can bear one.
      servername: isIP(name) ? "" : name,
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    };
  }

  #refresh(): void {
    const pems = this.#sources.map((source) => source?.read());
    if (this.#context && pems.every((pem, index) => pem === this.#pems[index])) return;
    this.#pems = pems;
    const [ca, cert, key] = pems;
    this.#unusable =
      !cert === !key ? undefined : "tls.cert and tls.key go together, as do FENCELINE_CERT and FENCELINE_KEY";
    try {
      // OpenSSL itself compares them only if they are of one type.
      if (cert && key && !new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
        throw new Error("the key is not the certificate's");
      // Like curl, trust each CA in `ca`, even if the CA that signed it isn't there.
      this.#context = createSecureContext({ ca, cert, key, allowPartialTrustChain: ca !== undefined });
    } catch (error) {
      this.#unusable ??= `tls.cert and tls.key can't be used: ${(error as Error).message}`;
    }
  }
}

function sourceOf(part: Part, options: TlsOptions): Source | undefined {
  const [pem, path] = [options[part], options[`${part}File`]];
  if (pem == null) return fileSource(`tls.${part}File`, path, `FENCELINE_${part.toUpperCase()}`, parsePem);
  if (path != null) throw invalid(`give tls.${part} or tls.${part}File, not both`);
  const given = typeof pem === "string" || types.isUint8Array(pem) ? Buffer.from(pem).toString() : "";
  if (!given.includes("-----BEGIN "))
    throw invalid(`tls.${part} must be the contents of a PEM file: give a path as tls.${part}File`);
  return fixedSource(`tls.${part}`, given, parsePem);
}

/** OpenSSL skips a CA that is cut short, and says nothing. */
function parsePem(pem: string): string {
  const [begun, ended] = [/-----BEGIN /g, /-----END [^-]+-----/g].map((line) => pem.match(line)?.length);
  if (!begun) throw new Error("is not a PEM file");
  if (begun !== ended) throw new Error("is cut short");
  return pem.trimStart();
}
