import { crc32 } from "node:zlib";
import { ProducerPool } from "../../kafka/producer/producer-pool.ts";
import { BufferPool } from "../../kafka/records/buffer-pool.ts";
import { isSideRun } from "../../protocol/side-runs.ts";
import { every } from "../../runtime/time.ts";
import { TaskSession, type SessionDeps } from "../task-session.ts";
import type { TaskSet } from "../task-set.ts";
import { Account } from "./scheduler.ts";

const SHARED = "shared";
const BACKGROUND = ", side runs";
/** Each has buffers, and connections to every broker. Past the limits, those that are kept apart share a few. */
const MAX_SESSIONS = { all: 24, overflow: 4, pipelinesOfTenant: 3 };
/** For how long after its last heavy round a Namespace or a pipeline stays apart. */
const HEAVY_FOR_MS = 60_000;
/** Each fetch of a session names all of its partitions, however quiet they are. */
const MAX_SHARED_PARTITIONS = 200;
const REVIEW_INTERVAL_MS = 5000;

/**
 * Decides who shares a session. One transaction for all is the quickest, and ties their fates together. So a Namespace
 * that is heavy or has failed gets a session of its own for a while, and within it so does the pipeline at fault.
 * Side runs work through a backlog, so they stay apart from the pipelines that they serve while there is room.
 */
export class Placement {
  readonly #deps: SessionDeps;
  readonly #transactionPrefix: string;
  readonly #byName = new Map<string, TaskSession>();
  readonly #names = new Map<TaskSession, string>();
  /** A session is never closed, since its last transaction may still need looking after. It is used again. */
  readonly #spare: TaskSession[] = [];
  readonly #producers: ProducerPool[] = [];
  readonly #closed = new AbortController();

  constructor(deps: Omit<SessionDeps, "onHeavy" | "buffers">, transactionPrefix: string) {
    this.#deps = {
      ...deps,
      buffers: new BufferPool(),
      onHeavy: (...args) => this.#onHeavy(...args),
    };
    this.#transactionPrefix = transactionPrefix;
  }

  /** Where the set belongs now. */
  sessionOf(set: TaskSet): TaskSession {
    const name = this.#nameOf(set);
    return this.#byName.get(name) ?? this.#name(this.#spare.pop() ?? this.#open(), name, set);
  }

  /** Where records go that cannot harm anyone. */
  get shared(): TaskSession {
    return this.#byName.get(SHARED) ?? this.#name(this.#spare.pop() ?? this.#open(), SHARED);
  }

  isMisplaced(set: TaskSet): boolean {
    return this.#byName.get(this.#nameOf(set)) !== set.host;
  }

  /** Moves the sets that no longer belong where they are. */
  review(): void {
    for (const session of [...this.#names.keys()]) this.#review(session);
  }

  /** Stop the pipelines before `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    await every(REVIEW_INTERVAL_MS, signal, () => this.review());
    this.#closed.abort();
  }

  /** Winds up the transactions that have failed, as far as Kafka now allows. */
  async sweep(): Promise<void> {
    await Promise.all(this.#producers.map((producers) => producers.sweep()));
  }

  #onHeavy(session: TaskSession, { tenant, probation }: TaskSet, isSlow: boolean): void {
    const now = performance.now();
    const parties = isSlow ? [tenant, probation] : [tenant];
    const isNews = parties.some(({ apartUntil }) => apartUntil <= now);
    for (const party of parties) party.apartUntil = Math.max(party.apartUntil, now + HEAVY_FOR_MS);
    if (isNews) this.#review(session);
  }

  #review(session: TaskSession): void {
    const sets = [...session.sets];
    const [name, ...others] = new Set(sets.map((set) => this.#nameOf(set)));
    if (name === undefined) {
      if (!session.isSettled) return;
      this.#unname(session);
      this.#spare.push(session);
    } else if (others.length === 0 && !this.#byName.has(name) && session.isSettled) {
      // They would all move to a new session, so this one becomes that. Its past work was theirs, and no neighbour's.
      session.account.workedAt = -Infinity;
      this.#unname(session);
      this.#name(session, name, sets[0]);
    } else {
      for (const set of sets) if (this.isMisplaced(set)) set.changed.notify();
    }
  }

  #nameOf({ assigned, tenant, probation }: TaskSet): string {
    const now = performance.now();
    let name = SHARED;
    if (probation.apartUntil > now)
      name = `tenant ${tenant.name} ${crc32(assigned.id) % MAX_SESSIONS.pipelinesOfTenant}`;
    else if (tenant.apartUntil > now || tenant.partitions > MAX_SHARED_PARTITIONS || isSideRun(assigned.id))
      name = `tenant ${tenant.name}`;
    if (isSideRun(assigned.id)) name += BACKGROUND;
    const hasRoom = name === SHARED || this.#byName.has(name) || this.#byName.size < MAX_SESSIONS.all;
    return hasRoom ? name : `overflow ${crc32(tenant.name) % MAX_SESSIONS.overflow}`;
  }

  #name(session: TaskSession, name: string, set?: TaskSet): TaskSession {
    const owner = name.startsWith("tenant ") ? set?.tenant.account : undefined;
    session.account = new Account(owner);
    session.account.isBackground = name.endsWith(BACKGROUND);
    if (owner === undefined) session.account.pooled = 1;
    this.#byName.set(name, session);
    this.#names.set(session, name);
    return session;
  }

  #unname(session: TaskSession): void {
    this.#byName.delete(this.#names.get(session) ?? "");
    this.#names.delete(session);
  }

  #open(): TaskSession {
    const { cluster, log } = this.#deps;
    const lane = String(this.#producers.length);
    const producers = new ProducerPool(cluster, this.#transactionPrefix, log, `produce/${lane}`);
    const session = new TaskSession(this.#deps, lane, producers);
    this.#producers.push(producers);
    // Neither rejects. They are not awaited, since either may hang on a dead broker.
    void producers.run(this.#closed.signal);
    void session.run(this.#closed.signal);
    return session;
  }
}
