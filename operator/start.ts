import { basename } from "node:path";
import { inCommandOrder } from "./cli/arguments.ts";
import { createProgram } from "./cli/program.ts";
import { complain, faultStatusOf } from "./cli/terminal.ts";
import { describeError } from "./runtime/log.ts";
import { keepHeapSmall } from "./runtime/v8.ts";

export async function start([, script = "", ...args]: string[]): Promise<void> {
  keepHeapSmall();
  // Each command loads only what it runs: `--help` waits for no client, and a worker for no other command.
  const program = createProgram(basename(script).startsWith("kubectl-") ? "kubectl millrace" : "millrace", {
    runRoles: async (roles, settings) => (await import("./roles.ts")).runRoles(roles, settings),
    dryRun: async (...given) => (await import("./dry-run.ts")).dryRun(...given),
    dryApply: async (...given) => (await import("./dry-run.ts")).dryApply(...given),
  });
  const ordered = inCommandOrder(args);
  try {
    await program.parseAsync(ordered, { from: "user" });
  } catch (error) {
    complain(`millrace: ${describeError(error)}`);
    process.exitCode = faultStatusOf(ordered[0]);
  }
}
