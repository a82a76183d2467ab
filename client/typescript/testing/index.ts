export { FakeLockClient } from "./fake-client.js";
