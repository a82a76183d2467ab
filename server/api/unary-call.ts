import type { Ending } from "../locks/call.js";
import type { Caller } from "./auth.js";
import type { Connection, OpenRpc } from "./connections.js";
import { type Context, type Method, OpenCall, type Request, type Response } from "./handlers.js";
import { unaryWeight } from "./limits.js";
import { cancelled, tokenRemoved } from "./status.js";

/** A call with one request and one response, over gRPC or as JSON. */
export class UnaryCall extends OpenCall implements OpenRpc {
  readonly outlivesConnectionAge = true;
  private cancelledBy = cancelled;
  private answered = false;

  constructor(caller: Caller, connection: Connection, timeoutMs: number) {
    const now = performance.now();
    super(caller, connection, connection, now, now + timeoutMs);
  }

  /** A hang-up after the answer changes nothing: a grant has been reported by then. */
  override end(why: Ending): void {
    if (!this.answered) super.end(why);
  }

  retire(): void {
    this.end("draining");
  }

  revoke(): void {
    this.cancelledBy = tokenRemoved;
    this.end("cancelled");
  }

  async run<M extends Method>(method: M, request: Request<M>, context: Context): Promise<Response<M>> {
    if (this.ended) throw cancelled;
    context.inFlight.add(method, unaryWeight, this.connection.rpcs.size);
    this.connection.rpcs.add(this);
    try {
      return await context.handlers[method](request, this);
    } catch (error) {
      throw this.ended === "cancelled" ? this.cancelledBy : error;
    } finally {
      this.answered = true;
      this.connection.rpcs.delete(this);
      context.inFlight.remove(unaryWeight);
    }
  }
}
