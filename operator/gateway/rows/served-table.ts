import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { KafkaError } from "../../kafka/errors.ts";
import { RegistryError } from "../../registry/client.ts";
import { digest } from "../../runtime/json.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import { Refusal, unavailable } from "../http/refusal.ts";
import { Copy, type CopyDeps, type ServedTopic } from "./copy.ts";
import { Truncation } from "./row-reader.ts";

const RETRY_MS = { open: 1000, quota: 300_000 };
/** A topic that keeps dropping records is loaded again no more often than this. */
const RELOAD_MS = 60_000;
/** A copy that has not caught up for this long answers no more. */
const MAX_AGE_MS = 300_000;

export interface ServedTableDeps extends CopyDeps {
  log: Log;
  /** Throws if there is no such folder to be had. */
  folder: () => string;
  onOpened: () => void;
}

/** What a copy's rows depend on. */
export function identityOf({ id, served: { run, epoch, formats, meter } }: ServedTopic): string {
  return digest([id, run, epoch, formats, meter]);
}

/**
 * The copies of one served topic: the one that answers, and one that loads. After a hand-over the first stands still until
 * the second has caught up, so that no answer has rows of two runs.
 */
export class ServedTable {
  topic: ServedTopic;
  current: Copy | undefined;
  next: Copy | undefined;
  readonly #deps: ServedTableDeps;
  #isOpening = false;
  #openAt = 0;
  #failure: unknown;
  #isOverQuota = false;
  #isClosed = false;
  #leftOver: string | undefined;

  /** `leftOver` names the folder of a copy that an earlier process has left. */
  constructor(deps: ServedTableDeps, topic: ServedTopic, leftOver?: string) {
    this.#leftOver = leftOver;
    this.#deps = deps;
    this.topic = topic;
  }

  get copies(): Copy[] {
    return [this.current, this.next].filter((it) => it !== undefined);
  }

