// Operations and results as the script takes and returns them. The Lua files state each one's layout.
import type {
  Input,
  Kind,
  Lease,
  Message,
  Peer,
  Stage,
  Tick,
  TickRequest,
  Timing,
  Try,
} from "../locks/store.js";
import type { AcquireRequest, Holder, Mode } from "../locks/types.js";

type Event =
  | ["wake", attempt: number]
  | ["granted", attempt: number, fencingToken: number]
  | ["published", row: string]
  | ["ended", fencingToken: number, name: string]
  | ["expired", row: string];
type TickReply = [
  position: number,
  pages: string[],
  cursor: string,
  scanned: string,
  mark: number,
  ranges: number[],
  enrolment: number,
  parkingId: number,
  peers: PeerRow[],
  history: string,
  frozen: 0 | 1,
];
type PeerRow = [
  id: string,
  host: string,
  present: 0 | 1,
  merged: 0 | 1,
  mark: number,
  tickedAt: number,
  sameSeat: 0 | 1,
  enrolment: number,
];
/** call.lua explains the fields. */
export interface ScriptCall {
  gateway: number;
  epoch: string;
  floor: number;
  number: number;
  stage: Stage;
  mirrored: boolean;
  channel: string;
  node: string;
  replicated: boolean;
  anonymous: boolean;
  expected?: number;
  ops: readonly unknown[];
  tick?: object | undefined;
  preflight?: true;
}
export interface Reply {
  epoch: string;
  /**
   * The epoch before this one, and the counter that Redis had reached in it. Empty if unknown or not needed.
   */
  parent: [epoch: string, counter: number] | [];
  redisNow: number;
  /** Nothing ran, since `redisNow` may have jumped. Only that field counts then. See clock.lua. */
  timeInDoubt: boolean;
  /** What the script adds to Redis's clock. Undefined if only shortcuts ran. */
  clockOffset: number | undefined;
  recovering: boolean;
  behind: boolean;
  full: boolean;
  counter: number;
  /** The attached replicas. Undefined if Redis hides them, and its own identity. */
  replicas: string[] | undefined;
  events: Event[];
  /** The whole reply. `statusAt` and `decode` find the operations' results in it. */
  results: readonly unknown[];
  /** The batch didn't run, since its number wasn't higher than the last. A duplicate of it may have run. */
  overtaken: boolean;
  tick: TickReply | undefined;
}
/** What comes before the results in a reply. See main.lua. */
type Head = [
  redisNow: number,
  counter: number,
  replicas: string | null,
  events: unknown[] | null,
  general: General | [] | null,
];
const headLength = 5;
type General = [
  epoch: string,
  parent: Reply["parent"],
  recovering: 0 | 1,
  behind: 0 | 1,
  full: 0 | 1,
  overtaken: 0 | 1,
  clockOffset: number,
  tick?: TickReply,
];
type HolderValues = [
  fencingToken: number,
  deadline: number,
  grantedAt: number,
  state: number,
  mode: number,
  limit: number,
  owner: string,
];
type Inspection = [
  held: 0 | 1,
  holderCount: number,
  waiters: number,
  oldestWaitMs: number,
  /** The values of each holder, one after another. */
  holders: HolderValues[number][],
  places: [owner: string, mode: number, waitedMs: number][],
];
type Row = [
  fencingToken: number,
  deadline: number,
  grantedAt: number,
  state: number,
  mode: number,
  limit: number,
  ttlMs: number,
  extra: number,
  gateway: number,
  attempt: number,
  name: string,
  leaseToken: string,
  owner: string,
];

// Redis stores the index of a mode or a state, so the order of these lists must not change.
const modes: readonly Mode[] = ["exclusive", "shared", "semaphore"];
const states = ["queued", "held", "revoked", "cooldown"] as const;
/** Added to the number of the mode. */
const longLivedFlag = 8;
const unlimited = 2 ** 31 - 1;
const stageNumbers: Record<Stage, number> = { arrived: 0, renewing: 1, merged: 2, serving: 3 };

function modeNumberOf({ mode, longLived }: Pick<AcquireRequest, "mode" | "longLived">): number {
  return modes.indexOf(mode) + (longLived ? longLivedFlag : 0);
}

function modeOf(modeNumber: number): Mode {
  return modes[modeNumber % longLivedFlag] as Mode;
}

function limitOf({ mode, maxHolders }: Pick<AcquireRequest, "mode" | "maxHolders">): number {
  return mode === "exclusive" ? 1 : mode === "shared" ? unlimited : maxHolders;
}

function tryOf(kind: "acquire" | "claim", { request, attempt, stays }: Try): unknown[] {
  const { name, leaseToken, ttlMs, owner } = request;
  return [kind, name, leaseToken, attempt, modeNumberOf(request), limitOf(request), ttlMs, owner, stays];
}

