import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { StartupError } from "../../server/config.js";
import { scratchFolder, until } from "../framework/processes.js";
import { codeOf, connect, newLeaseToken, transports } from "../framework/vitest/calls.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";
import {
  closing,
  encode,
  frame,
  gatewayHere,
  long,
  openHealth,
  openHttp2,
  openReflection,
  openSession,
  park,
  queued,
  sharedGateway,
} from "./support.js";

const tokens = Object.fromEntries(
  ["auth", "admin", "shop", "oncall"].map((name) => [name, `secret-${name}-0123456789`]),
);
const shopLine = `shop ${tokens.shop} lock stock: stock:eu order:\n`;
const oncallLine = `oncall ${tokens.oncall} force-release stock:\n`;

function tokensFile(text) {
  const file = join(scratchFolder(), "tokens");
  writeFileSync(file, text);
  return file;
}

const shared = sharedGateway({
  args: ["--tokens-file", tokensFile(shopLine + oncallLine), "--log-level", "debug"],
  env: { FENCELINE_AUTH_TOKEN: `${tokens.auth}\n`, FENCELINE_ADMIN_TOKEN: tokens.admin },
});
const unique = (prefix) => prefix + newLeaseToken();

describe.each(transports)("over %s", (transport) => {
  const as = (token) => closing(connect(shared.gateway.address, transport, { token }));
  const everyCall = (calls, name) => {
    const request = { name, leaseToken: newLeaseToken(), ttlMs: long, fencingToken: 1 };
    const methods = ["acquire", "renew", "release", "inspect", "watch", "forceRelease"];
    return Promise.all(methods.map((method) => codeOf(calls[method](request))));
  };

  test.each([undefined, "", "wrong", tokens.auth.slice(0, -1), `${tokens.auth}0`, tokens.auth.toUpperCase()])(
    "the token %s gets UNAUTHENTICATED on every call",
    async (token) => {
      const name = unique("stock:");
      expect(await everyCall(as(token), name)).toEqual(Array(6).fill("UNAUTHENTICATED"));
      expect(await codeOf(as(token).listLocks({}))).toBe("UNAUTHENTICATED");
      expect(await codeOf(as(token).top({}))).toBe("UNAUTHENTICATED");
      expect((await as(tokens.auth).inspect({ name })).lock.holderCount).toBe(0);
    },
  );

  test("Top shows only the names that the token covers", async () => {
    const names = [unique("stock:"), unique("hidden:")];
    for (const name of [...names, ...names]) await codeOf(as(tokens.auth).acquire({ name, ttlMs: long }));
    const shown = async (token, prefix = "") => {
      const { locks } = await as(token).top({ prefix });
      return names.filter((name) => locks.some((lock) => lock.name === name));
    };
    expect(await shown(tokens.auth)).toEqual(names);
    expect(await shown(tokens.oncall)).toEqual([names[0]]);
    expect(await shown(tokens.oncall, "hidden:")).toEqual([]);
  });

  test.each([
    ["auth", "any:", "PERMISSION_DENIED"],
    ["admin", "any:", "OK"],
    ["shop", "order:", "PERMISSION_DENIED"],
    ["oncall", "stock:", "OK"],
  ])("the %s token locks under %s, and its ForceRelease gets %s", async (who, prefix, code) => {
    const [calls, name] = [as(tokens[who]), unique(prefix)];
    const { fencingToken } = await calls.acquire({ name, ttlMs: long });
    expect(await codeOf(calls.forceRelease({ name, fencingToken, immediate: true }))).toBe(code);
    expect((await calls.inspect({ name })).lock.holderCount).toBe(code === "OK" ? 0 : 1);
  });

  test.each(["order:1", "stock", "Stock:1", " stock:1"])(
    "a token for stock: may do nothing to %j",
    async (name) => {
      expect(await everyCall(as(tokens.oncall), name)).toEqual(Array(6).fill("PERMISSION_DENIED"));
    },
  );

  test("ForceRelease is logged with who asked, also where it is denied", async () => {
    const name = unique("stock:");
    const { fencingToken } = await as(tokens.shop).acquire({ name, ttlMs: long });
    for (const [caller, outcome] of [
      ["shop", { code: "PERMISSION_DENIED" }],
      ["oncall", { released: true }],
    ]) {
      await codeOf(as(tokens[caller]).forceRelease({ name, fencingToken, reason: "stuck" }));
      const [line] = await shared.gateway.process.printed(
        new RegExp(`^.*"caller":"${caller}".*${name}.*}$`, "m"),
      );
      const peer = expect.stringMatching(/^127\.0\.0\.1:\d+$/);
      expect(JSON.parse(line)).toMatchObject({ peer, name, fencingToken, reason: "stuck", ...outcome });
    }
  });
});

