import { KubeError } from "../../kube/client.ts";

/** One client may send many requests on a connection without waiting for their answers. */
const MAX_WAITING_PER_LINE = 64;
const MAX_WAIT_MS = 10_000;

/** Who wants a turn: a party, such as an address, and one of its lines, such as a connection. */
export interface Asker {
  party: unknown;
  line: unknown;
  /** Whether nobody waits for the answer any more. */
  isGone?: () => boolean;
}

interface Waiter extends PromiseWithResolvers<undefined> {
  asker: Asker;
  deadline: NodeJS.Timeout;
}

const crowded = (): KubeError => new KubeError(0, "Too many reviews are under way");

/**
 * A semaphore with a fair queue. Turns go round the parties, and round each party's lines, so a flood delays
 * another party by one turn, and another client behind the same proxy by one turn for each connection.
 */
export class Turns {
  /** Both maps are in the order of their next turns. */
  readonly #waiting = new Map<unknown, Map<unknown, Set<Waiter>>>();
  #free: number;

  constructor(atOnce: number) {
    this.#free = atOnce;
  }

  /** Takes a turn if one is free. */
  tryTake(): boolean {
    if (this.#free === 0) return false;
    this.#free--;
    return true;
  }

  /** Queues for a turn, once `tryTake` has failed. */
  wait(asker: Asker): Promise<undefined> {
    const lines = this.#waiting.get(asker.party) ?? new Map<unknown, Set<Waiter>>();
    const line = lines.get(asker.line) ?? new Set();
    if (line.size >= MAX_WAITING_PER_LINE) return Promise.reject(crowded());
    const giveUp = (): void => {
      this.#remove(waiter);
      waiter.reject(crowded());
    };
    const waiter = {
      asker,
      deadline: setTimeout(giveUp, MAX_WAIT_MS),
      ...Promise.withResolvers<undefined>(),
    };
    this.#waiting.set(asker.party, lines.set(asker.line, line.add(waiter)));
    return waiter.promise;
  }

  release(): void {
    for (let next = this.#next(); next !== undefined; next = this.#next()) {
      // Or hanging up after each request would be a way to hold any number of places.
      if (next.asker.isGone?.()) next.reject(crowded());
      else {
        next.resolve(undefined);
        return;
      }
    }
    this.#free++;
  }

  #next(): Waiter | undefined {
    const waiter = rotate(rotate(this.#waiting))?.values().next().value;
    if (waiter !== undefined) this.#remove(waiter);
    return waiter;
  }

  #remove(waiter: Waiter): void {
    const { party, line } = waiter.asker;
    const lines = this.#waiting.get(party);
    clearTimeout(waiter.deadline);
    lines?.get(line)?.delete(waiter);
    if (lines?.get(line)?.size === 0) lines.delete(line);
    if (lines?.size === 0) this.#waiting.delete(party);
  }
}

/** Moves the first entry to the end, and returns its value. */
function rotate<Value>(map: Map<unknown, Value> | undefined): Value | undefined {
  const [first] = map ?? [];
  if (first === undefined) return undefined;
  map?.delete(first[0]);
  map?.set(...first);
  return first[1];
}
