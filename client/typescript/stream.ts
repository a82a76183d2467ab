// What the client needs of a gateway: streams of operations and their answers. http2.ts has them on the wire.
import type { Answer__Output as Answer } from "../../proto/generated/fenceline/v1/Answer.js";
import type { Operation } from "../../proto/generated/fenceline/v1/Operation.js";

export type { Answer, Operation };

/** One of the client's addresses. */
export interface Endpoint {
  readonly address: string;
  connect(): Connection;
  /** Adds what is wrong on this side, such as DNS or a file. */
  explain(problem: string): string;
  /** The gateways that it stands for, by the last answer of DNS. */
  gateways?(): { ip: string; port: number; endpoint: Endpoint }[];
  /** Asks DNS again. Never rejects. */
  lookUp?(): Promise<unknown>;
}

export interface Connection {
  readonly endpoint: Endpoint;
  readonly acceptsStreams: boolean;
  /** The listener hears nothing before this returns. */
  openStream(listener: StreamListener): Stream;
}

export interface Stream {
  /** Returns the size of the message in bytes. */
  write(operations: Operation[]): number;
  /** Says that no more is coming. The gateway then ends the stream. */
  finish(): void;
  /** Whether the token's file has changed since the stream opened, or since this was last asked. */
  tokenHasChanged(): boolean;
  destroy(): void;
}

export interface StreamListener {
  accepted(): void;
  answered(answers: Answer[]): void;
  /** Runs once, unless `destroy` came first. */
  ended(code: number, message: string): void;
}
