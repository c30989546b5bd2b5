import { join } from "node:path";
import { run, tool } from "../../stack/tools.ts";

/** Node itself maps about 850 MB, little of which it touches. */
const DATA_BYTES = 1.5 * 1024 ** 3;

/** With it, any attempt to make code of a schema throws. */
export const NO_CODE_FROM_TEXT = "--disallow-code-generation-from-strings";

/**
 * Gives the JSON that a script of this folder prints. The kernel ends a process that hangs or swells. Processor time, unlike
 * the clock, does not depend on other load.
 */
export async function runCapped(script: string, seconds: number, args: unknown[], flags: string[] = []) {
  const caps = [`--cpu=${seconds}`, `--data=${DATA_BYTES}`, "--core=0"];
  const node = [tool("node"), "--max-old-space-size=128", ...flags, join(import.meta.dirname, script)];
  return JSON.parse(await run("prlimit", [...caps, ...node, ...args.map(String)]));
}