const encoders: { [K in Kind]: (input: Input<K>) => unknown[] } = {
  acquire(input) {
    const op = tryOf("acquire", input);
    op.push(input.request.maxWaiters);
    return op;
  },
  claim: (input) => [...tryOf("claim", input), input.ticket, input.waitedMs],
  leave: ({ name, leaseToken, attempt }) => ["leave", name, leaseToken, attempt],
  undo: ({ name, leaseToken, attempt }) => ["undo", name, leaseToken, attempt],
  swap(request) {
    const { name, leaseToken, replaces, ttlMs, owner } = request;
    return ["swap", name, leaseToken, replaces, modeNumberOf(request), limitOf(request), ttlMs, owner];
  },
  renew: ({ name, leaseToken, ttlMs, fencingToken = 0 }) => ["renew", name, leaseToken, ttlMs, fencingToken],
  release: ({ name, leaseToken, cooldownMs, fencingToken, describesFromMs }) => [
    "release",
    name,
    leaseToken,
    cooldownMs,
    fencingToken,
    describesFromMs,
  ],
  revoke: ({ name, fencingToken, immediate }) => ["revoke", name, fencingToken, immediate],
  inspect: ({ name, leaseToken, maxHolders, maxWaiters }) => [
    "inspect",
    name,
    leaseToken,
    maxHolders,
    maxWaiters,
  ],
  names: ({ prefix, after, most }) => ["names", prefix, after, most],
};

function replayOf(lease: Lease): unknown[] {
  const { name, fencingToken, deadline, grantedAt, ttlMs, extra, gateway, attempt, leaseToken, owner } =
    lease;
  const shape = [states.indexOf(lease.state), modeNumberOf(lease), limitOf(lease), ttlMs];
  return [
    "replay",
    name,
    fencingToken,
    deadline,
    grantedAt,
    ...shape,
    extra,
    gateway,
    attempt,
    leaseToken,
    owner,
  ];
}

function append(ops: unknown[], values: readonly unknown[]): void {
  ops.push(values.length);
  for (const value of values) ops.push(value);
}

export function encode(batch: readonly { kind: Kind; input: Input<Kind> }[]): unknown[] {
  const ops: unknown[] = [];
  for (const { kind, input } of batch) append(ops, encoders[kind](input as never));
  return ops;
}

/** `own` is what the partition adds to the request. */
export function encodeTick(
  request: TickRequest,
  own: { host: string; seat: number; afterStep: number | false },
): { ops: unknown[]; tick: object } {
  const { replays, erasures, messages, waitMs, hasWaited, listsPeers, ...same } = request;
  const ops: unknown[] = [];
  for (const lease of replays) append(ops, replayOf(lease));
  for (const { name, fencingToken } of erasures) append(ops, ["erase", name, fencingToken]);
  return {
    ops,
    tick: {
      ...same,
      messages: messages.map((message) => JSON.stringify(message)),
      wait: waitMs,
      has_waited: hasWaited,
      peers: listsPeers,
      host: own.host,
      seat: own.seat,
      after_step: own.afterStep,
    },
  };
}

/** Returns the script's one argument. */
export function encodeCall(call: ScriptCall): string {
  const head: unknown[] = [
    call.preflight ? "preflight" : (call.tick ?? false),
    call.epoch,
    `${call.gateway}`,
    `${call.number}`,
    call.floor,
    stageNumbers[call.stage],
    call.mirrored,
    call.anonymous,
    call.replicated,
    call.node,
    call.channel,
    call.expected ?? 0,
  ];
  return JSON.stringify(head.concat(call.ops));
}

/** The lock and the lease token that an operation is about, if any. */
export function subjectOf(input: Input<Kind>): { name?: string; leaseToken?: string } {
  return "request" in input ? input.request : "name" in input ? input : {};
}

/** How much of a batch an operation takes up, in plain operations. */
export function weightOf(kind: Kind, input: Input<Kind>): number {
  if (kind === "inspect") {
    const { maxHolders, maxWaiters } = input as Input<"inspect">;
    return (maxHolders + maxWaiters) / 10;
  }
  return kind === "names" ? 1 + (input as Input<"names">).most / 50 : 1;
}

export function decodeReplicas(text: string | null): Reply["replicas"] {
  return text === "" ? [] : text?.trimEnd().split(" ");
}

/** `known` is the epoch that the call was sent under. */
export function decodeReply(values: unknown, known: string): Reply {
  const [redisNow, counter, replicas, flatEvents, general] = values as Head;
  const events: Event[] = [];
  for (let i = 0; flatEvents && i < flatEvents.length; i += 3)
    events.push(flatEvents.slice(i, i + 3) as Event);
  return {
    epoch: general?.[0] ?? known,
    parent: general?.[1] ?? [],
    recovering: general?.[2] === 1,
    behind: general?.[3] === 1,
    full: general?.[4] === 1,
    overtaken: general?.[5] === 1,
    clockOffset: general?.[6],
    tick: general?.[7],
    timeInDoubt: general?.length === 0,
    redisNow,
    counter,
    replicas: decodeReplicas(replicas),
    events,
    results: values as Head,
  };
}

