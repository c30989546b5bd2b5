import type { SourceRecord } from "../runtime/record.ts";
import type { Guard } from "../sql/guard.ts";
import { SourceTask } from "./source-task.ts";
import type { Task } from "./task.ts";

/** Fewer tasks are quicker to ask one by one, unless an index can save decoding. */
const LEAST_TASKS = 3;

interface Member {
  task: SourceTask;
  /** The number of the index's records that the task has accounted for. */
  seen: number;
}

/**
 * Tasks whose filters each ask for certain values of one field. A record goes only to those that ask for its value,
 * so its cost does not grow with their number. The others count it as dropped later, many at a time.
 */
export class FilterIndex {
  readonly member: Guard["member"];
  readonly #read: Guard["read"];
  readonly #position: number;
  readonly #all: Member[];
  readonly #byValue = new Map<string | number, Member[]>();
  #count = 0;
  #nextOffset = 0;
  #newest = -Infinity;

  /** The tasks must be at one position, with guards on one field. */
  constructor(tasks: SourceTask[]) {
    const [{ guard, position }] = tasks as [SourceTask & { guard: Guard }];
    this.member = guard.member;
    this.#read = guard.read;
    this.#position = position;
    this.#all = tasks.map((task) => ({ task, seen: 0 }));
    for (const member of this.#all) {
      for (const value of member.task.guard?.values ?? []) {
        const members = this.#byValue.get(value) ?? [];
        this.#byValue.set(value, members);
        members.push(member);
      }
    }
  }

  /**
   * Returns the number of tasks that `run` was given. One that it turns down stays before the record, which must then
   * be the index's last.
   */
  deliver(record: SourceRecord, now: number, run: (task: Task) => boolean): number {
    if (record.offset < this.#position) return 0;
    // A time in the future needs each task's own attention.
    const value = record.timestamp <= now ? this.#read() : undefined;
    const members = value === undefined ? this.#all : (this.#byValue.get(value) ?? NOBODY);
    for (const member of members) {
      this.#catchUp(member);
      member.seen = run(member.task) ? member.seen + 1 : Infinity;
    }
    this.#pass(record, value !== undefined);
    return members.length;
  }

  /** If no task asks for the record's value, counts it as dropped in place of `deliver`. */
  drops(record: SourceRecord, now: number): boolean {
    const value = record.timestamp <= now ? this.#read() : undefined;
    if (value === undefined || this.#byValue.has(value)) return false;
    this.#pass(record, true);
    return true;
  }

  #pass({ offset, timestamp }: SourceRecord, wasRead: boolean): void {
    this.#count++;
    this.#nextOffset = offset + 1;
    if (wasRead && timestamp > this.#newest) this.#newest = timestamp;
  }

  /** Call before anyone looks at the tasks. */
  settle(): void {
    for (const member of this.#all) this.#catchUp(member);
  }

  #catchUp(member: Member): void {
    const { task, seen } = member;
    if (seen < this.#count && task.context.halt === undefined)
      task.drop(this.#count - seen, this.#nextOffset, this.#newest);
    member.seen = this.#count;
  }
}

const NOBODY: Member[] = [];

/** Groups the tasks that can share an index. */
export function indexFilters(
  tasks: readonly Task[],
  least = LEAST_TASKS,
): { indexes: FilterIndex[]; others: readonly Task[] } {
  if (tasks.length < least) return { indexes: [], others: tasks };
  const groups = Map.groupBy(tasks, (task) =>
    task instanceof SourceTask && task.guard ? `${task.position} ${task.guard.field}` : undefined,
  );
  const [indexes, others]: [FilterIndex[], Task[][]] = [[], []];
  for (const [field, group] of groups) {
    if (field === undefined || group.length < least) others.push(group);
    else indexes.push(new FilterIndex(group.filter((task) => task instanceof SourceTask)));
  }
  return { indexes, others: others.flat() };
}
