// Takes the place of the network between a client and an InMemoryGateway.
import { SessionRequest, SessionResponse } from "../../../proto/generated/codecs.js";
import { type Codec, decode, encodeFrame, framePrefixBytes } from "../../../proto/wire.js";
import { setImmediate } from "../clock.js";
import type { Connection, Endpoint, Stream, StreamListener } from "../stream.js";
import type { InMemoryGateway } from "./gateway.js";
import type { Cancel } from "./lock.js";

/** A caller that asks in a loop must not keep timers from firing. */
const maxDeliveriesInOneTurn = 256;

export class InMemoryEndpoint implements Endpoint {
  readonly address = "memory";
  #nextTurn: Promise<void> | undefined;
  #deliveries = 0;

  constructor(readonly gateway: InMemoryGateway) {}

  connect(): Connection {
    return { endpoint: this, acceptsStreams: true, openStream: (listener) => this.#openStream(listener) };
  }

  explain(problem: string): string {
    return problem;
  }

  #openStream(listener: StreamListener): Stream {
    const waits = new Map<number, Cancel | undefined>();
    let isOpen = true;
    const tell = (news: () => void): void => this.#deliver(() => isOpen && news());
    tell(() => listener.accepted());
    return {
      write: (operations) => {
        for (const operation of asReceived(SessionRequest, { operations }).operations) {
          const { id } = operation;
          if (operation.cancel) {
            waits.get(id)?.();
            continue;
          }
          waits.set(id, undefined);
          const cancel = this.gateway.serve(operation, (answer) => {
            waits.delete(id);
            const { answers } = asReceived(SessionResponse, { answers: [{ ...answer, id }] });
            tell(() => listener.answered(answers));
          });
          if (waits.has(id)) waits.set(id, cancel);
        }
        // So the stream is never too full or too long.
        return 0;
      },
      finish: () => {},
      tokenHasChanged: () => false,
      destroy: () => {
        isOpen = false;
        for (const cancel of waits.values()) cancel?.();
      },
    };
  }

  /** In order, and without a timer: a test that advances fake timers finds that the work has started. */
  #deliver(news: () => unknown): void {
    this.#nextTurn ??= new Promise((resolve) =>
      setImmediate(() => {
        this.#nextTurn = undefined;
        this.#deliveries = 0;
        resolve();
      }),
    );
    void (++this.#deliveries > maxDeliveriesInOneTurn ? this.#nextTurn : Promise.resolve()).then(news);
  }
}

/** The message as its receiver would read it from the wire, with every default. */
function asReceived<Input, Output>(codec: Codec<Input, Output>, message: Input): Output {
  return decode(codec, encodeFrame(codec, message).subarray(framePrefixBytes));
}
