import { createHash, timingSafeEqual } from "node:crypto";
import { type SecurityConfig, StartupError } from "../config.js";
import { Refusal } from "../locks/types.js";
import { faultOfToken, type TokenEntry } from "./tokens-file.js";

/** Who is calling, and what they may do. */
export class Caller {
  /** No prefix here starts with another one. */
  private readonly prefixes: readonly string[];

  constructor(
    /** For the log. */
    readonly name: string,
    prefixes: readonly string[],
    readonly mayForceRelease: boolean,
    /** The hash of its bearer token, if it has one. */
    readonly digest?: Buffer,
  ) {
    const outermost: string[] = [];
    for (const prefix of prefixes.toSorted()) {
      const last = outermost.at(-1);
      if (last === undefined || !prefix.startsWith(last)) outermost.push(prefix);
    }
    this.prefixes = outermost;
  }

  covers(name: string): boolean {
    for (const prefix of this.prefixes) if (name.startsWith(prefix)) return true;
    return false;
  }

  /** The prefixes of the names that start with this one and that the caller may see. */
  visibleWithin(prefix: string): string[] {
    return this.covers(prefix) ? [prefix] : this.prefixes.filter((own) => own.startsWith(prefix));
  }

  sameAs(other: Caller): boolean {
    const rights = (caller: Caller): unknown => [caller.name, caller.mayForceRelease, caller.prefixes];
    return JSON.stringify(rights(this)) === JSON.stringify(rights(other));
  }
}

const noToken = new Refusal("UNAUTHENTICATED", "send a token in the header 'authorization: Bearer TOKEN'");
const wrongToken = new Refusal("UNAUTHENTICATED", "the bearer token is not one of this gateway's");

export class Credentials {
  /** False if anyone who can connect may do anything. */
  readonly inUse: boolean;
  private readonly fromEnvironment: Caller[] = [];
  /** The caller for a call without a token, if such calls are allowed. */
  private readonly tokenless: Caller | undefined;
  private callers: Caller[];

  constructor(security: SecurityConfig) {
    const auth = environmentToken("FENCELINE_AUTH_TOKEN", security.authToken, false);
    const admin = environmentToken("FENCELINE_ADMIN_TOKEN", security.adminToken, true);
    // The admin token comes first, so it wins if the two are the same.
    this.fromEnvironment = [admin, auth].filter((caller) => caller !== undefined);
    this.callers = this.fromEnvironment;
    this.inUse = Boolean(auth || admin || security.tokensFile || security.tlsClientCaFile);
    if (!this.inUse) this.tokenless = new Caller("(anonymous)", [""], true);
    else if (security.tlsClientCaFile && !auth && !security.tokensFile) {
      this.tokenless = new Caller("(client certificate)", [""], false);
    }
  }

  get hasTokens(): boolean {
    return this.callers.length > 0;
  }

  /** Replaces the tokens that came from the file. */
  setFileTokens(entries: readonly TokenEntry[]): void {
    const fromFile = entries.map(({ name, token, prefixes, mayForceRelease, line }) => {
      const digest = digestOf(token);
      const clash = find(this.fromEnvironment, digest);
      if (clash) throw new StartupError(`line ${line}: the token is also ${clash.name}; give each its own`);
      return new Caller(name, prefixes, mayForceRelease, digest);
    });
    this.callers = [...this.fromEnvironment, ...fromFile];
  }

  /** Takes the value of the header "authorization". */
  authenticate(header: string | Buffer | undefined): Caller {
    if (this.tokenless && !this.hasTokens) return this.tokenless;
    if (header === undefined && this.tokenless) return this.tokenless;
    const token = /^bearer +(\S+)$/i.exec(String(header))?.[1];
    if (token === undefined) throw noToken;
    const caller = find(this.callers, digestOf(token));
    if (!caller) throw wrongToken;
    return caller;
  }

  /** What has become of a caller that was let in before the last reload. Undefined if it was removed. */
  reloaded(caller: Caller): Caller | undefined {
    return caller.digest ? find(this.callers, caller.digest) : caller;
  }
}

/** A secret that was made with `echo` ends in a newline, which isn't part of the token. */
function environmentToken(variable: string, value: string | undefined, admin: boolean): Caller | undefined {
  const token = value?.trim();
  if (!token) return undefined;
  const fault = faultOfToken(token);
  if (fault) throw new StartupError(`${variable} ${fault}; to make a token, try: openssl rand -hex 24`);
  return new Caller(variable, [""], admin, digestOf(token));
}

function digestOf(token: string): Buffer {
  return createHash("sha256").update(token).digest();
}

/** Compares with every caller's digest, each in constant time, so that the time taken reveals nothing. */
function find(callers: readonly Caller[], digest: Buffer): Caller | undefined {
  return callers.filter((caller) => caller.digest && timingSafeEqual(caller.digest, digest))[0];
}
