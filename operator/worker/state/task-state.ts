import type { Batch } from "../../kafka/records/batch-writer.ts";
import type { Outbox } from "../../kafka/records/outbox.ts";
import type { KafkaTopic } from "../../protocol/topics.ts";
import type { StepTask } from "../../stream/step-task.ts";
import { changelogWriter } from "./changelog.ts";
import type { LocalStore, Mark } from "./local-store.ts";

/** Takes one stateful task's changes to its changelog and, once they are committed, to its disk. */
export class TaskState {
  readonly task: StepTask;
  readonly disk: LocalStore;
  readonly #changelog: KafkaTopic;
  #committed: Mark | undefined;

  constructor(task: StepTask, disk: LocalStore, changelog: KafkaTopic) {
    this.task = task;
    this.disk = disk;
    this.#changelog = changelog;
  }

  /** Call just before the task's checkpoint is taken. Within a slice, the task must have been sealed. */
  log(outbox: Outbox, now: number): void {
    const { task } = this;
    task.seal(now);
    task.changes += task.store.log(
      changelogWriter(outbox.topic(this.#changelog.kafkaName), task.partition, now, task.compresses),
    );
  }

  /** `changes` is what the transaction's checkpoint counts, and `ends` the offset after each of its batches. */
  committed(changes: number, ends: Map<Batch, number>, now: number): void {
    for (const [{ topic, partition }, offset] of ends)
      if (topic === this.#changelog.kafkaName && partition === this.task.partition)
        this.#committed = { changes, offset, savedAt: now };
  }

  get isUnflushed(): boolean {
    return this.#committed !== undefined;
  }

  /**
   * Writes a slice of what is committed. Returns false if there is more, before which the task must do nothing else,
   * or if it must wait for another commit or for the disk.
   */
  flush(): boolean {
    const { task, disk } = this;
    const mark = this.#committed;
    if (mark === undefined) return true;
    if (mark.changes !== task.changes || disk.shrinking !== undefined) return false;
    // After a crash between two slices, the changelog is read again from where the last whole flush ended.
    const unfinished = { ...disk.mark, changes: -1 };
    if (!task.store.flush((changes) => disk.writeUpTo((write) => (changes(write) ? mark : unfinished))))
      return false;
    this.#committed = undefined;
    disk.shrinkIfSparse();
    return true;
  }
}
