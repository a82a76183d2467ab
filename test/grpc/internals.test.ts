// Each test changes grpc-js as a new release might, and expects the gateway to refuse to start.
import { readFileSync } from "node:fs";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { afterEach, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { StartupError } from "../../server/config.js";
import { createGrpcServer, TlsCredentials, takeHttp2Server } from "../../server/grpc/grpc-js.js";
import { RedisServer } from "../framework/redis.js";
import { gatewayHere } from "./support.js";

let redis: RedisServer;
beforeAll(async () => {
  redis = await RedisServer.start();
});
afterEach(() => vi.restoreAllMocks());

async function expectRefusal(problem: RegExp) {
  const error = await gatewayHere(redis).catch((error) => error);
  expect(error).toBeInstanceOf(StartupError);
  expect(error.message).toMatch(problem);
}

test("grpc-js is pinned to the version that is tested", () => {
  const name = "@grpc/grpc-js";
  const read = (path) => JSON.parse(readFileSync(path, "utf8"));
  expect(read("package.json").dependencies[name]).toBe(read(`node_modules/${name}/package.json`).version);
});

test.each([
  [/grpc-js: its HTTP\/2 server/, (grpc) => grpc.http2Servers.clear()],
  [/grpc-js: its listener/, (grpc) => [...grpc.http2Servers.keys()][0].removeAllListeners("stream")],
])("a changed grpc-js stops the start with %s", async (problem, change) => {
  const { createConnectionInjector } = Server.prototype;
  vi.spyOn(Server.prototype, "createConnectionInjector").mockImplementation(function (credentials) {
    const injector = createConnectionInjector.call(this, credentials);
    change(this);
    return injector;
  });
  await expectRefusal(problem);
});

test.each([
  ["_isSecure", false],
  ["_getConstructorOptions", {}],
])("a grpc-js that would serve with less TLS than was asked for is refused (%s)", (method, result) => {
  const take = () => takeHttp2Server(createGrpcServer(), new TlsCredentials(true));
  expect(take).not.toThrow();
  vi.spyOn(ServerCredentials.prototype, method).mockReturnValue(result);
  expect(take).toThrow(/grpc-js: it ignores the TLS options/);
});

test("a grpc-js that can't replace a certificate is refused", () => {
  const { prototype } = ServerCredentials;
  const { updateSecureContextOptions } = prototype;
  onTestFinished(() => void Object.assign(prototype, { updateSecureContextOptions }));
  prototype.updateSecureContextOptions = undefined;
  expect(() => new TlsCredentials(false)).toThrow(/grpc-js: its certificate/);
});

test("a grpc-js that doesn't tell of a new certificate is refused", () => {
  const credentials = Object.assign(new TlsCredentials(true), { _addWatcher: undefined });
  const grpc = createGrpcServer();
  const injector = grpc.createConnectionInjector(new TlsCredentials(true));
  vi.spyOn(grpc, "createConnectionInjector").mockReturnValue(injector);
  expect(() => takeHttp2Server(grpc, credentials)).toThrow(/grpc-js: it doesn't tell/);
});
