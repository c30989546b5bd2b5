import { setImmediate } from "node:timers/promises";
import { typesIn } from "../../stream/steps/registry.ts";
import type { Log } from "../../runtime/log.ts";
import { supervise } from "../../runtime/supervise.ts";
import { sleep } from "../../runtime/time.ts";
import { Tracker, type Lineage } from "../../stream/time/tracker.ts";
import type { TaskSet } from "../task-set.ts";
import type { WorkerTask } from "../task.ts";
import { topicsIn } from "./lineage.ts";
import type { ProgressReader } from "./progress-reader.ts";

/** Some steps wait for time to give their rows. The others only forget, which is in no hurry. */
const INTERVAL_MS = { rows: 200, expiry: 30_000 };
/** Following the cuts takes longer the deeper a tenant's lineage is, so replies get in between after this long. */
const YIELD_AFTER_MS = 2;

/** One step of a pipeline, and this worker's tasks of it. */
interface Watch {
  set: TaskSet;
  stage: number;
  lineage: Lineage;
  tracker: Tracker;
  tasks: WorkerTask[];
  intervalMs: number;
  dueAt: number;
}

/** Gives the stateful tasks their watermarks. It asks Kafka nothing while no state waits for time. */
export class WatermarkPoller {
  readonly #progress: ProgressReader;
  /** By stage. */
  readonly #watches = new Map<TaskSet, Map<number, Watch>>();

  constructor(progress: ProgressReader) {
    this.#progress = progress;
  }

  add(task: WorkerTask): void {
    const { set, stage } = task;
    const { lineage } = set.assigned;
    const watches = this.#watches.get(set) ?? new Map<number, Watch>();
    const watch = watches.get(stage) ?? {
      set,
      stage,
      lineage,
      tracker: new Tracker(this.#progress, lineage, stage),
      tasks: [],
      intervalMs: intervalOf(lineage),
      dueAt: 0,
    };
    watch.tasks.push(task);
    this.#watches.set(set, watches.set(stage, watch));
    this.#pauseIfOutgrown(watch);
  }

  remove(set: TaskSet): void {
    this.#watches.delete(set);
  }

  /** Never rejects. */
  run(log: Log, signal: AbortSignal): Promise<void> {
    return supervise("Following watermarks", log, signal, async () => {
      await sleep(INTERVAL_MS.rows, signal);
      const now = performance.now();
      const all = [...this.#watches.values().flatMap((watches) => watches.values())];
      for (const watch of all) if (watch.lineage !== watch.set.assigned.lineage) this.#retrace(watch);
      const due = all.filter(({ dueAt }) => dueAt <= now);
      // On a grid, so that slow watches share their snapshots.
      for (const watch of due) watch.dueAt = now - (now % (watch.intervalMs || 1)) + watch.intervalMs;
      const waiting = due.filter(({ tasks }) => tasks.some(({ state }) => state?.task.isWaiting));
      if (waiting.length === 0) return;
      await this.#progress.refresh(topicsIn(...waiting.map(({ lineage }) => lineage)), signal);
      let yieldedAt = performance.now();
      for (const watch of waiting) {
        this.#poll(watch);
        if (performance.now() - yieldedAt < YIELD_AFTER_MS) continue;
        await setImmediate();
        yieldedAt = performance.now();
      }
    });
  }

  /** Something upstream has changed. The tasks go on, and only the cut starts again. */
  #retrace(watch: Watch): void {
    watch.lineage = watch.set.assigned.lineage;
    watch.tracker = new Tracker(this.#progress, watch.lineage, watch.stage);
    for (const { state } of watch.tasks) if (state !== undefined) state.task.paused = false;
    this.#pauseIfOutgrown(watch);
  }

  /** The pause lasts until the operator publishes the new partitions, which changes the lineage. */
  #pauseIfOutgrown({ lineage, tasks }: Watch): void {
    if (!topicsIn(lineage).some((topic) => this.#progress.isOutgrown(topic))) return;
    for (const { state } of tasks) if (state !== undefined) state.task.paused = true;
  }

  #poll(watch: Watch): void {
    const { set, tracker, tasks } = watch;
    try {
      this.#pauseIfOutgrown(watch);
      const barrier = tracker.poll();
      if (barrier === undefined) return;
      for (const task of tasks) {
        task.state?.task.expect(barrier);
        set.host?.wake(task);
      }
    } catch (error) {
      set.fail({ error, blame: "own" });
    }
  }
}

function intervalOf({ stages, timing }: Lineage): number {
  const types = typesIn(stages);
  if (timing === undefined || types.some(({ holdsRows }) => holdsRows)) return INTERVAL_MS.rows;
  return Math.min(INTERVAL_MS.expiry, ...types.map((type) => type.retentionMs?.(timing) ?? Infinity));
}
