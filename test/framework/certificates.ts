import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "./processes.js";

/** Paths of PEM files. Keys are PKCS #8, which Java reads too. */
export interface KeyPair {
  certFile: string;
  keyFile: string;
}

/** In seconds from now. By default, a certificate is valid from a minute ago, for two days. */
export interface Validity {
  from?: number;
  until?: number;
}

export interface Certificates {
  caFile: string;
  /** Each is good for localhost, 127.0.0.1 and ::1, as a server and as a client. */
  server: KeyPair;
  client: KeyPair;
  /** Signs another, with the subject `CN=name`, and perhaps for other hosts, such as `DNS:localhost` alone. */
  issue(name: string, hosts?: string, validity?: Validity): KeyPair;
  /** A CA that this one signs. None of its files holds this one. */
  intermediate(validity?: Validity): Certificates;
}

/** Of openssl's commands, only `ca` takes exact times, and it needs these settings. */
const caSettings = `[ca]
default_ca = own
[own]
database = issued
new_certs_dir = .
rand_serial = yes
serial = serial
default_md = sha256
unique_subject = no
policy = any
[any]
commonName = supplied
`;

/** A new private CA, made by openssl in a scratch folder. The client's subject is `CN=client`. */
export function makeCertificates(caValidity: Validity = {}, parent?: KeyPair): Certificates {
  const folder = scratchFolder();
  const openssl = (...args: string[][]): void => {
    execFileSync("openssl", args.flat(), { cwd: folder, stdio: "pipe" });
  };
  const timeIn = (seconds: number): string =>
    new Date(Date.now() + seconds * 1_000).toISOString().replace(/[-:T]|\.\d+/g, "");
  writeFileSync(join(folder, "settings"), caSettings);
  writeFileSync(join(folder, "issued"), "");

  const sign = (
    name: string,
    extensions: string[],
    signer: KeyPair | undefined,
    validity: Validity,
  ): KeyPair => {
    const [certFile, keyFile] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
    writeFileSync(join(folder, "extensions"), `${extensions.join("\n")}\n`);
    openssl(
      ["genpkey", "-algorithm", "EC", "-out", keyFile],
      ["-pkeyopt", "ec_paramgen_curve:P-256", "-pkeyopt", "ec_param_enc:named_curve"],
    );
    openssl(["req", "-new", "-key", keyFile, "-subj", `/CN=${name}`, "-out", "request"]);
    openssl(
      ["ca", "-batch", "-notext", "-config", "settings", "-in", "request", "-extfile", "extensions"],
      ["-startdate", timeIn(validity.from ?? -60), "-enddate", timeIn(validity.until ?? 2 * 86_400)],
      signer ? ["-cert", signer.certFile, "-keyfile", signer.keyFile] : ["-selfsign", "-keyfile", keyFile],
      ["-out", certFile],
    );
    return { certFile, keyFile };
  };

  const ca = sign(
    `ca-${randomBytes(4).toString("hex")}`,
    ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"],
    parent,
    caValidity,
  );
  const issue = (
    name: string,
    hosts = "DNS:localhost,IP:127.0.0.1,IP:::1",
    validity: Validity = {},
  ): KeyPair =>
    sign(name, [`subjectAltName=${hosts}`, "extendedKeyUsage=serverAuth,clientAuth"], ca, validity);
  const intermediate = (validity?: Validity): Certificates => makeCertificates(validity, ca);
  return { caFile: ca.certFile, server: issue("server"), client: issue("client"), issue, intermediate };
}
