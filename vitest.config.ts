import { defineConfig } from "vitest/config";

/** What `make test-slow` runs, and `make test` leaves out so as to end within ten minutes on two cores. */
const SLOW = [
  "test/{faults,isolation,upgrade}/**/*.test.ts",
  "test/e2e/{argocd,chart,demo,image,install}.test.ts",
  "test/integration/{availability,brokers,connections,gateway-limits,kube-client,metadata-listener,recovery}.test.ts",
];

/** `quick` or `slow`. Without it, any file can be picked by its name. */
const { SUITE } = process.env;

export default defineConfig({
  test: {
    // Each file with servers starts its own API server and Millrace processes.
    maxWorkers: 2,
    projects: [
      {
        test: {
          name: "unit",
          include: SUITE === "slow" ? [] : ["test/unit/**/*.test.ts"],
          testTimeout: 120_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: "servers",
          include: SUITE === "slow" ? SLOW : ["test/{integration,e2e}/**/*.test.ts", ...SLOW],
          exclude: SUITE === "quick" ? SLOW : [],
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