describe("ListLocks", () => {
  const visible = ["a:1", "a:2", "a:eu", "c:1"].map((name) => `list-${name}`);
  const lister = "secret-lister-0123456789";
  beforeAll(async () => {
    const calls = connect(shared.gateway.address, "session", { token: tokens.auth });
    await Promise.all(
      [...visible, "list-a", "list-b:1", "list-d:1"].map((name) => calls.acquire({ name, ttlMs: long })),
    );
    calls.close();
  });

  test.each(transports)("shows only what the caller may see, over %s", async (transport) => {
    const security = { tokensFile: tokensFile(`lister ${lister} lock list-c: list-a:eu list-a:`) };
    const calls = closing(
      connect((await gatewayHere(shared.redis, { security })).address, transport, { token: lister }),
    );
    const names = async (request) => (await calls.listLocks(request)).locks.map((lock) => lock.name);
    expect(await names({})).toEqual(visible);
    expect(await names({ prefix: "list-a" })).toEqual(visible.slice(0, 3));
    expect(await names({ prefix: "list-a:2" })).toEqual(["list-a:2"]);
    expect(await names({ prefix: "list-b" })).toEqual([]);
    const { nextPageToken } = await calls.listLocks({ pageSize: 3 });
    expect(await names({ pageToken: nextPageToken })).toEqual(["list-c:1"]);
  });
});

test.each([
  ["bearer TOKEN", "OK"],
  ["BEARER  TOKEN", "OK"],
  ["TOKEN", "UNAUTHENTICATED"],
  ["Basic TOKEN", "UNAUTHENTICATED"],
])("the header %j gets %s", async (header, code) => {
  const { exchange } = await openHttp2(shared.gateway.address);
  const authorization = header.replace("TOKEN", tokens.auth);
  expect((await exchange("Inspect", frame(encode("Inspect", { name: "a" })), { authorization })).code).toBe(
    code,
  );
});

test("health needs no token, and reflection does", async () => {
  const { address } = shared.gateway;
  expect(await openHealth(address).check()).toBe("SERVING");
  for (const [token, code] of [
    [undefined, "UNAUTHENTICATED"],
    [tokens.shop, "OK"],
  ]) {
    const reflection = openReflection(address, { token });
    reflection.stream.end({ listServices: "" });
    expect((await reflection.ended).code).toBe(code);
  }
});

test("no token reaches the log or the metrics", async () => {
  expect(shared.gateway.process.output).toContain("force-release");
  expect(shared.gateway.process.output).not.toMatch(/secret/i);
  expect(await (await shared.gateway.http("/metrics")).text()).not.toMatch(/secret/i);
});