/** "later" if the script didn't run the operation. */
export function statusAt(results: readonly unknown[], index: number): string {
  return (results[headLength + 3 * index] as string | undefined) ?? "later";
}

function leaseOf(row: Row): Lease {
  const [fencingToken, deadline, grantedAt, state, modeNumber, limit, ttlMs, extra, gateway, attempt] = row;
  const mode = modeOf(modeNumber);
  return {
    name: row[10],
    leaseToken: row[11],
    fencingToken,
    mode,
    maxHolders: mode === "semaphore" ? limit : 0,
    ttlMs,
    owner: row[12],
    longLived: modeNumber >= longLivedFlag,
    extra,
    grantedAt,
    deadline,
    state: states[state] as Lease["state"],
    gateway,
    attempt,
  };
}

export function decodeLease(text: string): Lease {
  return leaseOf(JSON.parse(text));
}

function holderOf(values: HolderValues, now: number): Holder {
  const [fencingToken, deadline, grantedAt, state, modeNumber, limit, owner] = values;
  const mode = modeOf(modeNumber);
  const [heldMs, remainingMs] = [Math.max(now - grantedAt, 0), Math.max(deadline - now, 0)];
  const maxHolders = mode === "semaphore" ? limit : 0;
  return { owner, mode, fencingToken, heldMs, remainingMs, maxHolders, ending: states[state] !== "held" };
}

/** Returns the `Output` of the batch's operation at this index. */
export function decode(
  { kind, input }: { kind: Kind; input: Input<Kind> },
  results: readonly unknown[],
  index: number,
  timing: Timing,
): { status: string; [field: string]: unknown } {
  const status = statusAt(results, index);
  const first = results[headLength + 3 * index + 1];
  const second = results[headLength + 3 * index + 2];
  switch (status) {
    case "granted":
      return { status, fencingToken: first, timing };
    case "released": {
      if (typeof second !== "string") return { status, fencingToken: first, heldMs: second };
      const ended = decodeLease(second);
      return { status, fencingToken: first, heldMs: Math.max(timing.redisNow - ended.grantedAt, 0), ended };
    }
    case "queued":
    case "parked":
      return { status, ticket: first, waitedMs: second, timing };
    case "held":
    case "cooled":
    case "cooling":
    case "revoked": {
      const lease = decodeLease(first as string);
      return { status, lease, remainingMs: lease.deadline - timing.redisNow, timing };
    }
    case "busy":
      return {
        status,
        waiters: first,
        holder: second ? holderOf(second as HolderValues, timing.redisNow) : undefined,
      };
    case "failed":
      return { status, message: first };
    case "found": {
      if (kind === "names") return { status, names: first };
      const [held, holderCount, waiters, oldestWaitMs, values, places] = first as Inspection;
      const holders = Array.from({ length: values.length / 7 }, (_, i) =>
        holderOf(values.slice(7 * i, 7 * i + 7) as HolderValues, timing.redisNow),
      );
      const queue = places.map(([owner, mode, waitedMs]) => ({ owner, mode: modeOf(mode), waitedMs }));
      const lock = {
        name: (input as Input<"inspect">).name,
        holders,
        holderCount,
        waiters,
        oldestWaitMs,
        queue,
      };
      return { status, lock, heldByToken: held === 1 };
    }
    default:
      return { status };
  }
}

export function decodeTick(request: TickRequest, reply: Reply, gateway: number): Tick {
  const [position, pages, cursor, scanned, mark, covered, enrolment, parkingId, peers, history, frozen] =
    reply.tick as TickReply;
  const [changes, unparked, messages]: [Tick["changes"], number[], Message[]] = [[], [], []];
  const own = `${gateway} `;
  for (const item of pages.flatMap((page): (Row | number | string | Message)[] => JSON.parse(page))) {
    if (typeof item === "number") changes.push(item);
    else if (Array.isArray(item)) changes.push(leaseOf(item));
    else if (typeof item === "object") messages.push(item);
    else if (item.startsWith(own)) unparked.push(Number(item.slice(own.length)));
  }
  // A hash has no order of its own, and a seeded run must not depend on it.
  for (const row of (JSON.parse(scanned) as Row[]).sort(([a], [b]) => a - b)) changes.push(leaseOf(row));
  return {
    status: "ticked",
    behind: reply.behind,
    counter: reply.counter,
    replayed: request.replays.map((_, i) => statusAt(reply.results, i) as Tick["replayed"][number]),
    position: position < 0 ? undefined : position,
    changes,
    unparked,
    messages,
    cursor,
    complete: mark > 0 ? { mark, covered } : undefined,
    enrolment,
    parkingId,
    peers: request.listsPeers ? peers.map(peerOf) : undefined,
    recovering: reply.recovering,
    history,
    frozen: frozen === 1,
  };
}

function peerOf([id, host, present, merged, mark, tickedAt, sameSeat, enrolment]: PeerRow): Peer {
  return { id, host, present: !!present, merged: !!merged, mark, tickedAt, sameSeat: !!sameSeat, enrolment };
}
