import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "kafkajs";
import { kafkaClient } from "../../stack/kafka.ts";
import type { Random } from "../../support/random.ts";

const ORDERS_PER_TRANSACTION = 24;
const PAUSE_MS = 100;
/** Event times lie this far in the past, so that a last record at the present time closes everything. */
const BEHIND_MS = 3_600_000;

/** Each key comes again and again, in any partition, so both topics can be read as tables too. */
const keyOf = ({ who, id }: { who?: string; id?: number }): string => who ?? `p${(id ?? 0) % 300}`;

export interface Sent {
  at: number;
  orders: { id: number; who: string; total: number }[];
}

/**
 * Writes orders and payments in transactions, and aborts one in eight. An even order is paid at once, and one in
 * four is paid again later. What the topics hold in the end is the truth, whatever this producer was told.
 */
export class Load {
  /** The event time of the last committed transaction. */
  at = Date.now() - BEHIND_MS;
  aborted = 0;
  readonly #bootstrap: string;
  readonly #topics: string[];
  readonly #random: Random;
  readonly #id = `load-${randomUUID()}`;
  #waiting: ((sent: Sent) => void)[] = [];
  #client: { producer: kafkajs.Producer; partitions: number[] } | undefined;
  #nextId = 0;

  constructor(bootstrap: string, orders: string, payments: string, random: Random) {
    this.#bootstrap = bootstrap;
    this.#topics = [orders, payments];
    this.#random = random;
  }

  /** The first transaction to begin from now on that commits. */
  nextCommitted(): Promise<Sent> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  /** Makes the producer look for new partitions. */
  reconnect(): void {
    void this.#client?.producer.disconnect().catch(() => undefined);
    this.#client = undefined;
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const waiting = this.#waiting.splice(0);
      const sent = this.#orders();
      const commits = this.#random(8) > 0;
      if (
        (await this.#transact(
          [sent.orders.map((it) => ({ ...it, at: sent.at })), this.#payments(sent)],
          commits,
        )) &&
        commits
      ) {
        this.at = sent.at;
        for (const resolve of waiting) resolve(sent);
      } else this.#waiting.push(...waiting);
      await sleep(PAUSE_MS);
    }
  }

  /** Ends every partition with a record that moves time past all the others. */
  async close(): Promise<void> {
    const ends = Array.from({ length: ORDERS_PER_TRANSACTION }, () => ({ at: Date.now() }));
    do this.reconnect();
    while (!(await this.#transact([ends, ends], true)));
    this.reconnect();
  }

  #orders(): Sent {
    const orders = Array.from({ length: ORDERS_PER_TRANSACTION }, () => ({
      id: this.#nextId++,
      who: `c${this.#random(40)}`,
      total: this.#random(10_000) / 100,
    }));
    return { at: Date.now() - BEHIND_MS, orders };
  }

  #payments({ at, orders }: Sent): object[] {
    const payment = (id: number, order: number) => ({ id, order_id: order, amount: this.#random(100), at });
    const prompt = orders.filter(({ id }) => id % 2 === 0).map(({ id }) => payment(id, id));
    const later = orders
      .filter(({ id }) => id % 4 === 1)
      .map(({ id }) => payment(id, id - this.#random(1000)));
    return [...prompt, ...later, prompt[0]];
  }

  /** Returns whether Kafka agreed to all of it. */
  async #transact(values: object[][], commits: boolean): Promise<boolean> {
    try {
      const { producer, partitions } = (this.#client ??= await this.#connect());
      const transaction = await producer.transaction();
      const topicMessages = this.#topics.map((topic, index) => ({
        topic,
        messages: values[index].map((value, n) => ({
          partition: n % partitions[index],
          key: keyOf(value),
          value: JSON.stringify(value),
        })),
      }));
      const receipts = await transaction.sendBatch({ topicMessages, timeout: 5000 });
      // When a leader moves to a broker that has already answered, kafkajs drops that partition's records and reports success.
      const acknowledged = new Set(receipts.map(({ topicName, partition }) => `${topicName} ${partition}`));
      if (acknowledged.size < partitions[0] + partitions[1]) throw new Error("Some records were never sent.");
      await (commits ? transaction.commit() : transaction.abort());
      if (!commits) this.aborted++;
      return true;
    } catch {
      this.reconnect();
      await sleep(PAUSE_MS);
      return false;
    }
  }

  async #connect() {
    const retry = { retries: 8, initialRetryTime: 10, maxRetryTime: 100 };
    const kafka = kafkaClient(this.#bootstrap, { retry, requestTimeout: 6000, enforceRequestTimeout: true });
    const admin = kafka.admin();
    const { topics } = await admin
      .connect()
      .then(() => admin.fetchTopicMetadata({ topics: this.#topics }))
      .finally(() => admin.disconnect());
    const producer = kafka.producer({
      transactionalId: this.#id,
      transactionTimeout: 10_000,
      allowAutoTopicCreation: false,
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
      retry,
    });
    await producer.connect();
    const partitions = this.#topics.map(
      (topic) => topics.find(({ name }) => name === topic).partitions.length,
    );
    return { producer, partitions };
  }
}
