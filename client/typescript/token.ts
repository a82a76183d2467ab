import { invalid } from "./errors.js";
import { fileSource, fixedSource, type Source } from "./sources.js";
import type { ClientOptions } from "./types.js";

/** Its value is empty if there is no token. */
export function tokenFrom({ token, tokenFile }: ClientOptions): Source {
  if (token != null && tokenFile != null) throw invalid("give token or tokenFile, not both");
  if (token != null) return fixedSource("token", token, parseToken);
  return (
    fileSource("tokenFile", tokenFile, "FENCELINE_TOKEN_FILE", parseToken) ??
    fixedSource("FENCELINE_TOKEN", process.env.FENCELINE_TOKEN ?? "", parseToken)
  );
}

/** A file ends in a newline, and Docker's env files keep quotes. */
function parseToken(text: string): string {
  if (typeof text !== "string" || !/^[ -~]*$/.test(text.trim()))
    throw new Error("must be a string of printable ASCII");
  return text.trim().replace(/^(["'])(.+)\1$/, "$2");
}

/** What a client's addresses have in common. */
export interface TokenHistory {
  readonly source: Source;
  lastAccepted?: string;
}

/**
 * Chooses the token for each new stream to one address. Only a gateway can tell a good token from one that is
 * half written, or that it hasn't been given yet. So if it refuses the newest, it is offered the last good one.
 */
export class TokenChoice {
  readonly #history: TokenHistory;
  /** Since this address last accepted a token, or ran out of them. */
  readonly #refused = new Set<string>();

  constructor(history: TokenHistory) {
    this.#history = history;
  }

  newest(): string {
    return this.#history.source.read();
  }

  next(newest: string): string {
    return this.#untried(newest) ?? newest;
  }

  accepted(token: string): void {
    this.#history.lastAccepted = token;
    this.#refused.clear();
  }

  /** Notes the refusal. If no other token is left to try, the next stream starts again with the newest. */
  hasAnotherAfter(refused: string): boolean {
    this.#refused.add(refused);
    if (this.#untried(this.newest()) !== undefined) return true;
    this.#refused.clear();
    return false;
  }

  #untried(newest: string): string | undefined {
    return [newest, this.#history.lastAccepted].find(
      (token) => token !== undefined && !this.#refused.has(token),
    );
  }
}
