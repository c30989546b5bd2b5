/** Steps into a JSON value: a member's name, or an array's index from 0. */
export type Path = readonly (string | number)[];

const BUCKETS = 32;

/** A place in a JSON value that some query reads, or that leads to one. */
export class Field {
  /** Where the scanner notes what it found here. */
  readonly slot: number;
  readonly name: Buffer;
  readonly children = new Map<string | number, Field>();
  /** The named children again, by the length of their name, to be matched without making a string. */
  readonly #buckets: (Field | undefined)[] = new Array<Field | undefined>(BUCKETS).fill(undefined);
  #nextInBucket: Field | undefined = undefined;

  constructor(slot: number, name: string) {
    this.slot = slot;
    this.name = Buffer.from(name);
  }

  add(step: string | number, slot: number): Field {
    const child = new Field(slot, String(step));
    this.children.set(step, child);
    if (typeof step === "string") {
      child.#nextInBucket = this.#buckets[child.name.length % BUCKETS];
      this.#buckets[child.name.length % BUCKETS] = child;
    }
    return child;
  }

  /** The child whose name is these bytes. */
  named(bytes: Buffer, start: number, end: number): Field | undefined {
    const length = end - start;
    for (let child = this.#buckets[length % BUCKETS]; child !== undefined; child = child.#nextInBucket) {
      const { name } = child;
      if (name.length !== length) continue;
      let same = 0;
      while (same < length && name[same] === bytes[start + same]) same++;
      if (same === length) return child;
    }
    return undefined;
  }
}
