import { SchemaPending } from "../formats/part-decoder.ts";
import type { BatchTaker, RecordCursor } from "../runtime/record.ts";
import { slice } from "../runtime/slice.ts";
import type { Clock } from "../runtime/time.ts";
import { budget } from "../sql/budget.ts";
import type { Row } from "../sql/row.ts";
import { DecodedRow } from "./decoded-row.ts";
import { indexFilters, type FilterIndex } from "./filter-index.ts";
import { SourceTask } from "./source-task.ts";
import type { Task } from "./task.ts";

/** Outside a worker's slices too, the caller gets the thread back after about this long. */
const MAX_MS = 10;
const EVALUATIONS_PER_LOOK = 128;
const GLANCES_ON_TRUST = 32;
const COSTLY = { work: 4000, bytes: 4000 };

/** A failure that is one pipeline's own, and neither a bad record's nor its neighbours'. */
export class PipelineError extends Error {
  readonly task: Task;

  constructor(task: Task, cause: unknown) {
    super(`The pipeline failed at offset ${task.position} of partition ${task.partition}`, { cause });
    this.task = task;
  }
}

/**
 * Runs the next slice of one partition's records through the tasks that read it, whose pipelines were all
 * compiled against `row`. Stops early once `isFull`. Returns false when the records are used up. Throws
 * `SchemaPending` before a record whose schema is not at hand.
 */
export function runSlice(
  records: RecordCursor,
  row: Row,
  tasks: readonly Task[],
  clock: Clock,
  isFull: () => boolean,
): boolean {
  const { record } = row;
  const now = clock();
  const deadline = performance.now() + MAX_MS;
  const isDecoded = row instanceof DecodedRow;
  const { indexes, others } = indexFilters(tasks, isDecoded ? 1 : undefined);
  const copy = copying(records, tasks, now);
  const decode = isDecoded
    ? decoding(records, row, tasks, others.length + indexes.length > 1 ? undefined : indexes[0], now)
    : undefined;
  // Many costly tasks may read one record, so a slice can end between two of them.
  const turn = { hasRun: false, isUnfinished: false };
  const run = (task: Task): boolean => {
    if (record.offset < task.position || task.context.halt !== undefined) return true;
    if (slice.isOver && turn.hasRun) return !(turn.isUnfinished = true);
    turn.hasRun = true;
    record.partition = task.partition;
    try {
      task.process(record.offset, now);
    } catch (error) {
      throw error instanceof SchemaPending ? error : new PipelineError(task, error);
    }
    if (task.isMidRecord) turn.isUnfinished = true;
    // Cheap records are left to the regular look at the clock.
    if (budget.work > COSTLY.work) {
      task.work += budget.work;
      slice.spend(budget.work);
    }
    return true;
  };
  try {
    for (let left = EVALUATIONS_PER_LOOK; !isFull(); left -= 1 + others.length) {
      if (left <= 0) {
        if (slice.look() || performance.now() >= deadline) break;
        left = EVALUATIONS_PER_LOOK;
      }
      if (copy?.()) {
        left = 0;
        continue;
      }
      if (!records.next(record)) return false;
      if (decode?.() === false) {
        if (slice.isOver) break;
        continue;
      }
      row.reset();
      turn.hasRun = false;
      for (const task of others) run(task);
      for (const index of indexes) left -= index.deliver(record, now, run);
      if (turn.isUnfinished) records.unread?.();
      if (record.value.length > COSTLY.bytes) slice.spend(record.value.length);
      if (slice.isOver || turn.isUnfinished) break;
    }
    return true;
  } finally {
    for (const index of indexes) index.settle();
  }
}

/** Returns whether any task needs the record. With an index of all the tasks, its field alone is decoded first. */
function decoding(
  records: RecordCursor,
  row: DecodedRow,
  tasks: readonly Task[],
  index: FilterIndex | undefined,
  now: number,
): () => boolean {
  const first = tasks.reduce(
    (least, { context, position }) => (context.halt ? least : Math.min(least, position)),
    Infinity,
  );
  const drops = (): boolean => index?.drops(row.record, now) ?? false;
  // A record that is kept is decoded twice, so glancing ends for this slice once it has saved less than it cost.
  let credit = GLANCES_ON_TRUST;
  return () => {
    if (row.record.offset < first) return false;
    row.record.partition = tasks[0]?.partition ?? 0;
    if (index?.member !== undefined && credit > 0) {
      const isDropped = row.holdsAtGlance(records, index.member, drops);
      credit += isDropped ? 1 : -2;
      if (isDropped) return false;
    }
    try {
      row.decode(records);
      return true;
    } catch (error) {
      if (!(error instanceof SchemaPending)) throw new PipelineError(tasks[0] as Task, error);
      records.unread?.();
      throw error;
    }
  };
}

/**
 * If any task copies, gives each such task the next batch, and tells whether no task needs its records. A batch is
 * surveyed only if a task can take it. That pays even beside a filter, since writing a record costs many times more.
 */
function copying(records: RecordCursor, tasks: readonly Task[], now: number): (() => boolean) | undefined {
  const copiers = tasks.filter((task): task is SourceTask => task instanceof SourceTask && task.copies);
  if (copiers.length === 0) return undefined;
  const taker: BatchTaker = {
    wants: (firstOffset) => copiers.some((task) => task.isBefore(firstOffset)),
    take(batch) {
      for (const task of copiers) task.copy(batch, now);
      return tasks.every(({ position }) => position >= batch.firstOffset + batch.count);
    },
  };
  return () => records.offerBatch?.(taker) ?? false;
}
