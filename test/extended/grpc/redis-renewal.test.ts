// What the gateway shows Redis is renewed on disk while it runs.
import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makeCertificates } from "../../framework/certificates.js";
import { Gateway } from "../../framework/gateway.js";
import { freePort, scratchFolder, until } from "../../framework/processes.js";
import { RedisServer } from "../../framework/redis.js";
import { SentinelGroup } from "../../framework/sentinel.js";
import { GatewayClient } from "../../framework/vitest/gateway-client.js";

/** A folder that changes as a Secret's volume does: one link is swapped for all its files. */
function secretVolume(files: Record<string, string | Buffer>) {
  const folder = scratchFolder();
  let version = 0;
  const swap = (changes) => {
    const name = `..${++version}`;
    mkdirSync(join(folder, name));
    for (const [file, contents] of Object.entries(Object.assign(files, changes)))
      writeFileSync(join(folder, name, file), contents);
    symlinkSync(name, join(folder, "..next"));
    renameSync(join(folder, "..next"), join(folder, "..data"));
  };
  swap({});
  for (const file in files) symlinkSync(join("..data", file), join(folder, file));
  return { swap, args: Object.keys(files).flatMap((flag) => [`--${flag}`, join(folder, flag)]) };
}

async function logged({ gateway }: GatewayClient, text: string, change: () => void) {
  const from = gateway.process.output.length;
  change();
  await until(() => gateway.process.output.includes(text, from), `a log of ${text}`);
}

const tlsFiles = (caFile, { certFile, keyFile }) => ({
  "redis-ca": readFileSync(caFile),
  "redis-cert": readFileSync(certFile),
  "redis-key": readFileSync(keyFile),
});

test("a certificate, key and CA are followed, and one that is half written or expired is not", async () => {
  // Each side trusts only the intermediate that signed.
  const root = makeCertificates();
  const [before, after, port] = [root.intermediate(), root.intermediate(), await freePort()];
  const chain = join(scratchFolder(), "cas");
  const settings = ({ caFile, server }) => {
    writeFileSync(chain, Buffer.concat([caFile, root.caFile].map((file) => readFileSync(file))));
    const files = ["--tls-cert-file", server.certFile, "--tls-key-file", server.keyFile];
    return ["--tls-port", `${port}`, "--tls-ca-cert-file", chain, ...files];
  };
  const redis = await RedisServer.start(settings(before));
  const volume = secretVolume(tlsFiles(before.caFile, before.client));
  const client = await GatewayClient.open(`rediss://127.0.0.1:${port}`, { args: volume.args });
  const held = await client.take("renewal");

  const renewed = tlsFiles(after.caFile, after.issue("renewed", undefined, { until: 3_600 }));
  const expired = tlsFiles(before.caFile, before.issue("old", undefined, { from: -7_200, until: -3_600 }));
  await logged(client, "--redis-cert expired at", () => volume.swap(expired));
  const half = { ...renewed, "redis-ca": renewed["redis-ca"].subarray(0, 300) };
  await logged(client, "--redis-ca is cut short", () => volume.swap(half));
  await redis.call("CLIENT", "KILL", "TYPE", "normal");
  await client.expectHeldBy("renewal", held);

  await logged(client, "reloaded the TLS files for Redis", () => volume.swap(renewed));
  await redis.stop();
  await redis.launch(settings(after));
  await client.expectHeldBy("renewal", held);
  const expiry = await client.metric("certificate_expiry_timestamp_seconds", { file: "redis-cert" });
  expect(expiry - Date.now() / 1_000).toBeCloseTo(3_600, -3);
});

test("Redis's password is followed, and the last good one serves while Redis refuses the file's", async () => {
  const redis = await RedisServer.start();
  const setPassword = async (password) => {
    await redis.call("ACL", "SETUSER", "locks", "on", "allkeys", "allcommands", "resetpass", `>${password}`);
    await redis.call("ACL", "SETUSER", "locks", "allchannels").catch(() => {}); // Redis 6.0 has no such rule.
    await redis.call("CLIENT", "KILL", "USER", "locks");
  };
  await setPassword("secret one");
  const volume = secretVolume({ "redis-password-file": "\uFEFFsecret one\r\n" });
  const client = await GatewayClient.open(redis.url.replace("//", "//locks@"), { args: volume.args });
  const held = await client.take("renewal");
  const renew = (contents, text = "reloaded") =>
    logged(client, text, () => volume.swap({ "redis-password-file": contents }));

  await renew("", "it must have one line");
  for (const contents of ["secret t", "secret two\n"]) {
    await renew(contents);
    await setPassword("secret one");
    await client.expectHeldBy("renewal", held);
  }
  await setPassword("secret two");
  await client.expectHeldBy("renewal", held);
  expect(client.gateway.process.output).not.toContain("secret ");
});

test("the Sentinels' password is followed", async () => {
  const group = await SentinelGroup.start();
  const setPassword = async (password) => {
    for (const sentinel of group.sentinels) {
      await sentinel.call("ACL", "SETUSER", "locks", "on", "allcommands", "resetpass", `>${password}`);
      await sentinel.call("CLIENT", "KILL", "USER", "locks");
    }
  };
  const loggedIn = async () => {
    const lists = await Promise.all(group.sentinels.map((each) => each.call("CLIENT", "LIST")));
    return lists.every((list) => `${list}`.includes("user=locks"));
  };
  await setPassword("one");
  const volume = secretVolume({ "sentinel-password-file": "one\n" });
  const env = { FENCELINE_SENTINEL_USERNAME: "locks" };
  const client = await GatewayClient.open(group.url, { args: volume.args, env });
  await setPassword("two");
  expect(await loggedIn()).toBe(false);
  volume.swap({ "sentinel-password-file": "two\n" });
  await until(loggedIn, "the gateway to log in again");
  await client.expectHeldBy("renewal", await client.take("renewal"));
});

test.each([
  ["two lines", "secret\nmore", /must have one line/],
  ["UTF-16", Buffer.from("secret", "utf16le"), /save it as UTF-8/],
])("a password file with %s stops the start", async (_, contents, cause) => {
  const { args } = secretVolume({ "redis-password-file": contents });
  await expect(Gateway.start((await RedisServer.start()).url, { args })).rejects.toThrow(cause);
});
