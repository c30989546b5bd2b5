import { Worker as Thread } from "node:worker_threads";

/** It counts its own ticks and reads no clock, so that a process that was frozen and wakes is not taken for hung. */
const WATCH = `
  const { workerData: { turn, maxSeconds } } = process.getBuiltinModule("node:worker_threads");
  for (let last = 0, seconds = 0; seconds < maxSeconds; ) {
    Atomics.wait(turn, 1, 0, 1000);
    const now = Atomics.load(turn, 0);
    seconds = now === last && now & 1 ? seconds + 1 : 0;
    last = now;
  }
  const line = { level: "error", time: new Date(), msg: "A pipeline has hung the worker; ending the process" };
  process.getBuiltinModule("node:fs").writeSync(2, JSON.stringify(line) + "\\n");
  process.kill(process.pid, "SIGKILL");
`;

/** Ends the process if one slice never ends, so that the crash log can name the pipeline. It needs a thread of its own. */
export class Watchdog {
  /** The first counts the beginnings and ends of slices, and so is odd during one. The second is only waited on. */
  readonly #turn = new Int32Array(new SharedArrayBuffer(8));
  #thread: Thread | undefined;

  start(maxMs: number): void {
    const workerData = { turn: this.#turn, maxSeconds: Math.ceil(maxMs / 1000) };
    this.#thread = new Thread(WATCH, { eval: true, execArgv: [], workerData });
    this.#thread.unref();
  }

  /** Call as a slice begins, and as it ends. */
  tick(): void {
    Atomics.add(this.#turn, 0, 1);
  }

  async stop(): Promise<void> {
    await this.#thread?.terminate();
  }
}
