/**
 * Finds a stateful task's watermarks by following one cut from the first topics down to its shuffle. The cut begins
 * with the newest times in the source tasks' checkpoints. At each topic on the way it notes the end offsets, and waits
 * for the readers to pass them. So no task writes anything just to say that it is idle, and none is believed to be.
 */
import type { Timing } from "../../plan/definition.ts";
import { isStep, type Vertex } from "../../plan/graph.ts";
import type { Checkpoint } from "../../protocol/checkpoint.ts";
import { describePartition } from "../../protocol/topics.ts";
import { typesIn } from "../steps/registry.ts";
import { following, isIdle, merged, NO_PARTITIONS, watermarkOf, type Frontier } from "./frontier.ts";
import { newestOf } from "./newest.ts";

const MAX_HISTORY = 256;

export interface Partitioned {
  kafkaName: string;
  partitions: number;
}

/** A run, and all that fills its sources. */
export interface Lineage {
  run: string;
  timing: Timing | undefined;
  stages: TracedStage[];
}

export interface TracedStage extends Vertex {
  topic: Partitioned;
  /** Of a source that is a derived topic. */
  producer?: Lineage | "stopped";
}

/** The state of the world. Each time, the checkpoints must have been read before the offsets. */
export interface ProgressSnapshot {
  readonly now: number;
  checkpoint(run: string, stage: number, partition: number): Checkpoint | undefined;
  /** A partition's high watermark, and for how long it has not moved. */
  end(topic: string, partition: number): { offset: number; silentMs: number } | undefined;
}

/** The watermarks that hold for each task of a step once it has read up to its offset. */
export interface Barrier {
  offsets: number[];
  watermarks: number[];
  /** What holds the least of them back. Nothing if it moves with the clock. */
  heldBy?: string;
}

interface Terms {
  times: "timestamps" | "eventTimes";
  graceMs: number;
  idleAfterMs: number;
  /** Whether the first topics must be read up to their present ends before anything counts. */
  exhaustive: boolean;
}

/** Yields to wait for the next snapshot. */
type Wave<Result> = Generator<undefined, Result>;

export class Tracker {
  readonly #snapshot: ProgressSnapshot;
  readonly #lineage: Lineage;
  readonly #stage: number;
  /** By source, what its readers had seen at the start of recent waves. */
  readonly #history = new Map<Partitioned, { timestamp: number; frontier: Frontier }[]>();
  #wave: Wave<Barrier> | undefined;
  #polls = 0;
  /** The waves through producers that began in this poll. Paths that meet share one, or a diamond would double the work. */
  readonly #begun = new Map<string, () => IteratorResult<undefined, Frontier>>();

  constructor(snapshot: ProgressSnapshot, lineage: Lineage, stage: number) {
    this.#snapshot = snapshot;
    this.#lineage = lineage;
    this.#stage = stage;
  }

  /** Call after each snapshot. */
  poll(): Barrier | undefined {
    this.#polls++;
    this.#begun.clear();
    const result = (this.#wave ??= this.#barrier()).next();
    if (!result.done) return undefined;
    this.#wave = undefined;
    return result.value;
  }

  *#barrier(): Wave<Barrier> {
    const lineage = this.#lineage;
    const terms = widened(
      { times: "eventTimes", graceMs: 0, idleAfterMs: 0, exhaustive: false },
      lineage.timing,
    );
    const sides = yield* this.#before(lineage, this.#stage, terms);
    const latest = this.#snapshot.now - terms.graceMs;
    const offsets = yield* this.#ends(stageOf(lineage, this.#stage).topic);
    const watermarks = sides.map((side) => watermarkOf(following(side, sides), latest));
    return { offsets, watermarks, heldBy: sides.reduce(merged).by };
  }

