import { topicKey, type TopicRef } from "../plan/definition.ts";
import { collisionKey } from "../protocol/internal-names.ts";
import { sameJson } from "../runtime/json.ts";
import type { Change } from "./changes.ts";
import type { Entries, NamespaceEntry, PipelineEntry, Table, TopicEntry, UserEntry } from "./entries.ts";

/** The ledger's entries at one moment. */
export class LedgerState {
  readonly ledgerId: string;
  readonly checkpointsId: string;
  /** Rises with each change. */
  revision = 0;

  readonly #tables: { [Name in Table]: Map<string, Entries[Name]> } = {
    namespace: new Map(),
    topic: new Map(),
    pipeline: new Map(),
    acl: new Map(),
    refusal: new Map(),
    release: new Map(),
    user: new Map(),
  };
  readonly #unreadable = new Map<string, string>();
  readonly #holders = new Map<string, TopicEntry>();
  readonly #topicsByNamespace = new Map<string, Map<string, TopicEntry>>();

  constructor(ledgerId: string, checkpointsId: string) {
    this.ledgerId = ledgerId;
    this.checkpointsId = checkpointsId;
  }

  table<Name extends Table>(name: Name): ReadonlyMap<string, Entries[Name]> {
    return this.#tables[name];
  }

  /** By the record's key, why its entry cannot be read. The tables lack such an entry, but its key is not free. */
  get unreadable(): ReadonlyMap<string, string> {
    return this.#unreadable;
  }

  namespace(name: string): NamespaceEntry | undefined {
    return this.#tables.namespace.get(name);
  }

  topic(ref: TopicRef): TopicEntry | undefined {
    return this.#tables.topic.get(topicKey(ref));
  }

  pipeline(ref: TopicRef): PipelineEntry | undefined {
    return this.#tables.pipeline.get(topicKey(ref));
  }

  user(ref: TopicRef): UserEntry | undefined {
    return this.#tables.user.get(topicKey(ref));
  }

  usersOf(namespace: string): UserEntry[] {
    return [...this.#tables.user.values()].filter((it) => it.namespace === namespace);
  }

  topicsOf(namespace: string): TopicEntry[] {
    return [...(this.#topicsByNamespace.get(namespace)?.values() ?? [])];
  }

  /** The topic that has claimed this Kafka name, or one that Kafka takes for the same. */
  holderOf(kafkaName: string): TopicEntry | undefined {
    return this.#holders.get(collisionKey(kafkaName));
  }

  isChangedBy({ table, key, value }: Change): boolean {
    return !sameJson(this.#tables[table].get(key) ?? null, value);
  }

  apply(change: Change): void {
    if (change.table === "topic") this.#index(this.#tables.topic.get(change.key), change.value);
    this.#store(change);
    const recordKey = `${change.table}/${change.key}`;
    if (change.unreadable === undefined) this.#unreadable.delete(recordKey);
    else this.#unreadable.set(recordKey, change.unreadable);
    this.revision++;
  }

  #store<Name extends Table>({ table, key, value }: Change<Name>): void {
    if (value === null) this.#tables[table].delete(key);
    else this.#tables[table].set(key, value);
  }

  #index(before: TopicEntry | undefined, after: TopicEntry | null): void {
    if (before !== undefined) {
      if (this.holderOf(before.kafkaName) === before) this.#holders.delete(collisionKey(before.kafkaName));
      this.#topicsByNamespace.get(before.namespace)?.delete(before.name);
    }
    if (after === null) return;
    if (after.role !== "external") this.#holders.set(collisionKey(after.kafkaName), after);
    const topics = this.#topicsByNamespace.get(after.namespace) ?? new Map<string, TopicEntry>();
    this.#topicsByNamespace.set(after.namespace, topics.set(after.name, after));
  }
}
