/** Reads a partition of the dead letters, and gives those of one run to that run's source stages again. */
import { encodeHeaders, type RecordCursor, type SourceRecord } from "../runtime/record.ts";
import type { Row } from "../sql/row.ts";
import { readLetter } from "./dead-letter.ts";
import { passOn, type SourceStage } from "./source-task.ts";
import { PROVENANCE, Task, type PipelineContext, type Progress } from "./task.ts";

export interface ReplayStage {
  /** The dead letters'. */
  record: SourceRecord;
  run: string;
  /** By partition. Letters from here on, such as those that fail again, are for a later replay. */
  until: number[];
  /** The run's sources, by stage. Their rows must be this task's own, so that no schema is held to be unknown still. */
  sources: { stage: SourceStage; row: Row }[];
}

const NO_MORE: RecordCursor = { next: () => false };

export class ReplayTask extends Task {
  /** The source that has the present letter. */
  stage = 0;
  /** It promises nothing, and so holds nothing back. A letter that time has passed fails again. */
  readonly outputWatermark = -Infinity;
  readonly unsealedBytes = 0;
  readonly #replay: ReplayStage;

  constructor(context: PipelineContext, replay: ReplayStage, partition: number, progress: Progress) {
    super(context, partition, progress);
    this.#replay = replay;
    this.provenance = PROVENANCE.replayed;
  }

  seal(): boolean {
    return true;
  }

  /** May throw `SchemaPending`. */
  protected handle(): void {
    const { record: letter, run, until, sources } = this.#replay;
    if (letter.offset >= (until[this.partition] ?? 0)) return;
    const { facts, own } = readLetter(letter);
    if (facts.run !== run) return;
    const source = facts.replayable === undefined ? undefined : sources[Number(facts.replayable)];
    if (source === undefined) return this.count("skipped");

    const { stage, row } = source;
    const { record } = row;
    record.key.point(letter.key);
    record.value.point(letter.value);
    record.headers.point(encodeHeaders(own));
    record.timestamp = Number(facts.timestamp);
    record.partition = Number(facts.partition);
    record.offset = Number(facts.offset);
    stage.decoded?.decode(NO_MORE);
    row.reset();
    this.stage = stage.source;
    if (stage.eventTime !== undefined && stage.decoded?.obstacle === undefined) this.time = stage.eventTime();
    passOn(this, stage);
  }

  /** Letters that have expired are gone, whether or not a replay wanted them. */
  skipLost(logStart: number): void {
    this.position = logStart;
  }
}
