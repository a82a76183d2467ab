import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect as connectHttp2 } from "node:http2";
import { loadPackageDefinition, makeClientConstructor, status } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { service as healthService } from "grpc-health-check";
import { pino } from "pino";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { LockServiceStub } from "../../proto/contract.js";
import { defaultIntervals } from "../../server/api/limits.js";
import { startGateway } from "../../server/gateway.js";
import { defaultMaxLeases, defaultMaxWaiters } from "../../server/limits.js";
import { Gateway } from "../framework/gateway.js";
import { until } from "../framework/processes.js";
import { connect, openStub } from "../framework/vitest/calls.js";
import { settledRedis } from "../framework/vitest/settled-redis.js";

/** Longer than any test. */
export const long = 120_000;

export const newName = () => `test:${randomUUID()}`;

/** One Redis and one gateway process for a whole file. */
export function sharedGateway(options = {}) {
  const shared = {};
  beforeAll(async () => {
    shared.redis = await settledRedis();
    shared.gateway = await Gateway.start(shared.redis.url, options);
    await shared.gateway.granting();
  });
  return shared;
}

/** One connection for a whole `describe`. */
export function sharedCalls(shared, transport, options = {}) {
  const calls = {};
  beforeAll(() => void Object.assign(calls, connect(shared.gateway.address, transport, options)));
  afterAll(() => calls.close());
  return calls;
}

/** Closes it when the test ends. */
export function closing(client) {
  onTestFinished(() => client.close());
  return client;
}

/** A whole gateway in this process, for a test that needs shorter intervals. It stops when the test ends. */
export async function gatewayHere(
  redis,
  { security = {}, intervals = {}, listen = { host: "127.0.0.1", port: 0 } } = {},
) {
  const logs = [];
  const gateway = await startGateway(
    {
      listen,
      metricsListen: { host: "127.0.0.1", port: 0 },
      redis: { url: redis.url, keyPrefix: "fenceline", minReplicas: 0, waitForRedis: false },
      security: { allowUnauthenticated: false, ...security },
      maxLeases: defaultMaxLeases,
      maxWaiters: defaultMaxWaiters,
      maxRecoveryWaitMs: 0,
      longHoldMs: long,
      longWaitMs: long,
    },
    pino({}, { write: (line) => logs.push(JSON.parse(line)) }),
    { ...defaultIntervals, reloadMs: 20, drainMs: 200, ...intervals },
  );
  onTestFinished(() => gateway.stop());

  /** Makes a change, and gives the next log entry that matches. */
  const logged = (pattern, change = () => {}) => {
    const from = logs.length;
    change();
    return until(() => logs.slice(from).find(({ msg }) => pattern.test(msg)), `a log of ${pattern}`);
  };
  const scrape = async () => (await fetch(`http://${gateway.metricsAddress}/metrics`)).text();
  return { ...gateway, logs, logged, scrape };
}

export function queued(calls, name, count) {
  return until(async () => (await calls.inspect({ name })).lock.waiters === count, `${count} waiters`);
}

/** Starts a wait, and resolves once it is last in the queue. The wait itself is `call`. */
export async function park(calls, request) {
  const { waiters } = (await calls.inspect({ name: request.name })).lock;
  const call = calls.acquire({ ttlMs: long, waitMs: long, ...request });
  await queued(calls, request.name, waiters + 1);
  return { call };
}

/** Collects a stream's messages. `ended` gives its status, once they have all come. */
export function watched(stream) {
  const messages = [];
  stream.on("data", (message) => messages.push(message)).on("error", () => {});
  const ended = new Promise((resolve) =>
    stream.on("status", ({ code, details }) => setImmediate(resolve, { code: status[code], details })),
  );
  return { stream, messages, ended };
}

/** A Session stream, message by message. */
export function openSession(address, options = {}) {
  const { stub, metadata } = openStub(address, options);
  const session = watched(stub.Session(metadata));
  onTestFinished(() => {
    session.stream.cancel();
    stub.close();
  });
  const answers = () => session.messages.flatMap((message) => message.answers);
  return {
    ...session,
    answers,
    send: (...operations) => session.stream.write({ operations }),
    answer: (id) => until(() => answers().find((answer) => answer.id === id), `answer ${id}`),
  };
}

function otherService(service, address, options) {
  const { stub, metadata } = openStub(address, options);
  const Client = makeClientConstructor(service, "");
  return { client: closing(new Client(address, null, { channelOverride: stub.getChannel() })), metadata };
}

export function openHealth(address, options = {}) {
  const { client } = otherService(healthService, address, options);
  return {
    check: (service = "") =>
      new Promise((resolve) =>
        client.Check({ service }, (error, reply) => resolve(reply?.status ?? status[error.code])),
      ),
    watch: () => watched(client.Watch({ service: "" })),
  };
}

export function openReflection(address, options = {}, version = "v1") {
  const file = `node_modules/@grpc/reflection/build/proto/grpc/reflection/${version}/reflection.proto`;
  const { service } = loadPackageDefinition(loadSync(file)).grpc.reflection[version].ServerReflection;
  const { client, metadata } = otherService(service, address, options);
  return watched(client.ServerReflectionInfo(metadata));
}

export const encode = (rpc, request) => LockServiceStub.service[rpc].requestSerialize(request);

export function frame(message) {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(message.length, 1);
  return Buffer.concat([header, message]);
}

/** Plain HTTP/2, for what no stub would send. A stream reads nothing unless the test makes it. */
export async function openHttp2(address) {
  const connection = connectHttp2(`http://${address}`, { maxSessionMemory: 1_000 }).on("error", () => {});
  onTestFinished(() => connection.destroy());
  await once(connection, "connect");
  const request = (rpc, headers = {}) =>
    connection
      .request({
        ":method": "POST",
        ":path": rpc.startsWith("/") ? rpc : `/fenceline.v1.LockService/${rpc}`,
        "content-type": "application/grpc",
        te: "trailers",
        ...headers,
      })
      .on("error", () => {});

  /** Sends these bytes and half-closes. Gives the status and the messages that came back. */
  const exchange = async (rpc, bytes, headers = {}) => {
    const stream = request(rpc, headers);
    const [chunks, trailers] = [[], {}];
    for (const event of ["response", "trailers"]) stream.on(event, (some) => Object.assign(trailers, some));
    stream.on("data", (chunk) => chunks.push(chunk)).end(bytes);
    await new Promise((resolve) => stream.on("end", resolve).on("close", resolve));
    stream.close();
    const messages = [];
    for (let rest = Buffer.concat(chunks); rest.length > 0; ) {
      const end = 5 + rest.readUInt32BE(1);
      messages.push(LockServiceStub.service[rpc].responseDeserialize(rest.subarray(5, end)));
      rest = rest.subarray(end);
    }
    return { code: status[trailers["grpc-status"]], details: decodeURI(trailers["grpc-message"]), messages };
  };
  return { connection, request, exchange };
}
