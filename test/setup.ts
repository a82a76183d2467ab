import { afterAll } from "vitest";
import { cleanUp } from "./framework/processes.js";

// A worker is ended without its exit handlers.
afterAll(cleanUp);
