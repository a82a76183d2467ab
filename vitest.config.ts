import { defineConfig } from "vitest/config";

// Tests start real processes and mostly wait on them, so more of them run at once than there are cores.
const shared = { maxConcurrency: 4, testTimeout: 60_000, hookTimeout: 60_000, setupFiles: ["test/setup.ts"] };

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      {
        test: {
          ...shared,
          name: "main",
          isolate: false,
          include: ["test/**/*.test.ts"],
          exclude: ["test/extended/**", "test/conformance/**"],
        },
      },
      // These need more than Node and Redis, or take long.
      { test: { ...shared, name: "extended", include: ["test/extended/**/*.test.ts"] } },
      {
        test: { ...shared, name: "conformance", include: ["test/conformance/*.test.ts"], maxConcurrency: 12 },
      },
    ],
  },
});
