// The token and TLS files that the command's variables name.
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { type Certificates, makeCertificates } from "../../framework/certificates.js";
import { scratchFolder } from "../../framework/processes.js";
import type { RemoteHold } from "../drivers/remote-client.js";
import { codeOf, type Scenario, type Stage } from "../stage.js";

const [oldCa, newCa] = [makeCertificates(), makeCertificates()];
const [oldToken, newToken] = ["old", "new"].map((name) => `${name}-0123456789abcdef`);
const tokensFile = (...tokens: string[]) => tokens.map((token) => `shop ${token} lock *\n`).join("");

function scratchFile(contents = ""): string {
  const file = join(scratchFolder(), "file");
  writeFileSync(file, contents);
  return file;
}

/** Each of these leaves the file as a writer might, for a moment. */
function* damage(file: string): Generator<void> {
  const contents = readFileSync(file, "utf8");
  yield writeFileSync(file, "");
  yield writeFileSync(file, contents.slice(0, contents.length / 2));
  yield rmSync(file);
}

async function expectRenewed(stage: Stage, lease: RemoteHold): Promise<void> {
  await lease.renew();
  expect(await stage.holders()).toMatchObject([{ fencingToken: lease.fencingToken }]);
}

export const files: Record<string, Scenario> = {
  async "a token file is followed through a rotation, and its last good token is kept"(stage) {
    const [listed, own] = [scratchFile(tokensFile(oldToken, newToken)), scratchFile(`${oldToken}\n`)];
    const gateway = await stage.gateway(["--tokens-file", listed]);
    const link = await stage.link(gateway.address);
    const settings = { address: [link.address], ownProcess: { env: { FENCELINE_TOKEN_FILE: own } } };
    const client = await stage.client(settings);
    const lease = await client.acquire(stage.name);
    const brief = await stage.hold(client, { ttlMs: 3_000 }, `${stage.name}brief`);

    writeFileSync(own, `\ufeff${newToken}\r\n`);
    writeFileSync(listed, tokensFile(newToken));
    await gateway.process.printed(/"reloaded /);
    await stage.expectToLast(brief, 3_200);

    const explicit = await stage.client({ ...settings, token: oldToken });
    expect(await codeOf(explicit.inspect(stage.name))).toBe("UNAUTHENTICATED");

    for (const _ of damage(own)) {
      link.cut();
      await expectRenewed(stage, lease);
    }
  },

  async "TLS files are read for each new connection, and the last good ones are kept"(stage) {
    const [ca, cert, key, serverCert, serverKey] = Array.from({ length: 5 }, () => scratchFile());
    const install = ({ caFile, client, server }: Certificates): void => {
      copyFileSync(caFile, ca);
      copyFileSync(client.certFile, cert);
      copyFileSync(client.keyFile, key);
      copyFileSync(server.certFile, serverCert);
      copyFileSync(server.keyFile, serverKey);
    };
    install(oldCa);
    const gateway = await stage.gateway([
      "--tls-cert",
      serverCert,
      "--tls-key",
      serverKey,
      "--tls-client-ca",
      ca,
    ]);
    const link = await stage.link(gateway.address);
    const env = { FENCELINE_CA: ca, FENCELINE_CERT: cert, FENCELINE_KEY: key };
    const client = await stage.client({ address: [link.address], ownProcess: { env } });
    const lease = await client.acquire(stage.name);

    install(newCa);
    await gateway.process.printed(/"reloaded /);
    link.cut();
    await expectRenewed(stage, lease);

    for (const file of [ca, cert, key]) {
      for (const _ of damage(file)) {
        link.cut();
        await expectRenewed(stage, lease);
      }
      install(newCa);
    }
  },

  async "a file that is missing or empty at the start is an error that names its variable"(stage) {
    for (const [variable, file] of [
      ["FENCELINE_TOKEN_FILE", scratchFile("\n")],
      ["FENCELINE_CA", join(scratchFolder(), "missing")],
    ]) {
      const opened = stage.client({ ownProcess: { env: { [variable]: file } } });
      await expect(opened).rejects.toThrow(new RegExp(`^INVALID_ARGUMENT.*${variable}`, "s"));
    }
  },
};