  /** For each side, a bound on what a step has yet to be sent. */
  #before(lineage: Lineage, stage: number, terms: Terms): Wave<Frontier[]> {
    const step = stageOf(lineage, stage);
    const loadedSide = typesIn([step])[0]?.loadedSide;
    return together(
      step.inputs.map((input, side) =>
        side === loadedSide ? this.#loaded(lineage, input, terms, side) : this.#after(lineage, input, terms),
      ),
    );
  }

  *#loaded(lineage: Lineage, stage: number, terms: Terms, side: number): Wave<Frontier> {
    const frontier = yield* this.#after(lineage, stage, { ...terms, exhaustive: true });
    return side === 0 ? frontier : NO_PARTITIONS;
  }

  /** A bound on what a stage has yet to pass on. */
  *#after(lineage: Lineage, stage: number, terms: Terms): Wave<Frontier> {
    const { topic, producer } = stageOf(lineage, stage);
    if (!isStep(stageOf(lineage, stage))) {
      const unread = yield* this.#unread(lineage, stage, terms);
      // What a derived topic is filled from may be another tenant's business.
      const holdsNothing = isIdle(unread) && unread.held === Infinity;
      return producer === undefined || holdsNothing ? unread : { ...unread, by: topic.kafkaName };
    }
    const sides = yield* this.#before(lineage, stage, terms);
    const tasks = yield* this.#passed(lineage.run, stage, topic);
    const mergesSides = typesIn([stageOf(lineage, stage)])[0]?.mergesSides;
    const first = mergesSides ? sides.reduce(merged) : following(sides[0] as Frontier, sides);
    const holds = tasks.map(({ state: { held = Infinity, lead = 0 } = {} }) =>
      terms.times === "timestamps" ? held - lead : held,
    );
    return { ...first, held: Math.min(first.held, ...holds) };
  }

  /** A bound on what a source's tasks have yet to read. */
  *#unread(lineage: Lineage, stage: number, terms: Terms): Wave<Frontier> {
    const { topic: source, producer } = stageOf(lineage, stage);
    // It may have a backlog when it resumes.
    if (producer === "stopped") {
      if (terms.exhaustive) yield* this.#passed(lineage.run, stage, source);
      return { ...NO_PARTITIONS, time: -Infinity, held: -Infinity };
    }
    const tasks = yield* this.#passed(lineage.run, stage, source, terms.exhaustive);
    const seen = this.#seen(source, tasks, terms);
    if (producer === undefined) return seen;

    const produced = (terms: Terms): Wave<Frontier> =>
      this.#produced(producer, lineage.run, stage, source, terms);
    if (terms.times === "timestamps" || tasks.every((task) => task.eventTimes === undefined))
      return yield* produced(terms);
    const timestamp = Math.max(...tasks.map((task) => newestOf(task.timestamps, this.#snapshot.now)));
    const upstream = yield* produced({ ...terms, graceMs: 0, exhaustive: true });
    return this.#confirmed(source, { timestamp, frontier: seen }, upstream, terms);
  }

  /** A bound on the timestamps that the readers of a derived topic have yet to get. */
  *#produced(
    producer: Lineage,
    run: string,
    stage: number,
    topic: Partitioned,
    asked: Terms,
  ): Wave<Frontier> {
    const types = typesIn(producer.stages);
    const terms: Terms = {
      ...asked,
      times: types.some((it) => it.stampsEventTime) ? "eventTimes" : "timestamps",
    };
    const waits = types.some((it) => it.holdsRows);
    const frontier = yield* this.#through(producer, waits ? widened(terms, producer.timing) : terms);
    yield* this.#passed(run, stage, topic);
    return frontier;
  }

  /** `#after` a producer's last stage. */
  *#through(producer: Lineage, terms: Terms): Wave<Frontier> {
    const key = [producer.run, terms.times, terms.graceMs, terms.idleAfterMs, terms.exhaustive].join();
    const last = producer.stages.length - 1;
    const poll = this.#begun.get(key) ?? this.#oncePerPoll(this.#after(producer, last, terms));
    this.#begun.set(key, poll);
    for (let result = poll(); ; result = poll()) {
      if (result.done) return result.value;
      yield;
    }
  }

  #oncePerPoll<Result>(wave: Wave<Result>): () => IteratorResult<undefined, Result> {
    let last: { poll: number; result: IteratorResult<undefined, Result> } | undefined;
    return () => {
      if (last === undefined || (!last.result.done && last.poll < this.#polls))
        last = { poll: this.#polls, result: wave.next() };
      return last.result;
    };
  }

  /**
   * A producer's progress says nothing about a time field of the reader's own. So what the reader has seen counts only
   * once that progress has passed the records' timestamps.
   */
  #confirmed(
    source: Partitioned,
    latest: { timestamp: number; frontier: Frontier },
    upstream: Frontier,
    terms: Terms,
  ): Frontier {
    const { now } = this.#snapshot;
    const progress = watermarkOf(upstream, now);
    const all = [...(this.#history.get(source) ?? []).slice(0, MAX_HISTORY), latest];
    const index = all.findLastIndex(({ timestamp }) => timestamp < progress || timestamp === -Infinity);
    this.#history.set(source, all.slice(Math.max(0, index)));
    if (all[index] === undefined) return { ...NO_PARTITIONS, time: -Infinity };

    const { timestamp, frontier } = all[index];
    if (!isIdle(frontier)) return frontier;
    if (all[index] !== latest) return { ...frontier, time: frontier.newest };
    // The readers have nothing to read. Time moves on as far as the producer's has.
    const silentMs =
      timestamp === -Infinity ? frontier.silentMs : Math.min(frontier.silentMs, progress - timestamp);
    const isCurrent = (isIdle(upstream) && upstream.held === Infinity) || progress >= now - terms.idleAfterMs;
    return isCurrent ? { ...frontier, silentMs } : { ...frontier, time: frontier.newest + silentMs };
  }

  #seen({ kafkaName }: Partitioned, tasks: Checkpoint[], { times, graceMs, idleAfterMs }: Terms): Frontier {
    return tasks.reduce((others, task, partition) => {
      const { offset = Infinity, silentMs = 0 } = this.#snapshot.end(kafkaName, partition) ?? {};
      const newest = newestOf(task[times] ?? task.timestamps, this.#snapshot.now) - graceMs;
      const idle = task.position >= offset && silentMs >= idleAfterMs;
      const [time, by] = idle ? [Infinity] : [newest, describePartition(partition, kafkaName)];
      return merged(others, { time, by, newest, silentMs, held: Infinity });
    }, NO_PARTITIONS);
  }

  /** The checkpoints of a stage's tasks, once they have read all that the topic holds now, or else once there are any. */
  *#passed(run: string, stage: number, topic: Partitioned, toEnd = true): Wave<Checkpoint[]> {
    const ends = toEnd ? yield* this.#ends(topic) : undefined;
    return yield* complete(topic.partitions, (partition) => {
      const task = this.#snapshot.checkpoint(run, stage, partition);
      return task !== undefined && task.position >= (ends?.[partition] ?? 0) ? task : undefined;
    });
  }

  #ends({ kafkaName, partitions }: Partitioned): Wave<number[]> {
    return complete(partitions, (partition) => this.#snapshot.end(kafkaName, partition)?.offset);
  }
}

const stageOf = ({ stages }: Lineage, stage: number): TracedStage => stages[stage] as TracedStage;

/** What a step upstream waits for, its readers wait for too. */
function widened(terms: Terms, timing: Timing | undefined): Terms {
  return {
    ...terms,
    graceMs: Math.max(terms.graceMs, timing?.graceMs ?? 0),
    idleAfterMs: Math.max(terms.idleAfterMs, timing?.idleAfterMs ?? Infinity),
  };
}

/** Waits for a snapshot that has an answer for every partition. */
function* complete<Item>(partitions: number, find: (partition: number) => Item | undefined): Wave<Item[]> {
  for (;;) {
    const found = Array.from({ length: partitions }, (_, partition) => find(partition));
    if (found.every((it) => it !== undefined)) return found;
    yield;
  }
}

/** The waves start in one snapshot, so that one side's silence is never older than the other's records. */
function* together<Result>(waves: Wave<Result>[]): Wave<Result[]> {
  let results = waves.map((wave) => wave.next());
  while (!results.every((result) => result.done)) {
    yield;
    results = results.map((result, index) => (result.done ? result : (waves[index] as Wave<Result>).next()));
  }
  return results.map((result) => result.value as Result);
}
