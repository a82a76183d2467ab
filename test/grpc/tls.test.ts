import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { connect as connectHttp2 } from "node:http2";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect as connectTls } from "node:tls";
import { credentials } from "@grpc/grpc-js";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { StartupError } from "../../server/config.js";
import { makeCertificates } from "../framework/certificates.js";
import { scratchFolder, until } from "../framework/processes.js";
import type { RedisServer } from "../framework/redis.js";
import { codeOf, connect, transports } from "../framework/vitest/calls.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import { closing, gatewayHere, long, newName, openSession, park } from "./support.js";

const [ours, theirs] = [makeCertificates(), makeCertificates()];
const serverFiles = { tlsCertFile: ours.server.certFile, tlsKeyFile: ours.server.keyFile };
const mutualFiles = { ...serverFiles, tlsClientCaFile: ours.caFile };
const over = { from: -7_200, until: -3_600 };
const expired = ours.issue("expired", undefined, over);
const notYetValid = ours.issue("early", undefined, { from: 3_600 });
const underExpired = ours.intermediate(over);
let redis: RedisServer;
beforeAll(async () => {
  redis = await settledRedis();
});

/** With copies of the files, which the test may change. */
async function start(files, more = {}) {
  const folder = scratchFolder();
  const copies = Object.fromEntries(Object.keys(files).map((key) => [key, join(folder, key)]));
  for (const key in files) copyFileSync(files[key], copies[key]);
  return { ...(await gatewayHere(redis, { security: { ...copies, ...more } })), ...copies };
}

/** One file of several. */
function joined(...files) {
  return written(files.map((file) => readFileSync(file, "utf8")).join(""));
}

function written(text) {
  const path = join(scratchFolder(), "file.pem");
  writeFileSync(path, text);
  return path;
}

const filesOf = ({ certFile, keyFile }) => ({ tlsCertFile: certFile, tlsKeyFile: keyFile });

function tls(pair, caFile = ours.caFile) {
  const [ca, key, cert] = [caFile, pair?.keyFile, pair?.certFile].map((file) => file && readFileSync(file));
  return {
    channelCredentials: credentials.createSsl(ca, key, cert),
    channelOptions: { "grpc.ssl_target_name_override": "localhost" },
    tls: { ca, key, cert },
  };
}
const open = (gateway, options, transport) => closing(connect(gateway.address, transport, options));
const tryCall = (...args) => codeOf(open(...args).inspect({ name: "a" }));

async function servedName({ address }) {
  const socket = connectTls({
    host: "127.0.0.1",
    port: Number(address.split(":")[1]),
    rejectUnauthorized: false,
  });
  await once(socket, "secureConnect");
  const name = socket.getPeerCertificate().subject.CN;
  socket.destroy();
  return name;
}

describe.each(transports)("over %s", (transport) => {
  test("TLS serves a client that trusts the CA, and no clear text", async () => {
    const gateway = await start(serverFiles);
    expect(await tryCall(gateway, tls(), transport)).toBe("OK");
    expect(await tryCall(gateway, tls(undefined, theirs.caFile), transport)).toBe("UNAVAILABLE");
    expect(await tryCall(gateway, {}, transport)).toBe("UNAVAILABLE");
  });

  test("mutual TLS serves only a certificate from the client CA", async () => {
    const gateway = await start(mutualFiles);
    expect(await tryCall(gateway, tls(ours.client), transport)).toBe("OK");
    expect(await tryCall(gateway, tls(theirs.client), transport)).toBe("UNAVAILABLE");
    expect(await tryCall(gateway, tls(), transport)).toBe("UNAVAILABLE");
  });

  test("a certificate alone may not force-release, and the log names its subject", async () => {
    const gateway = await start(mutualFiles, { adminToken: "the-token-of-an-admin" });
    const revoke = (token) =>
      codeOf(
        open(gateway, { ...tls(ours.client), token }, transport).forceRelease({ name: "a", fencingToken: 1 }),
      );
    expect(await revoke()).toBe("PERMISSION_DENIED");
    expect(await revoke("the-token-of-an-admin")).toBe("OK");
    expect(gateway.logs.find(({ msg }) => msg === "force-release")).toMatchObject({
      caller: "FENCELINE_ADMIN_TOKEN",
      certificateSubject: "CN=client",
    });
  });

  test("where tokens are set, a certificate doesn't stand in for one", async () => {
    const gateway = await start(mutualFiles, { authToken: "the-token-of-a-caller" });
    expect(await tryCall(gateway, tls(ours.client), transport)).toBe("UNAUTHENTICATED");
    expect(await tryCall(gateway, { ...tls(ours.client), token: "the-token-of-a-caller" }, transport)).toBe(
      "OK",
    );
  });
});

