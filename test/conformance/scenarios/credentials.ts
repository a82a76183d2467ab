import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { makeCertificates } from "../../framework/certificates.js";
import { scratchFolder } from "../../framework/processes.js";
import { codeOf, type Scenario } from "../stage.js";

const { caFile, server, client: identity } = makeCertificates();
const otherRoot = makeCertificates();
const [signer, { caFile: otherCaFile }] = [otherRoot.intermediate(), otherRoot.intermediate()];
const [shop, oncall, leaver] = ["shop", "oncall", "leaver"].map((name) => `${name}-0123456789abcdef`);

export const credentials: Record<string, Scenario> = {
  async "a token does what it is allowed and no more, for as long as it is listed"(stage) {
    const { name } = stage;
    const file = join(scratchFolder(), "tokens");
    const lasting = `shop ${shop} lock ${name}\noncall ${oncall} force-release *\n`;
    writeFileSync(file, `${lasting}leaver ${leaver} lock *\n`);
    const { address } = await stage.gateway(["--tokens-file", file]);
    const as = (token?: string) => stage.client({ address: [address], token });

    for (const token of [undefined, "wrong-0123456789abcdef"]) {
      await expect((await as(token)).acquire(name)).rejects.toThrow(/^UNAUTHENTICATED(?!.*0123456789)/s);
    }
    const client = await as(`\ufeff${shop}\r\n`); // As read from a file.
    const { fencingToken } = await client.acquire(name);
    expect(await codeOf(client.acquire("other"))).toBe("PERMISSION_DENIED");
    expect(await codeOf(client.forceRelease(name, fencingToken))).toBe("PERMISSION_DENIED");

    const wait = (await as(leaver)).acquire(name, { waitMs: 600_000 });
    await stage.untilWaiters(1);
    writeFileSync(file, lasting);
    expect(await codeOf(wait)).toBe("UNAUTHENTICATED");
    expect(await (await as(oncall)).forceRelease(name, fencingToken)).toBe(true);
  },

  async "a token is not sent beyond loopback without TLS"(stage) {
    // A client connects on first use, so nothing is sent here.
    const opened = stage.client({ address: [stage.address, "locks.invalid:1"], token: shop });
    await expect(opened).rejects.toThrow(/^INVALID_ARGUMENT(?!.*0123456789)/s);
  },

  async "under mutual TLS, each side needs a certificate that the other trusts"(stage) {
    const args = ["--tls-cert", server.certFile, "--tls-key", server.keyFile, "--tls-client-ca", caFile];
    const address = [(await stage.gateway(args)).address];
    const trusted = await stage.client({ address, caFile, ...identity });
    expect(await (await trusted.acquire(stage.name)).release()).toBe(true);

    const [untrusting, anonymous, plain] = await Promise.all(
      [{ caFile: otherCaFile, ...identity }, { caFile }, {}].map(async (tls) => {
        const client = await stage.client({ address, retryMs: 2_000, ...tls });
        return client.acquire(stage.name, { waitMs: 600_000 }).catch((error) => error.message);
      }),
    );
    expect(untrusting).toMatch(/^UNAVAILABLE.*certifica/s);
    for (const message of [anonymous, plain]) expect(message).toMatch(/^UNAVAILABLE/);
  },

  async "a CA may be the intermediate that signed, and then its siblings aren't trusted"(stage) {
    const { server, client, caFile } = signer;
    const args = ["--tls-cert", server.certFile, "--tls-key", server.keyFile, "--tls-client-ca", caFile];
    const address = [(await stage.gateway(args)).address];
    const trusting = await stage.client({ address, caFile, ...client });
    expect(await (await trusting.acquire(stage.name)).release()).toBe(true);
    const untrusting = await stage.client({ address, retryMs: 2_000, caFile: otherCaFile, ...client });
    await expect(untrusting.acquire(stage.name)).rejects.toThrow(/^UNAVAILABLE.*certifica/s);
  },
};
