/**
 * Drives the real tasks, trackers and LMDB stores through an order of events that a seed picks: which partition is
 * read next and how far, where its slices end, when each worker commits or flushes, and when all crash and the tasks move. The topics are
 * arrays, since the order is the thing under test. The tests with a broker cover the rest.
 */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { kindGivenBy } from "../../operator/plan/definition.ts";
import { isStep } from "../../operator/plan/graph.ts";
import { checkpointRecord, CheckpointTable, noCounts } from "../../operator/protocol/checkpoint.ts";
import { limitsOf } from "../../operator/protocol/topics.ts";
import { Span } from "../../operator/runtime/bytes.ts";
import { slice } from "../../operator/runtime/slice.ts";
import { rowFor } from "../../operator/stream/decoded-row.ts";
import { Pipeline } from "../../operator/stream/pipeline.ts";
import { runSlice } from "../../operator/stream/runner.ts";
import { Store } from "../../operator/stream/state/store.ts";
import { Tracker } from "../../operator/stream/time/tracker.ts";
import { replay } from "../../operator/worker/state/changelog.ts";
import { LocalStore } from "../../operator/worker/state/local-store.ts";
import { TaskState } from "../../operator/worker/state/task-state.ts";
import { SCHEMAS } from "./encoded.ts";
import { MemoryDisk } from "./memory-disk.ts";
import { declareOrThrow, NOW } from "./offline.ts";
import { pick, seededRandom } from "./random.ts";

const WORKERS = 2;
const LONG_SILENCE_MS = 1e10;

const isHalted = ({ tasks }) => tasks.some(({ core }) => core.context.halt);
const copyOf = (span) => span.view() && Buffer.from(span.view());
const frozen = ({ key, value, headers, timestamp }) => ({
  key: copyOf(key),
  value: copyOf(value),
  headers: copyOf(headers),
  timestamp,
});

export class Simulation {
  /** By name, then partition: the committed records. */
  readonly topics = new Map();
  readonly deadLetters = [];
  /** By name, those of the sources that are not JSON. */
  readonly formats = new Map();
  /** While it is set, no partition looks idle. */
  expectsMore = false;
  /** After each, the pipeline goes on with `onError: DeadLetter` until its tasks next move. */
  halts = 0;
  readonly #random;
  readonly #folder;
  readonly #pipelines = [];
  readonly #checkpoints = new CheckpointTable();
  readonly #savedCheckpoints = {};
  readonly #disks = new Map();
  readonly #unsent = [];
  readonly #kinds = new Map();
  #workers = [];

  /** Without a folder, the stores' disks are in memory. */
  constructor(seed: number, folder?: string) {
    this.#random = seededRandom(seed);
    this.#folder = folder;
  }

  /** `partitions` are lists of `{key, value, time}`. Without `backlog` they arrive during the run, each at its own pace. */
  addTopic(name, partitions, backlog, kind = "stream"): void {
    this.#create(name, partitions.length);
    this.#kinds.set(name, kind);
    this.append(name, partitions, backlog);
  }

  append(name, partitions, backlog = false): void {
    partitions.forEach((records, partition) => {
      const log = this.topics.get(name)[partition];
      const all = records.map(({ key = null, value, time }) => ({
        key: key === null ? null : Buffer.from(key),
        value: value === null ? null : Buffer.from(value),
        headers: Buffer.of(0),
        timestamp: time,
      }));
      if (backlog) log.push(...all);
      else if (all.length > 0) this.#unsent.push({ log, records: all });
    });
  }