describe("when the tokens file changes", () => {
  async function start(file = tokensFile(shopLine + oncallLine)) {
    const gateway = await gatewayHere(await settledRedis(), { security: { tokensFile: file } });
    return {
      ...gateway,
      file,
      as: (who, transport) => closing(connect(gateway.address, transport, { token: tokens[who] })),
      rewrite: (text) => gateway.logged(/reload/, () => writeFileSync(file, text)),
    };
  }

  test.each(transports)("a removed token's wait over %s ends, and another's goes on", async (transport) => {
    const gateway = await start();
    const [shop, oncall] = [gateway.as("shop", transport), gateway.as("oncall", transport)];
    const holder = { name: unique("stock:"), leaseToken: newLeaseToken() };
    await oncall.acquire({ ...holder, ttlMs: long });
    const [removed, kept] = [
      await park(shop, { name: holder.name }),
      await park(oncall, { name: holder.name }),
    ];

    await gateway.rewrite(oncallLine);
    await oncall.release(holder);
    expect(await codeOf(removed.call)).toBe("UNAUTHENTICATED");
    expect(await codeOf(kept.call)).toBe("OK");
    expect(await codeOf(shop.inspect(holder))).toBe("UNAUTHENTICATED");
  });

  test("an idle session of a removed token ends, also where it was the last token", async () => {
    const gateway = await start();
    const session = openSession(gateway.address, { token: tokens.shop });
    session.send({ id: 1, inspect: { name: "stock:1" } });
    await session.answer(1);
    await gateway.rewrite("");
    expect((await session.ended).code).toBe("UNAUTHENTICATED");
    expect(await codeOf(gateway.as("nobody").inspect({ name: "stock:1" }))).toBe("UNAUTHENTICATED");
  });

  test.each(transports)(
    "narrower rights apply to what is open over %s, and a wait keeps its place",
    async (transport) => {
      const gateway = await start();
      const shop = gateway.as("shop", transport);
      const name = unique("stock:");
      await shop.acquire({ name, ttlMs: long });
      const { call } = await park(shop, { name });
      await gateway.rewrite(shopLine.replace(" order:", "") + oncallLine);
      expect(await codeOf(call)).toBe("UNAVAILABLE");
      await queued(gateway.as("oncall"), name, 1);
      await until(
        async () => (await codeOf(shop.inspect({ name: "order:1" }))) === "PERMISSION_DENIED",
        "the denial",
      );
    },
  );

  test("a broken or missing file is logged, and the earlier tokens stay", async () => {
    const gateway = await start();
    const broken = await gateway.rewrite(`${oncallLine}${tokens.shop}\n`);
    expect(broken).toMatchObject({
      msg: expect.stringMatching(/^cannot reload/),
      problem: expect.stringMatching(/^line 2/),
    });
    expect((await gateway.logged(/cannot reload/, () => rmSync(gateway.file))).problem).toMatch(/ENOENT/);
    expect(await codeOf(gateway.as("shop").inspect({ name: "stock:1" }))).toBe("OK");
    expect((await gateway.rewrite(oncallLine)).msg).toMatch(/^reloaded/);
    expect(JSON.stringify(gateway.logs)).not.toContain("secret");
  });

  test("a secret that Kubernetes swaps by a link is followed", async () => {
    const folder = scratchFolder();
    const publish = (version, text) => {
      mkdirSync(join(folder, version));
      writeFileSync(join(folder, version, "tokens"), text);
      symlinkSync(version, join(folder, "..data_tmp"));
      renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
    };
    publish("..1", shopLine);
    symlinkSync("..data/tokens", join(folder, "tokens"));
    const gateway = await start(join(folder, "tokens"));
    await gateway.logged(/^reloaded/, () => publish("..2", oncallLine));
    expect(await codeOf(gateway.as("shop").inspect({ name: "stock:1" }))).toBe("UNAUTHENTICATED");
    expect(await codeOf(gateway.as("oncall").inspect({ name: "stock:1" }))).toBe("OK");
  });
});

describe("at the start", () => {
  const refusal = async (options) => {
    const error = await gatewayHere(await settledRedis(), options).catch((error) => error);
    expect(error).toBeInstanceOf(StartupError);
    return error.message;
  };

  test.each([
    ["0.0.0.0", {}],
    ["::", {}],
    ["0", {}],
    ["0.0.0.0", { authToken: " \n" }],
  ])("it refuses to listen on %s with %j", async (host, security) => {
    expect(await refusal({ listen: { host, port: 0 }, security })).toMatch(
      /FENCELINE_AUTH_TOKEN.*--allow-unauthenticated/,
    );
  });

  test.each([
    { allowUnauthenticated: true },
    { authToken: tokens.auth },
    { tokensFile: tokensFile(shopLine) },
  ])("credentials or the flag let it try an address beyond loopback (%#)", async (security) => {
    // No machine has this address, so nothing is exposed.
    expect(await refusal({ listen: { host: "192.0.2.1", port: 0 }, security })).toMatch(/EADDRNOTAVAIL/);
  });

  test("it listens on localhost without credentials", async () => {
    const { address } = await gatewayHere(await settledRedis(), { listen: { host: "localhost", port: 0 } });
    expect(await codeOf(closing(connect(address)).inspect({ name: "a" }))).toBe("OK");
  });

  test("an admin token alone still shuts others out", async () => {
    const { address } = await gatewayHere(await settledRedis(), { security: { adminToken: tokens.admin } });
    expect(await codeOf(closing(connect(address)).inspect({ name: "a" }))).toBe("UNAUTHENTICATED");
  });

  test.each([
    [{ tokensFile: "no-such-file" }, /cannot read --tokens-file \(ENOENT/],
    [{ tokensFile: tokensFile(`${shopLine}oops`) }, /tokens\): line 2: expected/],
    [
      { tokensFile: tokensFile(shopLine), adminToken: tokens.shop },
      /line 1: the token is also FENCELINE_ADMIN_TOKEN/,
    ],
    [{ tokensFile: tokensFile("# nobody yet\n") }, /holds no token/],
    [{ adminToken: "fifteen-letters" }, /^FENCELINE_ADMIN_TOKEN must be 16 or more/],
    [{ authToken: "two words that are long enough" }, /^FENCELINE_AUTH_TOKEN must be .* without spaces/],
  ])("it names what is wrong with its tokens (%#)", async (security, message) => {
    expect(await refusal({ security })).toMatch(message);
  });
});
