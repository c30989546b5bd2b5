#!/usr/bin/env node
import { createProgram } from "./cli/program.ts";
import { describeError } from "./runtime/log.ts";
import { keepHeapSmall } from "./runtime/v8.ts";

keepHeapSmall();

// The roles are loaded only when asked for, so that `preview` and `--help` do not wait for the clients.
const program = createProgram(async (roles, settings) =>
  (await import("./roles.ts")).runRoles(roles, settings),
);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`millrace: ${describeError(error)}`);
  process.exitCode = 1;
}
