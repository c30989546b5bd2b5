import { noLeader, type Broker, type Cluster, type TopicPartition } from "../../kafka/cluster.ts";
import type { Fetched } from "../../kafka/consumer/fetch.ts";
import { fetchPartitions } from "../../kafka/consumer/partition-reader.ts";
import { KafkaError } from "../../kafka/errors.ts";
import { unitName } from "../group/assignor.ts";
import { inputOf, type WorkerTask } from "../task.ts";

/** A record ends the wait at once. A partition whose leader has moved may sit out one whole wait. */
const MAX_WAIT_MS = 1500;
/** So would a task that is held back only for a moment, on a broker whose other partitions are quiet. */
const BRIEF_WAIT_MS = 10;
/** And so would a task that starts with a backlog, if the other connection waited as long. */
const BACKLOG_WAIT_MS = 50;

/** One source partition, and the tasks that read it. */
export interface InputPartition extends TopicPartition {
  topicId: string;
  tasks: WorkerTask[];
}

export interface Reply {
  input: InputPartition;
  offset: number;
  result: Fetched | KafkaError;
}

type LaneKind = "fetch" | "backlog";

interface PendingFetch {
  broker: Broker | undefined;
  kind: LaneKind;
  offsets: Map<InputPartition, number>;
}

/**
 * Keeps fetches in flight for a session's tasks. Each broker gets two: one for the tasks that are furthest ahead on
 * each partition, and one for some of those behind, picked at random, or too late for the first. So a new or mended
 * pipeline neither delays its neighbours nor waits for them.
 * Records serve every task whose offset they cover, so a task that catches up joins the others' fetch.
 *
 * A reply that has not been taken blocks the next fetch on its connection, which bounds the memory.
 */
export class Fetcher {
  readonly #cluster: Cluster;
  readonly #lane: string;
  readonly #onReply: () => void;
  readonly #inputs = new Map<string, InputPartition>();
  readonly #busy = new Map<string, PendingFetch>();
  #arrived: { name: string; replies: Reply[] }[] = [];
  #taken: Reply[] = [];

  /** `lane` tells its connections from those of other sessions. */
  constructor(cluster: Cluster, lane: string, onReply: () => void) {
    this.#cluster = cluster;
    this.#lane = lane;
    this.#onReply = onReply;
  }

  add(task: WorkerTask): InputPartition {
    const { kafkaName: topic, id: topicId } = inputOf(task.assigned, task.stage);
    const unit = unitName(topicId, task.partition);
    const input = this.#inputs.get(unit) ?? { topic, topicId, partition: task.partition, tasks: [] };
    this.#inputs.set(unit, input);
    input.tasks.push(task);
    return input;
  }

  remove(task: WorkerTask): void {
    const unit = unitName(inputOf(task.assigned, task.stage).id, task.partition);
    const input = this.#inputs.get(unit);
    if (input === undefined) return;
    input.tasks = input.tasks.filter((it) => it !== task);
    if (input.tasks.length === 0) this.#inputs.delete(unit);
  }

  /** The replies so far, valid until the next call. Move the tasks' fetch offsets past them before the next `launch`. */
  take(): Reply[] {
    for (const { result } of this.#taken)
      if (!(result instanceof KafkaError)) this.#cluster.connections.buffers.takeBack(result.batches);
    const arrived = this.#arrived;
    this.#arrived = [];
    for (const { name } of arrived) this.#busy.delete(name);
    return (this.#taken = arrived.flatMap(({ replies }) => replies));
  }

  /** Starts a fetch on each connection that is free and has something to ask for. */
  launch(now: number, held: ReadonlySet<WorkerTask>): void {
    const mayFetch = (task: WorkerTask): boolean => task.retryAt <= now && !task.isHalted && !held.has(task);
    const fetches = new Map<string, PendingFetch>();
    for (const input of this.#inputs.values()) {
      const broker = this.#cluster.leaderOf(input);
      const nameOf = (kind: LaneKind): string => `${kind} ${broker?.nodeId ?? "offline"}`;
      const offsets = [...new Set(input.tasks.filter(mayFetch).map((task) => task.fetchOffset))];
      const [head, ...behind] = offsets.sort((a, b) => b - a);
      if (head === undefined) continue;
      const polling = this.#busy.get(nameOf("fetch"));
      if (polling !== undefined && (polling.offsets.get(input) ?? Infinity) > head) behind.push(head);
      const wanted = { fetch: head, backlog: behind[Math.floor(Math.random() * behind.length)] };
      for (const kind of ["fetch", "backlog"] as const) {
        const [name, offset] = [nameOf(kind), wanted[kind]];
        if (offset === undefined || this.#busy.has(name)) continue;
        const pending = fetches.get(name) ?? { broker, kind, offsets: new Map<InputPartition, number>() };
        pending.offsets.set(input, offset);
        fetches.set(name, pending);
      }
    }
    for (const [name, pending] of fetches) {
      const waitMs = held.size > 0 ? BRIEF_WAIT_MS : pending.kind === "fetch" ? MAX_WAIT_MS : BACKLOG_WAIT_MS;
      this.#busy.set(name, pending);
      void this.#fetch(name, pending, waitMs);
    }
  }

  /** Never rejects: a failure becomes each partition's result. */
  async #fetch(name: string, { broker, kind, offsets }: PendingFetch, waitMs: number): Promise<void> {
    // A broker fills its reply from the front, so the front must not always be the same partitions.
    const requests = [...offsets];
    requests.push(...requests.splice(0, Math.floor(Math.random() * requests.length)));
    const targets = requests.map(([{ topic, topicId, partition }, offset]) => ({
      topic,
      topicId,
      partition,
      offset,
    }));
    const results = await fetchPartitions(
      this.#cluster,
      broker,
      `${kind}/${this.#lane}`,
      targets,
      waitMs,
    ).catch((error: unknown) => targets.map(() => new KafkaError("NETWORK", String(error))));
    const replies = requests.map(([input, offset], index) => ({
      input,
      offset,
      result: results[index] ?? noLeader(input),
    }));
    this.#arrived.push({ name, replies });
    this.#onReply();
  }
}
