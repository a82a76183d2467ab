// What the package `fenceline` exports: the client, the plain generated stub, and its types as `proto`.
export { LockServiceStub } from "../../proto/contract.js";
export type { LockServiceClient } from "../../proto/generated/fenceline/v1/LockService.js";
export type * as proto from "./messages.js";
export * from "./without-stub.js";
