import type { WorkerTask } from "../task.ts";
import { DiskError } from "./local-store.ts";

/**
 * Under load, committed state waits in memory up to this size. What expires meanwhile never touches the disk. Beside a
 * neighbour there may be many such sessions, and some work on a journal cannot be sliced.
 */
const MAX_UNFLUSHED_BYTES = { alone: 64 * 1024 * 1024, contended: 8 * 1024 * 1024 };

export const isTooMuchToHold = (bytes: number, hasNeighbour: () => boolean): boolean =>
  bytes > MAX_UNFLUSHED_BYTES.contended && (bytes > MAX_UNFLUSHED_BYTES.alone || hasNeighbour());

/** Without a backlog it goes to disk this often, and when its pipeline stops. */
const INTERVAL_MS = 1000;

/** Runs one slice of a task's work. */
export type InSlice = <Result>(task: WorkerTask, work: () => Result) => Promise<Result>;

/** Decides when a session's committed state goes to disk. */
export class Flusher {
  readonly #unflushed = new Set<WorkerTask>();
  #flushedAt = -Infinity;

  isOverfull(hasNeighbour: () => boolean): boolean {
    let bytes = 0;
    for (const { state } of this.#unflushed) bytes += state?.task.store.bytes ?? 0;
    return isTooMuchToHold(bytes, hasNeighbour);
  }

  /** When to flush, given when there was last a backlog. */
  dueAt(behindAt: number): number {
    return this.#unflushed.size === 0 ? Infinity : Math.max(behindAt, this.#flushedAt) + INTERVAL_MS;
  }

  note(task: WorkerTask): void {
    if (task.state?.isUnflushed) this.#unflushed.add(task);
  }

  forget(task: WorkerTask): void {
    this.#unflushed.delete(task);
  }

  /** No commit may be under way, and the tasks must do nothing else meanwhile. Returns those that were flushed. */
  async flush(inSlice: InSlice, isUrgent: boolean): Promise<WorkerTask[]> {
    // A store takes no writes while it is being copied.
    const tasks = [...this.#unflushed].filter(({ state }) => isUrgent || state?.disk.shrinking === undefined);
    for (const task of tasks) {
      this.#unflushed.delete(task);
      await flushTask(task, inSlice);
    }
    this.#flushedAt = performance.now();
    return tasks;
  }
}

/** If the disk fails, so does the task's set, and the task must do no more: its store may be half flushed. */
export async function flushTask(task: WorkerTask, inSlice: InSlice): Promise<void> {
  const { state, set } = task;
  try {
    await state?.disk.shrinking;
    while (state?.isUnflushed) await inSlice(task, () => state.flush());
  } catch (error) {
    set.fail({ error, blame: "own" });
    if (!(error instanceof DiskError)) throw error;
  }
}
