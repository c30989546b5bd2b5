import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Each file with servers starts its own API server and Millrace processes.
    maxWorkers: 2,
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/unit/**/*.test.ts"],
          testTimeout: 120_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: "servers",
          include: ["test/{integration,e2e,faults}/**/*.test.ts"],
          globalSetup: "test/support/shared-kafka.ts",
          execArgv: ["--disable-warning=TimeoutNegativeWarning"],
          // Generous, since they only bound a failure. No test asserts a speed.
          testTimeout: 300_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
    ],
  },
});
