import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http2";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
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
  const errors = await Promise.all(
    [true, { ca, serverName: "other.invalid" }, { ca, serverName: "127.0.0.9" }, false].map(attempt),
  );
  expect(errors).toMatchObject([
    { code: "UNAVAILABLE", message: expect.stringMatching(/certificate/) },
    { code: "UNAVAILABLE", message: expect.stringMatching(/other\.invalid/) },
    { code: "UNAVAILABLE", message: expect.stringMatching(/127\.0\.0\.9 is not in the cert/) },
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

test("an IP address as the server's name is checked against the certificate, and isn't sent", async () => {
  const warn = vi.spyOn(process, "emitWarning"); // Node 26 throws where older ones warn.
  onTestFinished(() => warn.mockRestore());
  const address = withTokens.address.replace("127.0.0.1", "localhost");
  const client = clientOf(address, { token: shop, tls: { caFile, serverName: "127.0.0.1" } });
  expect((await client.inspect("stock:5")).holderCount).toBe(0);
  expect(warn).not.toHaveBeenCalled();
});

test.each([
  [401, "text/html", "UNAUTHENTICATED"],
  [403, "text/html", "PERMISSION_DENIED"],
  [403, "application/grpc", "PERMISSION_DENIED"],
  [502, "text/html", "UNAVAILABLE"],
])("a proxy's HTTP %d as %s is %s", async (status, type, code) => {
  const proxy = createServer((_, response) => response.writeHead(status, { "content-type": type }).end("no"));
  await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void proxy.close());
  const client = clientOf(`127.0.0.1:${proxy.address().port}`, { retryMs: 1_000 });
  expect(await failureOf(client.inspect("a"))).toMatchObject({
    code,
    message: expect.stringContaining(`HTTP ${status}`),
  });
});

test("the command's variables work as an env file leaves them, and options override them", async () => {
  const tokenFile = join(scratchFolder(), "token");
  writeFileSync(tokenFile, `\uFEFF"${shop}"\r\n`, "utf16le");
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("FENCELINE_ADDRESS", `"${withTokens.address}"\r`);
  vi.stubEnv("FENCELINE_TOKEN", "the-file-comes-first");
  vi.stubEnv("FENCELINE_TOKEN_FILE", `'${tokenFile}' # mounted`);
  vi.stubEnv("FENCELINE_CA", `${caFile}\r`);
  const results = [{}, { tls: true }, { token: "another" }, { tls: false, retryMs: 200 }].map((options) =>
    clientOf(undefined, { token: undefined, ...options })
      .inspect("stock:6")
      .then(
        () => "OK",
        ({ code }) => code,
      ),
  );
  expect(await Promise.all(results)).toEqual(["OK", "OK", "UNAUTHENTICATED", "UNAVAILABLE"]);
});
