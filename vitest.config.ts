import { defineConfig } from "vitest/config";

/** What `make test-slow` runs: files that need servers of their own or a large download, and those that wait long. */
const SLOW = [
  "test/{faults,isolation,upgrade}/**/*.test.ts",
  "test/e2e/{argocd,chart,demo,diff,flux,image,install}.test.ts",
  "test/integration/{access,availability,brokers,connections,docs,formats,gateway-limits,hand-overs,in-the-path,kube-client,metadata-listener,moving-in,other-kafkas,recovery,registry,shared-kubernetes,tables,users}.test.ts",
];

/** `quick` or `slow`. Without it, any file can be picked by its name. */
const { SUITE } = process.env;

export default defineConfig({
  test: {
    // Each worker keeps an API server, and each file with servers starts Millrace processes.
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
