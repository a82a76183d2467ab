// A proxy that makes each server as distant as it is in a real network.
//
// Requests wait for the whole round trip, and replies pass at once. A caller can't tell that from half
// the delay each way, and it needs half as many timers.
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { isMainThread, type MessagePort, parentPort, Worker } from "node:worker_threads";
import { Redis } from "ioredis";
import { median } from "../results.js";
import { serve } from "./serve.js";

/** Unlike `performance.now()`, this is the same in every thread. */
const nowMs = (): number => Number(process.hrtime.bigint()) / 1e6;

/** Node's timers count whole milliseconds. So this thread gets a time, sleeps until then, and answers. */
function runTimerThread(port: MessagePort): void {
  const neverChanged = new Int32Array(new SharedArrayBuffer(4));
  port.on("message", (dueMs: number) => {
    Atomics.wait(neverChanged, 0, 0, dueMs - nowMs());
    port.postMessage(null);
  });
}

let delayMs = 0;
const delayed: (() => void)[] = [];
let timer: Worker | undefined;

function later(action: () => void): void {
  if (delayMs === 0 && delayed.length === 0) {
    action();
    return;
  }
  timer ??= new Worker(new URL(import.meta.url)).on("message", () => delayed.shift()?.());
  delayed.push(action);
  timer.postMessage(nowMs() + delayMs);
}

/** Returns the port that leads to this one. */
async function listen(port: number): Promise<number> {
  const proxy = createServer({ noDelay: true }, (caller) => {
    const server = connect({ port, host: "127.0.0.1", noDelay: true });
    caller.on("data", (data) => later(() => server.write(data)));
    caller.on("close", () => later(() => server.end()));
    server.pipe(caller);
    for (const socket of [caller, server]) socket.on("error", () => caller.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return (proxy.address() as AddressInfo).port;
}

let pingers: { direct: Redis; proxied: Redis };

async function pingMs(redis: Redis): Promise<number> {
  const times: number[] = [];
  while (times.length < 51) {
    const began = nowMs();
    await redis.ping();
    times.push(nowMs() - began);
  }
  return median(times);
}

const addedMs = async (): Promise<number> => (await pingMs(pingers.proxied)) - (await pingMs(pingers.direct));

const commands = {
  listen,
  addedMs,

  /** Names an idle Redis, with which the delay is measured. */
  async pingAt(port: number): Promise<void> {
    pingers = { direct: new Redis(port), proxied: new Redis(await listen(port)) };
  },

  /** The proxy takes time too, so the delay is corrected until a PING takes this much longer through it. */
  async addRoundTrip(wantedMs: number): Promise<void> {
    delayMs ||= wantedMs;
    for (let step = 0; step < 3; step++) delayMs = Math.max(0.001, delayMs + wantedMs - (await addedMs()));
  },
};

export type Distance = typeof commands;
if (isMainThread) serve(commands);
else runTimerThread(parentPort as MessagePort);
