import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { makeCertificates } from "../framework/certificates.js";
import { Gateway } from "../framework/gateway.js";
import { scratchFolder } from "../framework/processes.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { clientOf, failureOf, program } from "./support.js";

const { caFile, server } = makeCertificates();
const ca = readFileSync(caFile, "utf8");
const shop = "shop-0123456789abcdef";
const tokensFile = join(scratchFolder(), "tokens");
let withTokens: Gateway;
let frozen: Gateway;

beforeAll(async () => {
  writeFileSync(tokensFile, `shop ${shop} lock stock:\n`);
  const { url } = await settledRedis();
  const tls = ["--tls-cert", server.certFile, "--tls-key", server.keyFile];
  [withTokens, frozen] = await Promise.all([
    Gateway.start(url, { args: [...tls, "--tokens-file", tokensFile] }),
    Gateway.start(url, { args: tls }),
  ]);
});

test("a gateway whose certificate isn't trusted, or bears another name, gets no call", async () => {
  const attempt = (tls) =>
    failureOf(clientOf(withTokens.address, { token: shop, tls, retryMs: 1_000 }).inspect("stock:1"));
  const errors = await Promise.all([true, { ca, serverName: "other.invalid" }, false].map(attempt));
  expect(errors).toMatchObject([
    { code: "UNAVAILABLE", message: expect.stringMatching(/certificate/) },
    { code: "UNAVAILABLE", message: expect.stringMatching(/other\.invalid/) },
    { code: "UNAVAILABLE", message: expect.stringMatching(/expect TLS/) },
  ]);
});

test("a handshake with a frozen gateway holds up neither the call nor the process's exit", async () => {
  frozen.process.freeze();
  onTestFinished(() => frozen.process.thaw());
  const child = program(
    `console.log(await locks.withLock("stock:4", () => "in"));`,
    {
      FENCELINE_ADDRESS: `${frozen.address},${withTokens.address}`,
      FENCELINE_TOKEN: shop,
      NODE_EXTRA_CA_CERTS: caFile,
    },
    { tls: true },
  );
  const stuck = program(
    `await locks.inspect("stock:4").catch((error) => console.log(error.code));`,
    { FENCELINE_ADDRESS: frozen.address },
    { tls: true, retryMs: 300 },
  );
  expect([await child.exited, child.output]).toEqual([0, "in\n"]);
  expect([await stuck.exited, stuck.output]).toEqual([0, "UNAVAILABLE\n"]);
});
