// The TLS files of the listener and of the connections to Redis: their checks, renewal and expiry.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { createSecureContext, type SecureContext, type SecureContextOptions } from "node:tls";
import { Gauge, type Registry } from "prom-client";
import { loadAndReload, type ReloadOptions, Untimely } from "./reload.js";

/** Each file's flag, and its path if it is set. The certificate and the key are set together. */
export type TlsFiles = Record<"cert" | "key" | "ca", [flag: string, path: string | undefined]>;

interface Certificate {
  flag: string;
  pem: string;
  x509: X509Certificate;
  /** In milliseconds since 1970. */
  start: number;
  expiry: number;
}

/** Certificates of which a handshake needs one to be valid. */
type Alternatives = Certificate[];

/**
 * Passes the files to `use` now, and whenever they are renewed, unless a handshake would fail with them.
 * Returns a function that says whether those in use are still valid.
 */
export function followTlsFiles(
  what: string,
  files: TlsFiles,
  reload: ReloadOptions,
  registry: Registry,
  use: (options: SecureContextOptions, context: SecureContext) => void,
): () => boolean {
  const paths = Object.fromEntries(Object.values(files).filter(([, path]) => path)) as Record<string, string>;
  const flags = Object.keys(paths);
  let needed: Alternatives[] = [];
  let withdrawSeries = (): void => {};

  const apply = (contents: Buffer[]): void => {
    const contentsOf = ([flag]: TlsFiles["key"]): Buffer | undefined => contents[flags.indexOf(flag)];
    const chain = certificatesIn(files.cert[0], contentsOf(files.cert));
    const cas = certificatesIn(files.ca[0], contentsOf(files.ca));
    const key = contentsOf(files.key);
    const [own, ...issuers] = chain;
    if (own && key) checkKey(files.key[0], key, own);
    // Further up a chain, a peer may know a way round an expired certificate.
    const signers = issuers.filter(({ x509 }) => own?.x509.checkIssued(x509));
    const alternatives = [chain.slice(0, 1), signers, cas].filter((each) => each.length > 0);
    const lapse = lapseOf(alternatives);
    if (lapse) throw new Untimely(lapse);

    // Like curl, trust each CA in the file, even if the CA that signed it isn't there.
    const options = { cert: joined(chain), key, ca: joined(cas), allowPartialTrustChain: cas.length > 0 };
    use(options, createSecureContext(options));
    needed = alternatives;
    withdrawSeries();
    // Of two with one subject, the later in this list counts.
    const byExpiry = [...issuers, ...cas].sort((a, b) => a.expiry - b.expiry);
    withdrawSeries = publish([...byExpiry, ...chain.slice(0, 1)], registry);
  };
  loadAndReload(what, paths, apply, reload);

  let lapse: string | undefined;
  const watch = setInterval(() => {
    const problem = lapseOf(needed);
    if (problem && problem !== lapse)
      reload.log.error({ problem }, `new connections fail until ${what} are renewed`);
    lapse = problem;
  }, reload.intervalMs).unref();
  reload.signal.addEventListener("abort", () => clearInterval(watch));
  return () => lapseOf(needed) === undefined;
}

/** Node would take a file that is empty or cut short, and the handshake would then blame the peer. */
function certificatesIn(flag: string, contents: Buffer | undefined): Certificate[] {
  if (!contents) return [];
  const text = contents.toString();
  const pems = text.match(/-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE)-----[^-]*-----END \1-----/g);
  if (text.split("-----BEGIN").length !== text.split(/-----END .*?-----/).length)
    throw new Error(`${flag} is cut short`);
  if (!pems) throw new Error(`${flag} holds no PEM certificate`);
  return pems.map((pem) => {
    const x509 = parsed(() => new X509Certificate(pem), `${flag} holds a damaged certificate`);
    return { flag, pem, x509, start: Date.parse(x509.validFrom), expiry: Date.parse(x509.validTo) };
  });
}

function checkKey(flag: string, contents: Buffer, certificate: Certificate): void {
  const key = parsed(() => createPrivateKey(contents), `${flag} holds no unencrypted PEM private key`);
  if (!certificate.x509.checkPrivateKey(key))
    throw new Error(`${flag} is not the key of ${certificate.flag}`);
}

function parsed<T>(parse: () => T, problem: string): T {
  try {
    return parse();
  } catch {
    throw new Error(problem);
  }
}

function joined(certificates: Certificate[]): string | undefined {
  return certificates.map(({ pem }) => `${pem}\n`).join("") || undefined;
}

function subjectOf({ x509 }: Certificate): string {
  return x509.subject?.replaceAll("\n", ", ") ?? "";
}

/** Says why a handshake would fail at this time, if it would. */
function lapseOf(needed: Alternatives[]): string | undefined {
  const now = Date.now();
  const [lapsed] =
    needed.find((each) => !each.some(({ start, expiry }) => start <= now && now < expiry)) ?? [];
  if (!lapsed) return undefined;
  const [state, time] =
    now < lapsed.start ? ["is not valid until", lapsed.start] : ["expired at", lapsed.expiry];
  return `the certificate "${subjectOf(lapsed)}" in ${lapsed.flag} ${state} ${new Date(time).toISOString()}`;
}

/** Registers them, unless the registry has them. */
export function certificateGauges(registry: Registry): Record<"start" | "expiry", Gauge> {
  const gauge = (name: string, help: string): Gauge =>
    (registry.getSingleMetric(name) as Gauge | undefined) ??
    new Gauge({ name, help, labelNames: ["file", "subject"], registers: [registry] });
  return {
    start: gauge("fenceline_certificate_start_timestamp_seconds", "When a certificate in use became valid"),
    expiry: gauge("fenceline_certificate_expiry_timestamp_seconds", "When a certificate in use expires"),
  };
}

/** Leaves out a spare that has expired already. Returns the function that removes the series. */
function publish(certificates: Certificate[], registry: Registry): () => void {
  const gauges = certificateGauges(registry);
  const series = certificates
    .filter(({ expiry }) => expiry > Date.now())
    .map((certificate) => {
      const labels = { file: certificate.flag.slice("--".length), subject: subjectOf(certificate) };
      gauges.start.set(labels, certificate.start / 1_000);
      gauges.expiry.set(labels, certificate.expiry / 1_000);
      return labels;
    });
  return () => {
    for (const labels of series) for (const gauge of Object.values(gauges)) gauge.remove(labels);
  };
}