  /** Whether it has no copy to answer from, and nothing but time is needed for one. */
  get isLoading(): boolean {
    return (
      !this.current && (this.#isOpening || this.next !== undefined) && !(this.#failure ?? this.next?.trouble)
    );
  }

  follow(topic: ServedTopic): void {
    const [{ state, epoch, run, maxBytes }, was] = [topic.served, this.topic];
    const hadStopped = was.served.state === "stopping" || was.served.state === "writing";
    // A copy that has missed the start of a hand-over may have taken a part of it.
    const isMixed = !hadStopped && (state === "writing" || run !== was.served.run);
    if (state === "filling" || topic.id !== was.id || epoch !== was.served.epoch || isMixed)
      this.#drop("current");
    const isChanged = identityOf(topic) !== identityOf(was);
    if (state !== undefined || isChanged) this.#drop("next");
    if (state !== undefined || isChanged || maxBytes !== was.served.maxBytes) this.#openAt = 0;
    this.topic = topic;
    for (const copy of this.copies) {
      const isOwn = identityOf(copy.topic) === identityOf(topic);
      if (isOwn) copy.topic = topic;
      copy.isFrozen = state !== undefined || !isOwn;
    }
    this.tend();
  }

  /** Lets a copy that has loaded answer, and begins one where that is due. */
  tend(): void {
    if (this.next?.isLoaded) {
      this.#drop("current");
      [this.current, this.next, this.#openAt] = [this.next, undefined, performance.now() + RELOAD_MS];
    } else if (this.next?.isFrozen) {
      this.#drop("next");
    }
    const { current, topic } = this;
    const isWanted = current === undefined || current.isFrozen || current.isOutdated;
    const isDue =
      performance.now() >= this.#openAt || (current?.isFrozen === true && this.#failure === undefined);
    if (isWanted && isDue && !this.next && !this.#isOpening && topic.served.state === undefined)
      void this.#open();
  }

  /** The copy that may answer. */
  require(): Copy {
    const { current, next, topic } = this;
    if (current !== undefined && current.ageMs < MAX_AGE_MS && !(current.trouble instanceof Truncation))
      return current;
    if (this.#isOverQuota) {
      const limit = `the quota of stateBytes for the Kubernetes namespace ${topic.owner.kubernetesNamespace}`;
      throw new Refusal(
        507,
        `A copy of ${topic.name} would pass ${limit}; serve less, or have the quota raised.`,
      );
    }
    if (topic.served.state === "filling")
      throw unavailable(`The query that fills ${topic.name} has not caught up yet`);
    const trouble = this.#failure ?? (next ?? current)?.trouble;
    const fact = `The gateway's copy of ${topic.name} is ${current ? "behind" : "loading"}`;
    throw unavailable(trouble === undefined ? fact : `${fact}, and ${describeTrouble(trouble)}`);
  }

  dropForQuota(): void {
    this.#deps.log.warn(
      { topic: this.topic.kafkaName },
      "Dropping a copy that passes the quota of stateBytes",
    );
    this.#drop("current");
    this.#drop("next");
    [this.#isOverQuota, this.#openAt] = [true, performance.now() + RETRY_MS.quota];
  }

  /** Another table of its Kubernetes namespace has gone. */
  noteRoom(): void {
    if (this.#isOverQuota) this.#openAt = 0;
  }

  /** With `keeps`, the files stay for the next start. */
  async close(keeps: boolean): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.copies.map((copy) => this.#dispose(copy, keeps)));
  }

  async #open(): Promise<void> {
    const [{ topic }, { folder, log, onOpened }] = [this, this.#deps];
    this.#isOpening = true;
    try {
      const copy = await this.#openIn(folder(), topic);
      const isWanted =
        !this.#isClosed && identityOf(topic) === identityOf(this.topic) && !this.topic.served.state;
      if (isWanted) [copy.topic, this.next] = [this.topic, copy];
      else await this.#dispose(copy, false);
      [this.#failure, this.#isOverQuota] = [undefined, false];
      onOpened();
    } catch (error) {
      if (this.#failure === undefined)
        log.warn({ topic: topic.kafkaName, error: describeError(error) }, "Cannot open a copy");
      [this.#failure, this.#openAt] = [error, performance.now() + RETRY_MS.open];
    } finally {
      this.#isOpening = false;
    }
  }

  /** It goes on from what an earlier process has left, if that will do. */
  async #openIn(folder: string, topic: ServedTopic): Promise<Copy> {
    const left = this.#leftOver;
    if (left?.startsWith(identityOf(topic))) {
      const copy = await Copy.open(this.#deps, topic, join(folder, left)).catch((error: unknown) => {
        if (error instanceof KafkaError) throw error;
      });
      this.#leftOver = undefined;
      if (copy?.isOutdated === false) return copy;
      await copy?.store.close();
    }
    this.#leftOver = undefined;
    if (left !== undefined) await rm(join(folder, left), { recursive: true, force: true });
    return Copy.open(this.#deps, topic, join(folder, `${identityOf(topic)}.${randomUUID()}`));
  }

  #drop(which: "current" | "next"): void {
    const copy = this[which];
    this[which] = undefined;
    if (copy !== undefined) void this.#dispose(copy, false);
  }

  /** Never rejects. */
  async #dispose(copy: Copy, keeps: boolean): Promise<void> {
    copy.isFrozen = true;
    try {
      await copy.store.close();
      if (!keeps) await rm(copy.store.folder, { recursive: true, force: true });
    } catch (error) {
      this.#deps.log.warn({ folder: copy.store.folder, error: describeError(error) }, "Cannot remove a copy");
    }
  }
}

/** The client gets the kind of fault, and no address or path. */
function describeTrouble(trouble: unknown): string {
  if (trouble instanceof Truncation) return trouble.message;
  if (trouble instanceof KafkaError) return `Kafka fails its requests (${trouble.code})`;
  return trouble instanceof RegistryError ? "the schema registry fails" : "it cannot go on; its log says why";
}
