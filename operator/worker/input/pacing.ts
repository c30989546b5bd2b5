import { typesIn } from "../../stream/steps/registry.ts";
import { SourceTask } from "../../stream/source-task.ts";
import type { WorkerTask } from "../task.ts";

/** Within this much event time, tasks count as level. */
const LEAD_MS = 5000;

/**
 * Of the tasks with a backlog, those that should fetch nothing for now. What a join or a window is sent ahead of its
 * watermark waits in its state, so a topic of small records would pile up there while one of large records is read.
 * The task that is furthest back is never held, and nor is a table's, whose records wait for no watermark.
 */
export function tasksFarAhead(behind: Iterable<WorkerTask>): Set<WorkerTask> {
  const racing = Iterator.from(behind).flatMap((task) => {
    const { core, assigned } = task;
    const counts =
      core instanceof SourceTask &&
      !core.isTable &&
      typesIn(assigned.stages).some(({ holdsRows }) => holdsRows);
    return counts && core.newest > -Infinity ? [{ task, time: core.newest }] : [];
  });
  const ahead = new Set<WorkerTask>();
  for (const rivals of Map.groupBy(racing, ({ task }) => task.assigned).values()) {
    const last = rivals.reduce((least, { time }) => Math.min(least, time), Infinity);
    for (const { task, time } of rivals) if (time > last + LEAD_MS) ahead.add(task);
  }
  return ahead;
}
