import { Redis } from "ioredis";
import { RedisServer } from "../redis.js";
import { Machine } from "./machine.js";

/** A fresh Redis whose first recovery window is already over, so that a gateway grants as soon as it starts. */
export async function settledRedis(args: readonly string[] = []) {
  const server = await RedisServer.start(args);
  const machine = await Machine.start(new Redis(server.port), {
    keyPrefix: "fenceline",
    now: Date.now() - 10_000,
  });
  await machine.pass(0, { leaving: true });
  await machine.redis.quit();
  return server;
}
