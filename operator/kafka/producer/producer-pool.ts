import { randomUUID } from "node:crypto";
import { Backoff } from "../../runtime/backoff.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import { Notifier } from "../../runtime/notifier.ts";
import { sleep } from "../../runtime/time.ts";
import type { Cluster } from "../cluster.ts";
import { hasCode, KafkaError, KafkaErrors } from "../errors.ts";
import type { Lane } from "../network/connections.ts";
import { listOffsets } from "../offsets.ts";
import { lanesOf, TransactionalProducer, type Verdict } from "./transactional-producer.ts";

const SWEEP_INTERVAL_MS = 500;
const UNDER_QUOTA_FOR_MS = 300_000;
/** For an id whose marker the broker refuses, and which may therefore never be free. */
const MAX_STUCK_INTERVAL_MS = 60_000;
/** Winding up waits for brokers that are slow or gone, which must not hold up the next id. */
const WIND_UP_LANE = "produce/wind-up";

interface Retired {
  producer: TransactionalProducer;
  /** The markers that are still to be written again. Unknown until the coordinator has answered. */
  owed?: Verdict[];
  /** Kept while it waits for a leader. Kafka changes the producer id when the epochs run out. */
  nextEpoch?: TransactionalProducer;
  attempt?: Promise<void>;
  dueAt: number;
  whileStuck: Backoff;
}

/**
 * Hands out a producer, and after a failure one with another transactional id while the old one is wound up.
 *
 * Kafka 4.3 skips the marker of a partition that has no leader, and still counts the transaction as ended
 * (KAFKA-20734). The records stay open there: they hold up readers for ever, and the producer's next marker
 * decides them, so aborted records would be committed. So an id writes nothing after a failure until its last
 * verdicts have been written again, by empty transactions.
 */
export class ProducerPool {
  readonly #cluster: Cluster;
  readonly #idPrefix: string;
  readonly #log: Log;
  readonly #lane: Lane;
  readonly #retired = new Set<Retired>();
  readonly #spareIds: string[] = [];
  readonly #due = new Notifier();
  #current: TransactionalProducer | undefined;

  constructor(cluster: Cluster, idPrefix: string, log: Log, lane: Lane = "produce") {
    this.#cluster = cluster;
    this.#idPrefix = idPrefix;
    this.#log = log;
    this.#lane = lane;
  }

  /** Whether a quota has lately held back any of this process's writes. */
  get isUnderQuota(): boolean {
    return performance.now() - this.#cluster.connections.produceThrottledAt < UNDER_QUOTA_FOR_MS;
  }

  async current(): Promise<TransactionalProducer> {
    // A transaction that began now would spend its time waiting.
    const { connections } = this.#cluster;
    const throttledMs = Math.max(
      ...Object.values(lanesOf(this.#lane)).map((it) => connections.throttledMs(it)),
    );
    if (throttledMs > 0) await sleep(throttledMs);
    if (this.mustRetire) this.retire();
    return (this.#current ??= await TransactionalProducer.start(
      this.#cluster,
      this.#spareIds.pop() ?? this.#idPrefix + randomUUID(),
      this.#lane,
    ));
  }

  /** Whether the current id should be retired as soon as it has no transaction open. */
  get mustRetire(): boolean {
    return this.#current?.mayLackMarkers ?? false;
  }

  /** Call after any failure, once nothing is in flight. */
  retire(): void {
    const whileStuck = new Backoff(SWEEP_INTERVAL_MS, MAX_STUCK_INTERVAL_MS);
    if (this.#current !== undefined) this.#retired.add({ producer: this.#current, dueAt: 0, whileStuck });
    this.#current = undefined;
    this.#due.notify();
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#due.wait(signal, this.#retired.size > 0 ? SWEEP_INTERVAL_MS : Infinity);
      for (const retired of this.#retired)
        if (retired.dueAt <= performance.now()) void this.#attempt(retired);
    }
  }

  /** Winds up the retired ids as far as Kafka now allows. */
  async sweep(): Promise<void> {
    await Promise.all(this.#retired.values().map((retired) => this.#attempt(retired)));
  }

  /** Never rejects. */
  #attempt(retired: Retired): Promise<void> {
    return (retired.attempt ??= this.#windUp(retired)
      .catch((error: unknown) => {
        retired.nextEpoch = undefined;
        if (hasCode(error, "CONCURRENT_TRANSACTIONS"))
          retired.dueAt = performance.now() + retired.whileStuck.nextMs();
        this.#log.debug({ error: describeError(error) }, "Cannot wind up a transaction yet");
      })
      .finally(() => (retired.attempt = undefined)));
  }

  async #windUp(retired: Retired): Promise<void> {
    const { id } = retired.producer;
    const owed = (retired.owed ??= await retired.producer.lastVerdicts());
    // A new epoch aborts what is open now, rather than holding up readers until it times out.
    const producer = (retired.nextEpoch ??= await TransactionalProducer.start(
      this.#cluster,
      id,
      WIND_UP_LANE,
    ));
    for (const verdict of owed) await this.#repeat(producer, verdict);
    if (owed.some(({ partitions }) => partitions.length > 0)) return;
    // This fails while the broker has not finished those markers, and so would the next to take the id.
    await TransactionalProducer.start(this.#cluster, id, WIND_UP_LANE);
    this.#retired.delete(retired);
    this.#spareIds.push(id);
  }

  /** Marks the partitions that have a leader, and leaves the rest in the verdict. */
  async #repeat(producer: TransactionalProducer, verdict: Verdict): Promise<void> {
    const writeOff = (errors: unknown[]): void => {
      const hopeless = errors.filter((it) =>
        hasCode(it, "UNKNOWN_TOPIC_OR_PARTITION", "TOPIC_AUTHORIZATION_FAILED"),
      );
      const topics = new Set(hopeless.map((it) => (it instanceof KafkaError ? it.topic : undefined)));
      verdict.partitions = verdict.partitions.filter(({ topic }) => !topics.has(topic));
    };
    if (verdict.partitions.length === 0) return;
    writeOff(await this.#cluster.describe(verdict.partitions.map(({ topic }) => topic)));
    const online = verdict.partitions.filter((it) => this.#cluster.leaderOf(it) !== undefined);
    try {
      const outcomes = await this.#outcomesIn({ ...verdict, partitions: online });
      for (const outcome of ["commit", "abort"] as const) {
        const due = new Set(online.filter((_, index) => outcomes[index] === outcome));
        if (due.size > 0) await producer.mark({ ...verdict, outcome, partitions: [...due] });
        verdict.partitions = verdict.partitions.filter((it) => !due.has(it));
      }
    } catch (error) {
      if (error instanceof KafkaErrors) writeOff(error.errors);
      throw error;
    }
  }

  /**
   * The marker that each partition needs, where that can be told yet. What is open where an abort followed a commit
   * may be the batch in doubt, or the committed records, if their marker was skipped. The log tells which: its
   * committed end stands at the first record that is open.
   */
  async #outcomesIn({ outcome, partitions }: Verdict): Promise<(Verdict["outcome"] | undefined)[]> {
    const contested = partitions.filter((it) => it.committedAt !== undefined);
    const ends = await listOffsets(this.#cluster, contested, "committedEnd");
    return partitions.map(({ committedAt }) => {
      if (committedAt === undefined) return outcome;
      const end = ends.shift();
      // Somebody else's older transaction hides the answer until it ends.
      if (typeof end !== "number" || end < committedAt) return undefined;
      return end === committedAt ? "commit" : outcome;
    });
  }
}
