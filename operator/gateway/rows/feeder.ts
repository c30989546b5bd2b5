import { setImmediate } from "node:timers/promises";
import { SchemaPending } from "../../formats/part-decoder.ts";
import { noLeader, type Broker, type Cluster } from "../../kafka/cluster.ts";
import type { Fetched } from "../../kafka/consumer/fetch.ts";
import { fetchPartitions, recordsIn } from "../../kafka/consumer/partition-reader.ts";
import { hasCode, KafkaError } from "../../kafka/errors.ts";
import { Notifier } from "../../runtime/notifier.ts";
import { slice } from "../../runtime/slice.ts";
import type { Clock } from "../../runtime/time.ts";
import type { Copy } from "./copy.ts";

/** A partition that is added to a lane waits for the fetch under way. */
const WAIT_MS = { following: 500, loading: 50 };
const RETRY_MS = 500;
/** Requests are answered between two slices. */
const SLICE_MS = 5;
/** What a Namespace has not taken of a reply by then is fetched again, after the others have had their turn. */
const TURN_MS = 250;

type Lane = keyof typeof WAIT_MS;

/** One partition of one copy. */
interface Feed {
  copy: Copy;
  partition: number;
  lane: Lane;
  /** Infinity while it is being fetched. */
  dueAt: number;
  trouble?: unknown;
}

export interface FeederDeps {
  cluster: Cluster;
  clock: Clock;
  copies: () => Iterable<Copy>;
  /** Told of each copy that has had a reply. */
  onFed: (copy: Copy) => void;
}

/** Keeps the copies up with their topics. Those that have a backlog fetch apart from those that follow. */
export class Feeder {
  readonly #deps: FeederDeps;
  readonly #feeds = new WeakMap<Copy, Feed[]>();
  readonly #fetches = new Map<string, Promise<void>>();
  readonly #changed = new Notifier();

  constructor(deps: FeederDeps) {
    this.#deps = deps;
  }

  /** Call when there is another copy to feed. */
  readonly wake = this.#changed.notify;

  /** Never rejects. A frozen copy is left alone from that moment, so it may be closed at once. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) await this.#changed.wait(signal, this.#launch() ? RETRY_MS : undefined);
  }

  /** Returns whether there is any copy. */
  #launch(): boolean {
    const [{ cluster, copies }, now] = [this.#deps, performance.now()];
    const feeds = [...copies()].flatMap((copy) => (copy.isFrozen ? [] : this.#feedsOf(copy)));
    const leaderOf = ({ copy, partition }: Feed): Broker | undefined =>
      cluster.leaderOf({ topic: copy.topic.kafkaName, partition });
    const due = feeds.filter(({ dueAt }) => dueAt <= now);
    for (const [name, group] of Map.groupBy(due, (feed) => `${feed.lane} ${leaderOf(feed)?.nodeId ?? ""}`)) {
      if (this.#fetches.has(name)) continue;
      // A broker fills its reply from the front, so the front must not always be the same partitions.
      group.push(...group.splice(0, Math.floor(Math.random() * group.length)));
      const [{ lane }] = group as [Feed];
      const fetching = this.#fetch(leaderOf(group[0] as Feed), lane, group).finally(() => {
        this.#fetches.delete(name);
        this.wake();
      });
      this.#fetches.set(name, fetching);
    }
    return feeds.length > 0;
  }

  #feedsOf(copy: Copy): Feed[] {
    const feeds = this.#feeds.get(copy) ?? [];
    while (feeds.length < copy.topic.partitions)
      feeds.push({ copy, partition: feeds.length, lane: "loading", dueAt: 0 });
    this.#feeds.set(copy, feeds);
    return feeds;
  }

  async #fetch(leader: Broker | undefined, lane: Lane, feeds: Feed[]): Promise<void> {
    const { cluster, clock } = this.#deps;
    const targets = feeds.map((feed) => {
      const [{ copy, partition }, { kafkaName: topic, id: topicId }] = [feed, feed.copy.topic];
      feed.dueAt = Infinity;
      return { topic, topicId, partition, offset: copy.offsetOf(partition) };
    });
    const askedAt = clock();
    const results = await fetchPartitions(cluster, leader, `fetch/${lane}`, targets, WAIT_MS[lane]).catch(
      () => [],
    );
    const replies = targets.map((target, at) => ({
      feed: feeds[at] as Feed,
      result: results[at] ?? noLeader(target),
    }));
    for (const own of Map.groupBy(replies, ({ feed }) => feed.copy.topic.namespace).values()) {
      const until = performance.now() + TURN_MS;
      for (const { feed, result } of own) await this.#feed(feed, result, askedAt, until);
    }
    for (const { result } of replies)
      if (!(result instanceof KafkaError)) cluster.connections.buffers.takeBack(result.batches);
    for (const copy of new Set(feeds.map((feed) => feed.copy))) this.#review(copy);
    const failed = replies.flatMap(({ feed, result }) =>
      result instanceof KafkaError ? feed.copy.topic.kafkaName : [],
    );
    // A leader may have moved. If this fails, so will the next fetch, which asks again.
    if (failed.length > 0) void cluster.describe(failed).catch(() => undefined);
  }

  async #feed(feed: Feed, result: Fetched | KafkaError, askedAt: number, until: number): Promise<void> {
    const { copy, partition } = feed;
    try {
      if (result instanceof KafkaError) throw result;
      const records = recordsIn(result, copy.offsetOf(partition));
      while (!copy.isFrozen && copy.offsetOf(partition) < records.nextOffset && performance.now() < until) {
        slice.run(SLICE_MS, () => copy.apply(partition, records));
        await setImmediate();
      }
      if (!copy.isFrozen)
        feed.lane = copy.observe(partition, result.start ?? 0, result.committedEnd, askedAt)
          ? "following"
          : "loading";
      [feed.dueAt, feed.trouble] = [0, undefined];
    } catch (error) {
      feed.dueAt = performance.now() + RETRY_MS;
      if (error instanceof SchemaPending) this.#awaitSchema(feed, error);
      else feed.trouble = error;
      if (hasCode(error, "OFFSET_OUT_OF_RANGE")) copy.isOutdated = copy.isFrozen = true;
    }
  }

  #review(copy: Copy): void {
    if (copy.isFrozen) return;
    copy.trouble = this.#feedsOf(copy).find(({ trouble }) => trouble !== undefined)?.trouble;
    try {
      copy.review();
    } catch (error) {
      copy.trouble = error;
    }
    this.#deps.onFed(copy);
  }

  #awaitSchema(feed: Feed, { arrival }: SchemaPending): void {
    feed.dueAt = Infinity;
    const resume = (waitMs: number): void => {
      feed.dueAt = performance.now() + waitMs;
      this.wake();
    };
    arrival.then(
      () => resume(0),
      (error: unknown) => {
        feed.trouble = error;
        resume(RETRY_MS);
      },
    );
  }
}
