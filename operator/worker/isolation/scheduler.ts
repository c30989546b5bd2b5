/** Shares the worker's one thread: equally among the Namespaces that have work, and then among the parts of each. */
import { slice } from "../../runtime/slice.ts";

/** A neighbour's commit takes several round trips, and each may wait for one slice. */
const SLICE_MS = { alone: 10, contended: 1.5 };
/** An account that has worked within this time counts as a neighbour. Its load fades at the same pace. */
const RECENT_MS = 1000;
/**
 * Some work cannot be cut short, such as one costly record. Its Namespace then rests, if it has a neighbour with much
 * less load, so that the neighbour's round trips do not each wait as long.
 */
const REST = { afterMs: 10, factor: 2, maxMs: 2000, loadRatio: 3 };

/** Who pays for a slice: a Namespace or a pool of them, or with a `parent` one part of it. */
export class Account {
  readonly parent: Account | undefined;
  /** For a pool, the number of Namespaces that have work in it. A pool never rests. */
  pooled: number | undefined;
  /** Whether it takes short slices while its Namespace has other work, as it would beside a neighbour. */
  isBackground = false;
  /** When one of its parts that is not in the background last worked. */
  foregroundAt = -Infinity;
  /** The time charged. One that has been idle starts again level with the others, and so saves nothing up. */
  usedMs = 0;
  /** The `usedMs` of its child that last had a turn. */
  levelMs = 0;
  loadMs = 0;
  workedAt = -Infinity;
  restsUntil = 0;

  constructor(parent?: Account) {
    this.parent = parent;
  }

  /** After work that took `ms` without a break. */
  rest(ms: number, now: number): void {
    if (ms >= REST.afterMs) this.restsUntil = now + Math.min(REST.maxMs, ms * REST.factor);
  }
}

interface Job {
  account: Account;
  root: Account;
  start: () => void;
}

export interface SliceObserver {
  enter(): void;
  leave(isIdle: boolean): void;
}

export class Scheduler {
  readonly #observer: SliceObserver | undefined;
  readonly #waiting = new Set<Job>();
  readonly #recent = new Set<Account>();
  #levelMs = 0;
  #isDue = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(observer?: SliceObserver) {
    this.#observer = observer;
  }

  /** Runs `work` as one slice when it is the account's turn. Replies and timers get in between any two slices. */
  run<Result>(account: Account, work: () => Result): Promise<Result> {
    const { promise, resolve } = Promise.withResolvers<Result>();
    const root = account.parent ?? account;
    root.usedMs = Math.max(root.usedMs, this.#levelMs);
    account.usedMs = Math.max(account.usedMs, account === root ? 0 : root.levelMs);
    this.#waiting.add({ account, root, start: () => resolve(new Promise((done) => done(work()))) });
    this.#schedule();
    return promise;
  }

  /** Whether another Namespace has had work lately. */
  hasNeighbour(account: Account): boolean {
    return this.#neighboursOf(account.parent ?? account, performance.now()).some(() => true);
  }

  #schedule(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    clearTimeout(this.#timer);
    setImmediate(this.#turn);
  }

  readonly #turn = (): void => {
    this.#isDue = false;
    const startedAt = performance.now();
    const job = this.#next(startedAt);
    if (job === undefined) return;
    const { account, root } = job;
    this.#waiting.delete(job);
    this.#levelMs = Math.max(this.#levelMs, root.usedMs);
    if (account !== root) root.levelMs = Math.max(root.levelMs, account.usedMs);

    this.#observer?.enter();
    if (!account.isBackground) root.foregroundAt = startedAt;
    const givesWay = account.isBackground && startedAt - root.foregroundAt < RECENT_MS;
    slice.run(SLICE_MS[givesWay || this.hasNeighbour(root) ? "contended" : "alone"], job.start);
    this.#observer?.leave(this.#waiting.size === 0);
    this.#charge(job, startedAt, performance.now());
    if (this.#waiting.size > 0) this.#schedule();
  };

  #next(now: number): Job | undefined {
    let [next, restedAt]: [Job | undefined, number] = [undefined, Infinity];
    for (const job of this.#waiting) {
      if (job.root.restsUntil > now) restedAt = Math.min(restedAt, job.root.restsUntil);
      else if (next === undefined || precedes(job, next)) next = job;
    }
    if (next === undefined && restedAt < Infinity) this.#timer = setTimeout(this.#turn, restedAt - now + 1);
    return next;
  }

  #charge({ account, root }: Job, startedAt: number, now: number): void {
    const ms = now - startedAt;
    if (account !== root) account.usedMs += ms;
    root.usedMs += ms / (root.pooled ?? 1);
    root.loadMs = root.loadMs * Math.exp((root.workedAt - now) / RECENT_MS) + ms;
    root.workedAt = now;
    this.#recent.add(root);
    if (ms < REST.afterMs) return;
    const neighbours = [...this.#neighboursOf(root, startedAt)];
    // They had no chance to work meanwhile, so they have not been idle.
    if (ms > RECENT_MS / 2) for (const other of neighbours) other.workedAt = now - RECENT_MS / 2;
    // Whoever is heavy leaves a pool, though its load may still show there.
    const isLight = ({ loadMs, pooled }: Account): boolean =>
      pooled !== undefined || loadMs * REST.loadRatio < root.loadMs;
    if (root.pooled === undefined && neighbours.some(isLight)) root.rest(ms, now);
  }

  *#neighboursOf(root: Account, now: number): Generator<Account, undefined> {
    for (const other of this.#recent) {
      if (now - other.workedAt > RECENT_MS) this.#recent.delete(other);
      else if (other !== root) yield other;
    }
  }
}

function precedes(a: Job, b: Job): boolean {
  return a.root === b.root ? a.account.usedMs < b.account.usedMs : a.root.usedMs < b.root.usedMs;
}
