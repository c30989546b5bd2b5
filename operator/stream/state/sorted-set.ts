/**
 * An ordered multiset in the store, with an entry for each distinct item. An entry's key is the set's prefix, a byte,
 * and the head of the item's sort key, with a digest if there is more. Its value is a count, the rest of the sort key,
 * and a payload.
 */
import { hash } from "node:crypto";
import { ByteReader, ByteWriter, Span } from "../../runtime/bytes.ts";
import { Key, textOf } from "./keys.ts";
import { LONG_KEY_BYTES, members, type Member } from "./members.ts";
import type { Store } from "./store.ts";

const HEAD_LENGTH = 400;
const DIGEST_BYTES = 16;
/** Of the items that share one head, so many are put in order at a time. */
const RUN_ITEMS = 32;

export interface Item {
  /** As sort-key.ts makes them. */
  sort: string;
  count: number;
  payload: Span;
}

/** As much of a sort key as decides where its entry lies. Heads compare as their keys do, but may be equal. */
export const headOf = (sort: string): string => sort.slice(0, HEAD_LENGTH);
export const isWhole = (head: string): boolean => head.length < HEAD_LENGTH;

const NO_REST = Span.of(Buffer.alloc(0));
const [key, out] = [new Key(LONG_KEY_BYTES), new ByteWriter()];

export class SortedSet {
  readonly #store: Store;
  readonly #prefix: Span;

  /** `prefix` must stay as it is while the set is used. */
  constructor(store: Store, prefix: Span) {
    this.#store = store;
    this.#prefix = prefix;
  }

  get(sort: string): Item | undefined {
    const value = this.#store.get(this.#keyOf(sort));
    return value && itemOf(headOf(sort), value);
  }

  /** Returns the item as it was. One that is there already keeps its payload. */
  change(sort: string, weight: number, payload: Span): Item | undefined {
    const before = this.get(sort);
    const count = (before?.count ?? 0) + weight;
    out.reset();
    out.varint(count);
    out.sized(isWhole(sort) ? NO_REST : Span.of(Buffer.from(sort.slice(HEAD_LENGTH), "latin1")));
    out.sized(before?.payload ?? payload);
    this.#store.put(key, count > 0 ? out.span() : null, before !== undefined);
    return before;
  }

  remove({ sort }: Pick<Item, "sort">): void {
    this.#store.delete(this.#keyOf(sort));
  }

  /** In order, from the first whose head is `from` or later. The caller may remove those that it has been given. */
  *items(from = ""): Generator<Item, undefined> {
    let done: string | undefined;
    for (const member of this.#members(from)) {
      const item = this.#itemIn(member);
      const head = headOf(item.sort);
      if (isWhole(head)) yield item;
      else if (head !== done) yield* this.#run((done = head));
    }
  }

  /** Entries with one head lie in the order of their digests. */
  *#run(head: string): Generator<Item, undefined> {
    for (let after = ""; ;) {
      const least: Item[] = [];
      for (const member of this.#members(head)) {
        const item = this.#itemIn(member);
        if (!item.sort.startsWith(head)) break;
        if (item.sort <= after) continue;
        least.splice(least.findLastIndex(({ sort }) => sort < item.sort) + 1, 0, item);
        least.length = Math.min(least.length, RUN_ITEMS);
      }
      const last = least.at(-1);
      if (last === undefined) return;
      yield* least;
      after = last.sort;
    }
  }

  #members(from: string): Generator<Member, undefined> {
    return members(this.#store, this.#prefix, key.from(this.#prefix).byte(0).text(from), 2);
  }

  #itemIn([{ bytes, start, end }, value]: Member): Item {
    const from = start + this.#prefix.length + 1;
    return itemOf(bytes.toString("latin1", from, Math.min(end, from + HEAD_LENGTH)), value);
  }

  #keyOf(sort: string): Span {
    key.from(this.#prefix).byte(0).text(headOf(sort));
    return isWhole(sort)
      ? key
      : key.append(Span.of(hash("sha256", sort, "buffer").subarray(0, DIGEST_BYTES)));
  }
}

function itemOf(head: string, { bytes, start }: Span): Item {
  const reader = new ByteReader(bytes, start);
  const [count, rest] = [reader.varint(), reader.sized(new Span())];
  return {
    sort: rest.length === 0 ? head : head + textOf(rest),
    count,
    payload: reader.sized(new Span()),
  };
}
