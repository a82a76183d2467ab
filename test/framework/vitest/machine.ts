import { createHash, randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { recoveryWindowMs, windowGapMs } from "../../../server/limits.js";
import * as codec from "../../../server/redis/codec.js";
import { partitionKeys } from "../../../server/redis/keys.js";
import { scriptSource } from "../../../server/redis/script.js";

// The real script, with the time passed in, a switch for its shortcuts, and its hints among the events.
const source = Object.entries({
  'redis.call("TIME")': "{ 0, ARGV[2] }",
  "if is_ordinary and": 'if ARGV[3] == "true" and is_ordinary and',
  'redis.pcall("PUBLISH",': 'for id in attempts:gmatch("%d+") do tell("wake", id + 0) end type(',
}).reduce((text, [from, to]) => {
  if (!text.includes(from)) throw new Error(`the script no longer has ${from}`);
  return text.replace(from, to);
}, scriptSource);
const sha = createHash("sha1").update(source).digest("hex");

const quietTick = {
  replays: [],
  erasures: [],
  covered: [],
  position: -1,
  cursor: "",
  mark: 0,
  waitMs: 0,
  steps: 0,
  hasWaited: false,
  history: "",
  move: false,
  leaving: false,
  listsPeers: true,
  messages: [],
};

const inputDefaults = { release: { describesFromMs: 1_000 }, inspect: { maxWaiters: 20 } };

/** One partition of the real state machine, on a clock that the test turns. */
export class Machine {
  epoch = "";
  floor = 0;
  node = "";
  batches = 0;
  /** The gateways that tick as time passes. */
  gateways = [1, 2];

  private constructor(
    readonly redis: Redis,
    readonly keys: ReturnType<typeof partitionKeys>,
    public now: number,
  ) {}

  /** Past its first recovery window. */
  static async start(redis: Redis, { keyPrefix = randomUUID(), now = 1_000_000 } = {}) {
    await redis.script("LOAD", source);
    const machine = new Machine(redis, partitionKeys(keyPrefix, "0"), now);
    await machine.call();
    await machine.closeWindow();
    return machine;
  }

  /** Lets time pass under the ticks of the gateways, and returns the last tick. */
  async pass(ms, request = {}) {
    const end = this.now + ms;
    for (;;) {
      let last: Awaited<ReturnType<Machine["tick"]>>;
      for (const gateway of this.gateways) last = await this.tick(request, { gateway });
      if (this.now === end) return last;
      this.now = Math.min(end, this.now + windowGapMs);
    }
  }

  closeWindow() {
    return this.pass(recoveryWindowMs + 1);
  }

  private async send(
    fields,
    { gateway = 1, stage = "serving", number = this.batches, shortcuts = true, expected = this.now } = {},
  ) {
    const { epoch, floor, node } = this;
    const call = { gateway, epoch, floor, node, number, stage, expected, channel: "", ...fields };
    const flags = { mirrored: false, anonymous: false, replicated: false };
    const args = [codec.encodeCall({ ...flags, ...call }), this.now * 1000, `${shortcuts}`];
    const values = await this.redis.evalsha(sha, 4, ...this.keys, ...args);
    const reply = { ...codec.decodeReply(values, epoch), onlyShortcuts: values[4] === null };
    this.epoch = reply.epoch;
    this.floor = Math.max(floor, reply.counter);
    return reply;
  }

  /** Each operation is [kind, input]. */
  async call(ops = [], options = {}) {
    const batch = ops.map(([kind, input]) => ({ kind, input: { ...inputDefaults[kind], ...input } }));
    const reply = await this.send({ ops: codec.encode(batch) }, { number: ++this.batches, ...options });
    const timing = { sentAt: this.now, redisNow: reply.redisNow };
    return { ...reply, results: batch.map((op, i) => codec.decode(op, reply.results, i, timing)) };
  }

  async tick(request = {}, options = {}) {
    const { afterStep = false, ...whole } = { ...quietTick, ...request };
    const reply = await this.send(codec.encodeTick(whole, { host: "host", seat: 0, afterStep }), options);
    return { ...reply, ...(reply.tick && codec.decodeTick(whole, reply, options.gateway ?? 1)) };
  }

  async run(kind, input, options?) {
    return (await this.call([[kind, input]], options)).results[0];
  }

  async replay(lease) {
    return (await this.tick({ replays: [lease] })).replayed[0];
  }

  /** Deletes keys. Each gateway then learns of the new epoch, and ticks in it. */
  async lose(keys = this.keys) {
    await this.redis.del(...keys);
    await this.call();
    while ((await this.pass(0)).behind);
    await this.pass(0);
  }

  /** It grants nothing in passing. */
  async inspect(name) {
    return (await this.run("inspect", { name, leaseToken: "", maxHolders: 1_000 }, { stage: "merged" })).lock;
  }

  /** The fields and members of the three collections that belong to callers' locks. */
  async sizes() {
    const [locks, deadlines, order] = this.keys;
    const lists = await Promise.all([
      this.redis.hkeysBuffer(locks),
      this.redis.zrangeBuffer(deadlines, 0, -1),
      this.redis.zrangeBuffer(order, 0, -1),
    ]);
    return lists.map(
      (list) => list.filter((item) => !/^(ffff|(ff)?efbfbd)/.test(item.toString("hex"))).length,
    );
  }
}

export const request = (name, leaseToken, more = {}) => ({
  name,
  leaseToken,
  ttlMs: 10_000,
  waitMs: 0,
  owner: "",
  mode: "exclusive",
  maxHolders: 0,
  maxWaiters: 0,
  replaces: 0,
  ...more,
});

/** The calls on one lock, "a", of whichever machine is current. */
export function callsOn(current: () => Machine) {
  const acquiring = (token, more = {}, attempt = 1) => [
    "acquire",
    { request: request("a", token, more), attempt, stays: false },
  ];
  const acquire = (token, more = {}, attempt = 1) => current().run(...acquiring(token, more, attempt));
  const renew = (leaseToken, options?) =>
    current().run("renew", { name: "a", leaseToken, ttlMs: 0 }, options);
  return {
    acquiring,
    acquire,
    renew,
    release: (leaseToken, more = {}) =>
      current().run("release", { name: "a", leaseToken, cooldownMs: 0, fencingToken: 0, ...more }),
    fences: async () => (await current().inspect("a")).holders.map((holder) => holder.fencingToken),
    /** A reported lease, as a mirror has it. */
    async lease(token, more = {}) {
      await acquire(token, more);
      return (await renew(token)).lease;
    },
  };
}
