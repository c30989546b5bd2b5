/** About what a Buffer costs apart from its bytes. A request may arrive one byte at a time. */
const MIN_CHARGE_BYTES = 128;

/**
 * Bytes that the requests under way share. No tenant may hold more than it leaves free: half when it is alone.
 * So one whose topic or uploads are stuck never takes the last of the room.
 */
export class Budget {
  used = 0;
  readonly #limit: number;
  readonly #held = new Map<string, number>();

  constructor(bytesPerTenant: number) {
    this.#limit = 2 * bytesPerTenant;
  }

  take(tenant: string, bytes: number): boolean {
    const held = (this.#held.get(tenant) ?? 0) + bytes;
    if (held > this.#limit - this.used - bytes) return false;
    this.#held.set(tenant, held);
    this.used += bytes;
    return true;
  }

  release(tenant: string, bytes: number): void {
    const held = (this.#held.get(tenant) ?? 0) - bytes;
    if (held === 0) this.#held.delete(tenant);
    else this.#held.set(tenant, held);
    this.used -= bytes;
  }
}

/** One request's part of a budget. It grows as bytes arrive, so announcing a large request takes nothing. */
export class Share {
  readonly #budget: Budget;
  /** Requests that are for no Namespace count as one tenant. */
  #tenant = "";
  #bytes = 0;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** Gives back what it has, and takes in this one's name from now on: a Namespace's, or a Kafka client's address. */
  chargeTo(tenant: string): void {
    this.release();
    this.#tenant = tenant;
  }

  /** Returns false, and takes nothing, if there is no room. */
  take(length: number): boolean {
    const bytes = Math.max(length, MIN_CHARGE_BYTES);
    if (!this.#budget.take(this.#tenant, bytes)) return false;
    this.#bytes += bytes;
    return true;
  }

  release(): void {
    this.#budget.release(this.#tenant, this.#bytes);
    this.#bytes = 0;
  }
}