test("a new certificate is served once its key is there too, and open waits go on", async () => {
  const gateway = await start(serverFiles);
  const [calls, name, next] = [open(gateway, tls(), "session"), newName(), ours.issue("renewed")];
  const { leaseToken } = await calls.acquire({ name, ttlMs: long });
  const { call } = await park(calls, { name });

  const halfway = await gateway.logged(/reload/, () => copyFileSync(next.certFile, gateway.tlsCertFile));
  expect(halfway.problem).toBe("--tls-key is not the key of --tls-cert");
  expect(await servedName(gateway)).toBe("server");
  await gateway.logged(/^reloaded/, () => copyFileSync(next.keyFile, gateway.tlsKeyFile));
  expect(await servedName(gateway)).toBe("renewed");
  await calls.release({ name, leaseToken });
  expect(await codeOf(call)).toBe("OK");
});

test("a replaced client CA shuts its clients out, connected ones too", async () => {
  const gateway = await start(mutualFiles);
  const [unary, session] = [open(gateway, tls(ours.client)), openSession(gateway.address, tls(ours.client))];
  const name = newName();
  await unary.acquire({ name, ttlMs: long });
  const [json, idleJson] = [1, 2].map(() => open(gateway, tls(ours.client), "json"));
  const waits = [await park(unary, { name }), await park(json, { name })];
  await idleJson.inspect({ name });
  session.send({ id: 1, inspect: { name } });
  await session.answer(1);

  await gateway.logged(/^reloaded/, () => copyFileSync(theirs.caFile, gateway.tlsClientCaFile));
  expect((await session.ended).code).toBe("UNAVAILABLE");
  for (const { call } of waits) expect(await codeOf(call)).toBe("UNAVAILABLE");
  for (const calls of [unary, json, idleJson])
    expect(await codeOf(calls.inspect({ name }))).toBe("UNAVAILABLE");
  expect(await tryCall(gateway, tls(theirs.client))).toBe("OK");
});

test("a client CA may be the intermediate that signed, also after a reload, and admits none of its siblings", async () => {
  const [first, second] = [ours.intermediate(), ours.intermediate()];
  const gateway = await start({ ...serverFiles, tlsClientCaFile: first.caFile });
  const admitted = () =>
    Promise.all([first, second, ours].map(({ client }) => tryCall(gateway, tls(client), "json")));
  expect(await admitted()).toEqual(["OK", "UNAVAILABLE", "UNAVAILABLE"]);
  await gateway.logged(/^reloaded/, () => copyFileSync(second.caFile, gateway.tlsClientCaFile));
  expect(await admitted()).toEqual(["UNAVAILABLE", "OK", "UNAVAILABLE"]);
});

