// What the package `fenceline-client` exports. Nothing that it reaches may need grpc-js, even for a type.
export { LockClient } from "./client.js";
export { LockError, type LockErrorCode } from "./errors.js";
export type * from "./types.js";
