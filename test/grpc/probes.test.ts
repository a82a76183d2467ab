import { Registry } from "prom-client";
import { beforeAll, describe, expect, test } from "vitest";
import { StartupError } from "../../server/config.js";
import { startHttpServer } from "../../server/monitoring/http.js";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { RedisServer } from "../framework/redis.js";
import { gatewayHere, openHealth, openReflection } from "./support.js";

let redis: RedisServer;
let gateway: Gateway;
beforeAll(async () => {
  redis = await RedisServer.start();
  gateway = await Gateway.start(redis.url);
});

const httpStatus = async (path) => (await gateway.http(path)).status;

test("gRPC health knows the server and the service, and nothing else", async () => {
  const { check } = openHealth(gateway.address);
  expect([await check(), await check("fenceline.v1.LockService"), await check("other")]).toEqual([
    "SERVING",
    "SERVING",
    "NOT_FOUND",
  ]);
});

test.each(["v1", "v1alpha"])(
  "reflection %s lists the services and describes the contract",
  async (version) => {
    const { stream, messages, ended } = openReflection(gateway.address, {}, version);
    stream.write({ listServices: "" });
    stream.end({ fileContainingSymbol: "fenceline.v1.LockService" });
    expect((await ended).code).toBe("OK");
    expect(messages[0].listServicesResponse.service.map(({ name }) => name).sort()).toEqual([
      "fenceline.v1.LockService",
      "grpc.health.v1.Health",
    ]);
    const descriptor = Buffer.concat(messages[1].fileDescriptorResponse.fileDescriptorProto).toString();
    // Tools such as grpcurl take the fields' names from here.
    for (const name of ["ForceRelease", "SessionRequest", "ttl_ms", "ttlMs"])
      expect(descriptor).toContain(name);
  },
);

test("HTTP serves metrics in Prometheus's format, with every refusal code from the start", async () => {
  const response = await gateway.http("/metrics?x=1");
  expect(response.headers.get("content-type")).toMatch(/^text\/plain;.*version=0\.0\.4/);
  expect(await response.text()).toContain('fenceline_refusals_total{code="RESOURCE_EXHAUSTED"} 0');
  expect(await httpStatus("/")).toBe(404);
});

describe("a port that is taken stops the start, naming the flag", () => {
  const listen = () => ({ host: "127.0.0.1", port: redis.port });
  const error = (flag) =>
    new StartupError(
      `cannot listen on 127.0.0.1:${redis.port}: the port is already in use; choose another with ${flag}`,
    );

  test("for gRPC", () => expect(gatewayHere(redis, { listen: listen() })).rejects.toEqual(error("--listen")));

  test("for HTTP", async () => {
    const options = {
      listen: listen(),
      registry: new Registry(),
      isReady: () => true,
      hasMirror: () => true,
    };
    await expect(startHttpServer(options)).rejects.toEqual(error("--metrics-listen"));
  });
});

test("while Redis is away the gateway is alive and has its mirror, but is neither ready nor serving", async () => {
  const { messages } = openHealth(gateway.address).watch();
  const told = (count) => until(() => messages.length >= count, "a change of health");
  await told(1);
  await until(async () => (await httpStatus("/mirrorz")) === 200, "the first window to close");
  await redis.stop();
  await told(2);
  expect(await Promise.all(["/healthz", "/readyz", "/mirrorz"].map(httpStatus))).toEqual([200, 503, 200]);
  await redis.launch();
  await told(3);
  expect(await httpStatus("/readyz")).toBe(200);
  expect(messages.map(({ status }) => status)).toEqual(["SERVING", "NOT_SERVING", "SERVING"]);
});
