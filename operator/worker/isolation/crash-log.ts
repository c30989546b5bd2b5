import { closeSync, constants, openSync, readFileSync, writeSync } from "node:fs";
import * as z from "zod";
import { Format } from "../../runtime/format.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import type { StateFolder } from "../state/state-folder.ts";
import { inputOf, type AssignedPipeline, type WorkerTask } from "../task.ts";

const activity = z.object({
  namespace: z.string(),
  /** Absent if several pipelines were reading the same records. */
  revision: z.string().optional(),
  /** The partition that was being read, and the end of the records at hand. Absent while compiling. */
  reading: z.object({ sourceId: z.string(), partition: z.int(), until: z.int() }).optional(),
});

export type Activity = z.infer<typeof activity>;

const VERSION = 1;
const format = new Format("note of activity", VERSION, activity);

/**
 * A file whose first line says whose work has the thread, or is empty. A worker that dies cannot say why, so the next
 * one in the same state folder reads it. It is never synced: it need outlive only the process.
 */
export class CrashLog {
  /** What the last worker here was doing when it died. */
  readonly last: Activity | undefined;
  #file: number | undefined;
  #line = "";

  /** A worker without a usable folder can still run stateless pipelines. */
  constructor(folder: StateFolder, log: Log) {
    try {
      this.#file = openSync(folder.pathOf("activity"), constants.O_RDWR | constants.O_CREAT, 0o600);
      const [line] = readFileSync(this.#file, "utf8").split("\n");
      if (line) this.last = format.parse(line);
    } catch (error) {
      log.warn({ error: describeError(error) }, "Cannot tell which pipeline a crash is due to");
    }
  }

  /** The tasks read one partition, for one Namespace. */
  note(tasks: WorkerTask[], until: number): void {
    const [task] = tasks;
    if (task === undefined) return;
    const { set, assigned, stage, partition } = task;
    const revision = tasks.every((it) => it.set === set) ? assigned.revision : undefined;
    this.#note({
      namespace: set.tenant.name,
      revision,
      reading: { sourceId: inputOf(assigned, stage).id, partition, until },
    });
  }

  noteStart(namespace: string, { revision }: AssignedPipeline): void {
    this.#note({ namespace, revision });
  }

  #note(what: Activity): void {
    this.#write(JSON.stringify({ version: VERSION, ...what }));
  }

  /** Call when the thread goes idle. It leaves the last worker's line alone. */
  clear(): void {
    this.#write("");
  }

  /** Call once `last` is on record. */
  forgetLast(): void {
    this.#line = "?";
    this.clear();
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #write(line: string): void {
    if (line === this.#line || this.#file === undefined) return;
    this.#line = line;
    try {
      writeSync(this.#file, `${line}\n`, 0);
    } catch {
      // A full disk must not stop the pipelines that need none.
    }
  }
}