describe("a certificate's time", () => {
  /** The key and the certificate share a file, so that no reading falls between them. */
  const startWithOneFile = async (more = {}, intervals = {}) => {
    const file = joined(ours.server.keyFile, ours.server.certFile);
    const security = { tlsCertFile: file, tlsKeyFile: file, ...more };
    return { ...(await gatewayHere(redis, { security, intervals })), file };
  };
  const install = ({ file }, { certFile, keyFile }) => renameSync(joined(keyFile, certFile), file);
  const skipHours = (hours) => {
    const { now } = Date;
    const spy = vi.spyOn(Date, "now").mockImplementation(() => now() + hours * 3_600_000);
    onTestFinished(() => spy.mockRestore());
  };
  const isReady = async ({ metricsAddress }) => (await fetch(`http://${metricsAddress}/readyz`)).ok;
  const expiries = async (gateway) =>
    (await gateway.scrape()).match(/(?<=^fenceline_certificate_expiry_\w+){.*/gm);
  const seriesOf = (file, path) => {
    const { subject, validTo } = new X509Certificate(readFileSync(path));
    return `{file="${file}",subject="${subject}"} ${Date.parse(validTo) / 1_000}`;
  };

  test("keeps an expired one from replacing a good one, and lets an early one wait for its start", async () => {
    const gateway = await startWithOneFile();
    const { problem } = await gateway.logged(/reload/, () => install(gateway, expired));
    expect(problem).toMatch(/^the certificate "CN=expired" in --tls-cert expired at 20/);
    expect(await servedName(gateway)).toBe("server");
    const early = await gateway.logged(/reload/, () => install(gateway, notYetValid));
    expect(early.problem).toMatch(/^the certificate "CN=early" in --tls-cert is not valid until 20/);
    await gateway.logged(/^reloaded/, () => skipHours(2));
    expect(await servedName(gateway)).toBe("early");
  });

  test("that ends makes the gateway unready and loud, and its open connections serve on until a renewal", async () => {
    const gateway = await startWithOneFile({}, { connectionAgeMs: 100 });
    const renewed = ours.issue("lasting", undefined, { until: 100 * 3_600 });
    const { problem, level } = await gateway.logged(/^new connections fail/, () => skipHours(72));
    expect([level, problem]).toEqual([50, expect.stringContaining('"CN=server" in --tls-cert expired at')]);
    expect(await isReady(gateway)).toBe(false);
    // OpenSSL keeps the real time, so this stands for a client that connected before the end.
    const connection = connectHttp2(`https://${gateway.address}`, { ca: readFileSync(ours.caFile) });
    onTestFinished(() => connection.destroy());
    await once(connection, "remoteSettings");
    await sleep(400); // Several times its age.
    expect(connection.closed).toBe(false);

    await Promise.all([once(connection, "goaway"), install(gateway, renewed)]);
    await until(() => isReady(gateway), "readiness");
  });

  test("is a metric for each one in use", async () => {
    const [spare, renewed] = [makeCertificates(over), ours.issue("renewed", undefined, { until: 3_600 })];
    const gateway = await startWithOneFile({ tlsClientCaFile: joined(spare.caFile, ours.caFile) });
    const ca = seriesOf("tls-client-ca", ours.caFile);
    expect(await expiries(gateway)).toEqual([ca, seriesOf("tls-cert", ours.server.certFile)]);
    await gateway.logged(/^reloaded/, () => install(gateway, renewed));
    expect(await expiries(gateway)).toEqual([ca, seriesOf("tls-cert", renewed.certFile)]);
  });
});

test("PEM files that were saved on Windows work, and a client CA file may hold several", async () => {
  const windows = (...files) =>
    written(`\uFEFF${readFileSync(joined(...files), "utf8").replaceAll("\n", "\r\n")}`);
  const gateway = await start({
    tlsCertFile: windows(ours.server.certFile, ours.caFile),
    tlsKeyFile: windows(ours.server.keyFile),
    tlsClientCaFile: windows(ours.caFile, theirs.caFile),
  });
  expect([await tryCall(gateway, tls(ours.client)), await tryCall(gateway, tls(theirs.client))]).toEqual([
    "OK",
    "OK",
  ]);
});

test.each([
  [{ tlsCertFile: ours.server.certFile }, /needs both --tls-cert and --tls-key/],
  [{ tlsClientCaFile: ours.caFile }, /needs both --tls-cert and --tls-key/],
  [{ ...serverFiles, tlsKeyFile: "no-such-file" }, /cannot read --tls-key \(ENOENT/],
  [{ ...serverFiles, tlsKeyFile: ours.client.keyFile }, /--tls-key is not the key of --tls-cert/],
  [{ ...serverFiles, tlsCertFile: ours.server.keyFile }, /--tls-cert holds no PEM certificate/],
  [{ ...serverFiles, tlsKeyFile: ours.server.certFile }, /--tls-key holds no unencrypted PEM private key/],
  [{ ...serverFiles, tlsClientCaFile: ours.server.keyFile }, /--tls-client-ca holds no PEM certificate/],
  [filesOf(expired), /"CN=expired" in --tls-cert expired at/],
  [filesOf(notYetValid), /"CN=early" in --tls-cert is not valid until/],
  [
    {
      ...filesOf(underExpired.server),
      tlsCertFile: joined(underExpired.server.certFile, underExpired.caFile),
    },
    /"CN=ca-\w+" in --tls-cert expired at/,
  ],
  [{ ...serverFiles, tlsClientCaFile: underExpired.caFile }, /in --tls-client-ca expired at/],
  [
    {
      ...serverFiles,
      tlsClientCaFile: written(readFileSync(joined(ours.caFile, theirs.caFile)).subarray(0, -99)),
    },
    /--tls-client-ca is cut short/,
  ],
])("wrong TLS files stop the start with their cause (%#)", async (security, message) => {
  const error = await gatewayHere(redis, { security }).catch((error) => error);
  expect(error).toBeInstanceOf(StartupError);
  expect(error.message).toMatch(message);
});

test("a server certificate is no credential for listening beyond loopback", async () => {
  const listen = { host: "0.0.0.0", port: 0 };
  await expect(gatewayHere(redis, { listen, security: serverFiles })).rejects.toThrow(/FENCELINE_AUTH_TOKEN/);
});
