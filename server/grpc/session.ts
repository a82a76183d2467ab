// The Session RPC: starts each operation that arrives, and answers it once.
import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { performance } from "node:perf_hooks";
import { Gauge, type Registry } from "prom-client";
import type { Answer } from "../../proto/generated/fenceline/v1/Answer.js";
import type { Operation__Output } from "../../proto/generated/fenceline/v1/Operation.js";
import type { Caller } from "../api/auth.js";
import type { Connection, OpenRpc } from "../api/connections.js";
import type { Context, Method, Request, Response } from "../api/handlers.js";
import { isNewWork, OpenCall } from "../api/handlers.js";
import { maxSessions, sessionPausesAt, sessionRefusesAt } from "../api/limits.js";
import { cancelled, draining, tokenRemoved } from "../api/status.js";
import type { Ending } from "../locks/call.js";
import { Refusal } from "../locks/types.js";
import { keptYoung } from "../runtime/heap.js";
import { refuseStream, SessionStream, type StreamListener } from "./session-stream.js";

const noRequest = new Refusal("INVALID_ARGUMENT", "an operation must have a request that this gateway knows");
const sessionFull = new Refusal(
  "RESOURCE_EXHAUSTED",
  `this session is at its limit of ${sessionRefusesAt} operations in flight`,
);

/** Takes over an open HTTP/2 stream. */
export type ServeSession = (stream: ServerHttp2Stream, headers: IncomingHttpHeaders, peer: string) => void;

export function sessionServer(context: Context, registry: Registry): ServeSession {
  let open = 0;
  new Gauge({
    name: "fenceline_sessions",
    help: "Open Session streams.",
    registers: [registry],
    collect() {
      this.set(open);
    },
  });

  return (stream, headers, peer) => {
    try {
      const connection = context.connections.accept(peer);
      const caller = context.credentials.authenticate(headers.authorization);
      if (open >= maxSessions) {
        throw new Refusal("RESOURCE_EXHAUSTED", `the gateway is at its limit of ${maxSessions} sessions`);
      }
      connection.rpcs.add(new Session(stream, headers, caller, connection, context, () => open--));
      open++;
    } catch (error) {
      refuseStream(stream, context.statusOf(error));
    }
  };
}

class Session implements OpenRpc, StreamListener {
  readonly outlivesConnectionAge = false;
  /** "finishing" and "retiring" close the stream once every operation has its answer. */
  private state: "open" | "finishing" | "retiring" | "closed" = "open";
  private unanswered = new Map<number, OpenCall>();
  private messages = 0;
  private readonly stream: SessionStream;

  constructor(
    http2: ServerHttp2Stream,
    headers: IncomingHttpHeaders,
    readonly caller: Caller,
    private readonly connection: Connection,
    private readonly context: Context,
    private readonly onEnded: () => void,
  ) {
    this.stream = new SessionStream(http2, headers, connection, this);
  }

  received(operations: Operation__Output[]): void {
    const now = performance.now();
    if (++this.messages % 256 === 0) this.unanswered = keptYoung(this.unanswered);
    for (const operation of operations) {
      const { id, request: method } = operation;
      if (method === "cancel") this.unanswered.get(id)?.end("cancelled");
      else if (this.unanswered.has(id)) {
        throw new Refusal("INVALID_ARGUMENT", `id ${id} belongs to an operation that has no answer yet`);
      } else if (method === undefined) this.refuse(id, noRequest);
      else if (method === "ping") this.stream.send({ id });
      else if (this.state === "retiring") this.refuse(id, draining);
      else if (this.unanswered.size >= sessionRefusesAt && isNewWork(method)) this.refuse(id, sessionFull);
      else this.start(method, operation, now);
    }
    if (this.unanswered.size >= sessionPausesAt) this.stream.pause();
  }

  private start<M extends Method>(method: M, operation: Operation__Output, now: number): void {
    const { id, timeoutMs } = operation;
    const call = new OpenCall(
      this.caller,
      this.connection,
      this,
      now,
      timeoutMs === 0 ? Infinity : now + timeoutMs,
    );
    try {
      this.context.inFlight.add(method, 1, this.unanswered.size);
    } catch (error) {
      this.refuse(id, error);
      return;
    }
    this.unanswered.set(id, call);
    let outcome: Promise<Response<M>>;
    try {
      outcome = this.context.handlers[method](operation[method] as Request<M>, call);
    } catch (error) {
      outcome = Promise.reject(error);
    }
    outcome.then(
      (response) => {
        // A grant is reported even after a cancel, because nothing would undo it now.
        if (!call.listening && method !== "acquire") this.refuse(id, cancelled);
        else {
          const answer: Answer = { id };
          answer[method] = response;
          this.stream.send(answer);
        }
        this.finish(id);
      },
      (error) => {
        this.refuse(id, call.listening ? error : cancelled);
        this.finish(id);
      },
    );
  }

  private refuse(id: number, error: unknown): void {
    const { code, details } = this.context.statusOf(error);
    this.stream.send({ id, code, message: details });
  }

  private finish(id: number): void {
    this.unanswered.delete(id);
    this.context.inFlight.remove(1);
    if (this.unanswered.size === sessionPausesAt - 1) this.stream.resume();
    this.closeIfDone();
  }

  retire(): void {
    if (this.state === "closed") return;
    this.state = "retiring";
    for (const call of this.unanswered.values()) call.end("draining");
    this.closeIfDone();
  }

  revoke(): void {
    this.fail(tokenRemoved);
  }

  fail(error: unknown): void {
    if (this.state === "closed") return;
    this.endAll("cancelled");
    this.stream.close(this.context.statusOf(error));
  }

  halfClosed(): void {
    if (this.state === "open") this.state = "finishing";
    this.closeIfDone();
  }

  ended(): void {
    this.connection.rpcs.delete(this);
    this.endAll("disconnected");
    this.onEnded();
  }

  private endAll(why: Ending): void {
    this.state = "closed";
    for (const call of this.unanswered.values()) call.end(why);
  }

  private closeIfDone(): void {
    if (this.state === "open" || this.state === "closed" || this.unanswered.size > 0) return;
    this.stream.close(this.state === "retiring" ? this.context.statusOf(draining) : undefined);
    this.state = "closed";
  }
}