  /** Returns the kind of its topic. */
  addPipeline(name, spec): string {
    const declared = declareOrThrow(
      spec,
      ({ name }) => this.#kinds.get(name) ?? "stream",
      ({ name }) => this.formats.get(name),
    );
    this.#kinds.set(name, kindGivenBy(declared.definition));
    const partitioned = (
      kafkaName,
      partitions = this.topics.get(kafkaName)?.length ?? 1 + this.#random(3),
    ) => (this.#create(kafkaName, partitions), { kafkaName, partitions });
    const { graph, sources, definition, config } = declared;
    const stages = graph.stages.map(({ kind, inputs }, stage) => {
      const source = sources[stage]?.name;
      if (source === undefined) {
        const topic = partitioned(`${name}-${kind}${stage}`);
        this.#create(`${topic.kafkaName}-log`, topic.partitions);
        return { kind, inputs, topic };
      }
      const topic = { kafkaName: source, partitions: this.topics.get(source).length };
      return { kind, inputs, topic, producer: this.#pipelines.find(({ run }) => run === source) };
    });
    const output = { ...partitioned(name), limits: limitsOf(config) };
    this.#pipelines.push({ run: name, timing: definition.timing, stages, graph, output });
    return this.#kinds.get(name);
  }

  /** Runs until every record is through and no state waits for time. */
  async run(): Promise<void> {
    this.settle();
    await this.close();
  }

  /** The same, but more records may follow. */
  settle(): void {
    for (let turn = 0; turn === 0 || !this.#isDone(); turn++) {
      if (turn > 1_000_000) throw new Error("The pipelines never finish.");
      this.#turn(turn < 2000);
    }
  }

  /** Goes some way, or none. */
  proceed(): void {
    for (let turns = this.#random(4) * this.#random(40); turns > 0; turns--) this.#turn(false);
  }

  /** All workers lose what they have not committed, and the tasks move. */
  crash(): void {
    this.#restart();
  }

  #turn(mayCrash: boolean): void {
    if (this.#workers.length === 0) this.#restart();
    const [worker, roll] = [pick(this.#random, this.#workers), this.#random(100)];
    if (this.#workers.some(isHalted)) this.#lift();
    else if (roll < 1 && mayCrash) this.#restart();
    else if (roll < 15) this.#commit(worker);
    else if (roll < 20) worker.tasks.forEach(({ state }) => state?.flush());
    else if (roll < 35) this.#snapshot(worker);
    else if (roll < 50) this.#send(pick(this.#random, this.#unsent));
    else if (worker.tasks.length > 0) this.#read(this.#taskOf(worker));
  }

  #lift(): void {
    this.halts++;
    for (const worker of this.#workers.filter(isHalted)) this.#commit(worker);
    this.#restart("DeadLetter");
  }

  async close(): Promise<void> {
    await Promise.all(this.#disks.values().map((disk) => disk.close()));
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
    // LMDB frees a closed store's memory only in a turn of the event loop, which a loop over seeds would never give it.
    await setImmediate();
  }

  /** What has been committed, as JSON. */
  save(): { topics: Record<string, unknown[][]>; checkpoints: Record<string, string> } {
    const stored = ({ key, value, headers, timestamp }) => [
      timestamp,
      ...[key, value, headers].map((it) => it && it.toString("base64")),
    ];
    const topics = Array.from(this.topics, ([name, logs]) => [name, logs.map((log) => log.map(stored))]);
    return { topics: Object.fromEntries(topics), checkpoints: { ...this.#savedCheckpoints } };
  }

  /** Takes what `save` gave. Add the topics and the pipelines again afterwards. */
  load({ topics, checkpoints }): void {
    const recordOf = ([timestamp, ...parts]) => {
      const [key, value, headers] = parts.map((it) => (it === null ? null : Buffer.from(it, "base64")));
      return { key, value, headers, timestamp };
    };
    for (const name of Object.keys(topics))
      this.topics.set(
        name,
        topics[name].map((log) => log.map(recordOf)),
      );
    for (const key of Object.keys(checkpoints)) this.#checkpoints.apply(key, checkpoints[key]);
  }

  /** A topic's records as text. Those of one key are in order. */
  recordsOf(name): { key: string | null; value: string | null; time: number }[] {
    return this.topics
      .get(name)
      .flat()
      .map(({ key, value, timestamp }) => ({
        key: key && String(key),
        value: value && String(value),
        time: timestamp,
      }));
  }

  /** By stage, the committed checkpoints of a pipeline's tasks. */
  checkpointsOf(name) {
    const { stages } = this.#pipelines.find(({ run }) => run === name);
    return stages.map((_, stage) => [...this.#checkpoints.of(name, stage).values()]);
  }

  /** The keys that the changelogs have not deleted. */
  get leftovers(): string[] {
    const logs = [...this.topics].flatMap(([name, partitions]) => (name.endsWith("-log") ? partitions : []));
    return logs.flatMap((log) =>
      [...new Map(log.map(({ key, value }) => [key.toString("hex"), value]))].flatMap(([key, value]) =>
        value ? key : [],
      ),
    );
  }

  #create(name, partitions): void {
    if (this.topics.has(name)) return;
    this.topics.set(
      name,
      Array.from({ length: partitions }, () => []),
    );
  }

  #send(unsent): void {
    unsent?.log.push(...unsent.records.splice(0, 1 + this.#random(6)));
    if (unsent?.records.length === 0) this.#unsent.splice(this.#unsent.indexOf(unsent), 1);
  }

  #restart(onError?: string): void {
    this.#workers = Array.from({ length: WORKERS }, (_, id) => ({
      id,
      tasks: [],
      writes: [],
      letters: [],
      trackers: new Map(),
    }));
    for (const pipeline of this.#pipelines) {
      const inputs = pipeline.stages.map(({ topic }) => topic);
      const rows = pipeline.graph.stages.map((stage) => rowFor(stage, () => SCHEMAS));
      const compiled = this.#workers.map((worker) => this.#compile(pipeline, rows, worker, onError));
      for (const [stage, { kafkaName, partitions }] of inputs.entries()) {
        for (let partition = 0; partition < partitions; partition++) {
          const worker = this.#workers[this.#random(WORKERS)];
          const saved = this.#checkpoints.of(pipeline.run, stage).get(partition) ?? {
            position: 0,
            horizon: 0,
            counters: noCounts(),
          };
          const disk = isStep(pipeline.stages[stage])
            ? this.#restore(worker, `${kafkaName}-log`, partition, saved.state?.changes ?? 0)
            : undefined;
          const core = disk
            ? compiled[worker.id].stepTask(stage, partition, saved, new Store(disk))
            : compiled[worker.id].sourceTask(stage, partition, saved);
          const state = disk && new TaskState(core, disk, { kafkaName: `${kafkaName}-log` });
          worker.tasks.push({
            pipeline,
            stage,
            partition,
            core,
            state,
            row: rows[stage],
            log: this.topics.get(kafkaName)[partition],
          });
        }
      }
    }
  }

  #compile({ run, graph, stages, output }, rows, worker, onError = graph.onError) {
    const topics = stages.map(({ topic, producer }) => ({ ...topic, derived: producer !== undefined }));
    const pipeline = new Pipeline(
      { resource: run, graph: { ...graph, onError }, topics, output },
      (stage) => rows[stage],
      {
        write: (partition, record) => worker.writes.push([run, partition, frozen(record)]),
        shuffle: (stage, partition, record) =>
          worker.writes.push([topics[stage].kafkaName, partition, frozen(record)]),
        reject: ({ reason, message }) => worker.letters.push(`${reason}: ${message}`),
      },
    );
    return Object.assign(pipeline, { combines: true });
  }

  #restore(worker, topic, partition, changes) {
    const path = join(this.#folder ?? "", `${worker.id}-${topic}-${partition}`);
    const disk = this.#disks.get(path) ?? (this.#folder ? new LocalStore(path) : new MemoryDisk());
    this.#disks.set(path, disk);
    const log = this.topics.get(topic)[partition];
    const rest = log
      .slice(disk.mark.offset)
      .map(({ key, value }) => ({ key: Span.of(key), value: Span.of(value) }));
    if (disk.mark.changes !== changes)
      disk.write((write) => rest.forEach((record) => replay(record, write)), {
        changes,
        offset: log.length,
        savedAt: NOW,
      });
    return disk;
  }

  /** Most often one that has something to do. */
  #taskOf({ tasks }) {
    const busy = tasks.filter(({ core, log }) => core.position < log.length || core.isWaiting);
    return pick(this.#random, busy.length > 0 && this.#random(4) > 0 ? busy : tasks);
  }

  #read(task): void {
    const { core, state, row, log } = task;
    task.isSaved = false;
    const end = Math.min(log.length, core.position + 1 + this.#random(8));
    let offset = core.position;
    const fetched = [];
    const next = (record) => {
      if (offset >= end) return false;
      for (const part of ["key", "value", "headers"]) {
        record[part].wrap(log[offset][part] && Buffer.from(log[offset][part]));
        fetched.push(record[part].bytes);
      }
      Object.assign(record, { timestamp: log[offset].timestamp, offset: offset++ });
      return true;
    };
    const records = { next, unread: () => void offset-- };
    const work = () =>
      runSlice(
        records,
        row,
        [core],
        () => NOW,
        () => false,
      );
    // A worker may commit, or crash, in the middle of a record.
    while (this.#inSlice(work) && !core.isMidRecord);
    // A worker reads the next fetch into the same buffer.
    for (const bytes of fetched) bytes.fill(0xff);
    while (state && this.#random(4) > 0 && this.#inSlice(() => core.advance(NOW)));
  }

  /** Some slices are over as soon as they look at the clock. */
  #inSlice(work) {
    return this.#random(3) > 0 ? work() : slice.run(0, () => ((slice.isOver = true), work()));
  }

  #commit(worker): void {
    const outbox = {
      topic: (name) => ({
        write: (partition, record) => worker.writes.push([name, partition, frozen(record)]),
      }),
    };
    const touched = worker.tasks.filter(({ isSaved }) => !isSaved);
    for (const { core, log } of touched) {
      core.sourceEnd = log.length;
      while (!this.#inSlice(() => core.seal(NOW)));
    }
    for (const { state } of touched) state?.log(outbox, NOW);
    const ends = worker.writes
      .splice(0)
      .map(([topic, partition, record]) => [
        { topic, partition },
        this.topics.get(topic)[partition].push(record),
      ]);
    this.deadLetters.push(...worker.letters.splice(0));
    for (const task of touched) {
      task.isSaved = true;
      const { run } = task.pipeline;
      const { key, value } = checkpointRecord(
        { id: run, run },
        task,
        { revision: "", sourceId: "", ...task.core.save() },
        NOW,
      );
      this.#checkpoints.apply(String(key.view()), String(value.view()));
      this.#savedCheckpoints[String(key.view())] = String(value.view());
      task.state?.committed(task.core.changes, new Map(ends), NOW);
    }
  }

  /** Once all is sent, every partition looks long silent, so only its unread records can hold time back. */
  #snapshot(worker): void {
    const snapshot = {
      now: NOW,
      checkpoint: (run, stage, partition) => this.#checkpoints.of(run, stage).get(partition),
      end: (topic, partition) => ({
        offset: this.topics.get(topic)[partition].length,
        silentMs: this.#unsent.length > 0 || this.expectsMore ? 0 : LONG_SILENCE_MS,
      }),
    };
    for (const task of worker.tasks.filter(({ state }) => state?.task.isWaiting)) {
      if (!worker.trackers.has(task))
        worker.trackers.set(task, new Tracker(snapshot, task.pipeline, task.stage));
      const barrier = worker.trackers.get(task).poll();
      if (barrier) task.core.expect(barrier);
    }
  }

  #isDone(): boolean {
    const hasWork = (task) => task.core.advance?.(NOW) && !(task.isSaved = false);
    const isThrough = ({ tasks, writes, letters }) =>
      tasks.every(({ core, log }) => core.position === log.length && !core.isWaiting) &&
      !tasks.some(hasWork) &&
      writes.length + letters.length === 0;
    if (this.#unsent.length > 0 || !this.#workers.every(isThrough)) return false;
    for (const worker of this.#workers) this.#commit(worker);
    return this.#workers.every(isThrough) && !this.#workers.some(isHalted);
  }
}
