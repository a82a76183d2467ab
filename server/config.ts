export interface Address {
  host: string;
  /** Zero picks a free port. */
  port: number;
}

export interface RedisConfig {
  /** As `--redis-url` takes it, or `redis+unix:///path/to/socket`. */
  url: string;
  keyPrefix: string;
  /**
   * How many replicas must acknowledge a write. It is for a plain address, or a Redis that hides its
   * identity.
   */
  minReplicas: number;
  /** PEM files for `rediss` URLs: a private CA, and a client certificate. */
  caFile?: string | undefined;
  certFile?: string | undefined;
  keyFile?: string | undefined;
  /** The names that a certificate of Redis may be for, in place of its address and the URL's names. */
  tlsNames?: string[] | undefined;
  /** Overrides the URL's password, so that the URL need not be a secret. */
  password?: string | undefined;
  sentinelUsername?: string | undefined;
  sentinelPassword?: string | undefined;
  /** Each overrides that password, and may be renewed. */
  passwordFile?: string | undefined;
  sentinelPasswordFile?: string | undefined;
  /** If Redis is unreachable, start and report "not ready", rather than fail. */
  waitForRedis: boolean;
}

export interface SecurityConfig {
  authToken?: string | undefined;
  adminToken?: string | undefined;
  tokensFile?: string | undefined;
  tlsCertFile?: string | undefined;
  tlsKeyFile?: string | undefined;
  /** Turns on mutual TLS. */
  tlsClientCaFile?: string | undefined;
  /** Listen beyond loopback with no credentials. */
  allowUnauthenticated: boolean;
}

export interface GatewayConfig {
  listen: Address;
  metricsListen: Address;
  redis: RedisConfig;
  /** The Redis to take the leases over from. */
  moveFrom?: RedisConfig | undefined;
  security: SecurityConfig;
  maxLeases: number;
  maxWaiters: number;
  /** How long a recovery window waits for a gateway that hasn't come. */
  maxRecoveryWaitMs: number;
  /** A hold or a wait that lasts this long is logged. */
  longHoldMs: number;
  longWaitMs: number;
}

/** A reason not to start, which the user can mend. The CLI prints its message as one line. */
export class StartupError extends Error {}
