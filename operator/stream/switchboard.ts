import type { SourceRecord } from "../runtime/record.ts";
import type { Guard } from "../sql/guard.ts";
import { SourceTask } from "./source-task.ts";
import type { Task } from "./task.ts";

/** Fewer tasks are quicker to ask one by one. */
const LEAST_TASKS = 3;

interface Listener {
  task: SourceTask;
  /** The number of the line's records that the task has accounted for. */
  heard: number;
}

/**
 * Tasks whose filters each ask for certain values of one field. A record goes only to those that ask for its value,
 * so its cost does not grow with their number. The others count it as dropped later, many at a time.
 */
export class Line {
  readonly #read: Guard["read"];
  readonly #position: number;
  readonly #all: Listener[];
  readonly #byValue = new Map<string | number, Listener[]>();
  #count = 0;
  #nextOffset = 0;
  #newest = -Infinity;

  /** The tasks must be at one position, with guards on one field. */
  constructor(tasks: SourceTask[]) {
    const [{ guard, position }] = tasks as [SourceTask & { guard: Guard }];
    this.#read = guard.read;
    this.#position = position;
    this.#all = tasks.map((task) => ({ task, heard: 0 }));
    for (const listener of this.#all) {
      for (const value of listener.task.guard?.values ?? []) {
        const listeners = this.#byValue.get(value) ?? [];
        this.#byValue.set(value, listeners);
        listeners.push(listener);
      }
    }
  }

  /**
   * Returns the number of tasks that `run` was given. One that it turns down stays before the record, which must then
   * be the line's last.
   */
  deliver(record: SourceRecord, now: number, run: (task: Task) => boolean): number {
    if (record.offset < this.#position) return 0;
    // A time in the future needs each task's own attention.
    const value = record.timestamp <= now ? this.#read() : undefined;
    const listeners = value === undefined ? this.#all : (this.#byValue.get(value) ?? NOBODY);
    for (const listener of listeners) {
      this.#catchUp(listener);
      listener.heard = run(listener.task) ? listener.heard + 1 : Infinity;
    }
    this.#count++;
    this.#nextOffset = record.offset + 1;
    if (value !== undefined && record.timestamp > this.#newest) this.#newest = record.timestamp;
    return listeners.length;
  }

  /** Call before anyone looks at the tasks. */
  settle(): void {
    for (const listener of this.#all) this.#catchUp(listener);
  }

  #catchUp(listener: Listener): void {
    const { task, heard } = listener;
    if (heard < this.#count && task.crew.halt === undefined)
      task.drop(this.#count - heard, this.#nextOffset, this.#newest);
    listener.heard = this.#count;
  }
}

const NOBODY: Listener[] = [];

/** Puts on lines the tasks that can share one. */
export function connect(tasks: readonly Task[]): { lines: Line[]; others: readonly Task[] } {
  if (tasks.length < LEAST_TASKS) return { lines: [], others: tasks };
  const groups = Map.groupBy(tasks, (task) =>
    task instanceof SourceTask && task.guard ? `${task.position} ${task.guard.field}` : undefined,
  );
  const [lines, others]: [Line[], Task[][]] = [[], []];
  for (const [field, group] of groups) {
    if (field === undefined || group.length < LEAST_TASKS) others.push(group);
    else lines.push(new Line(group.filter((task) => task instanceof SourceTask)));
  }
  return { lines, others: others.flat() };
}
