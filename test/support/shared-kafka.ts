/** Starts the broker that most test files share, and at the end kills whatever any of them has left running. */
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { erase } from "../stack/daemon.ts";
import { LocalKafka } from "../stack/kafka.ts";

export default async function setup(project) {
  const folder = mkdtempSync(join(tmpdir(), "millrace-test-"));
  // vitest skips the teardown when it is interrupted. The kills are sent before erase first waits.
  process.once("exit", () => void erase(folder));
  // The tests start the program several hundred times.
  process.env.NODE_COMPILE_CACHE = join(folder, "compile-cache");
  const kafka = await new LocalKafka(folder, { keepsOldRecords: true }).start();
  project.provide("shared", { folder, admin: kafka.bootstrap(), sasl: kafka.bootstrap("SASL") });
  return () => erase(folder);
}
