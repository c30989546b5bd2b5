/** V8's defaults trade memory for speed as a browser would. These two changes save a role several hundred megabytes. */
import { setFlagsFromString } from "node:v8";

/** On a large machine V8 lets the young generation grow to 128 MB, and the old to four times what is live. */
export function keepHeapSmall(): void {
  setFlagsFromString("--semi-space-growth-factor=1");
  setFlagsFromString("--heap-growing-percent=30");
  // A young generation this small is collected sooner than helper threads can be woken.
  setFlagsFromString("--no-parallel-scavenge");
}

/**
 * WebAssembly that first runs inside `run` keeps its baseline code. Optimizing PostgreSQL's grammar, one
 * enormous function, takes more time and memory than all the queries that it will ever parse.
 */
export function withoutWasmOptimizer<Result>(run: () => Result): Result {
  setFlagsFromString("--no-wasm-dynamic-tiering --no-wasm-tier-up");
  try {
    return run();
  } finally {
    setFlagsFromString("--wasm-dynamic-tiering --wasm-tier-up");
  }
}
