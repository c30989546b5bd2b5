import type { Span } from "../../runtime/bytes.ts";
import { hashOfGroup, scrambled } from "./hash.ts";
import { LEFT, RANK, RIGHT, type Journal } from "./journal.ts";
import { memberAt } from "./keys.ts";

export const NONE = -1;

/** A slot's fields: the group's hash, which is never 0; the last entry that had the group; and the root of its tree. */
const [HASH, SAMPLE, ROOT] = [0, 1, 2];
const SLOT_FIELDS = 3;

/** Finds a journal's entries by key: a hash table of groups, each with a treap of its members. */
export class JournalIndex {
  readonly #journal: Journal;
  #slots = new Int32Array(16 * SLOT_FIELDS);
  #groups = 0;
  /** Where the last `find` ended: its group's hash and slot, its entry, and what links to that. */
  #hash = 0;
  #slot = 0;
  #found = NONE;
  #parent = NONE;
  #side = LEFT;

  constructor(journal: Journal) {
    this.#journal = journal;
  }

  find(key: Span): number {
    const journal = this.#journal;
    let node = this.#rootAt((this.#slot = this.#slotOf(key, (this.#hash = hashOfGroup(key)))));
    this.#parent = NONE;
    for (let order; node !== NONE && (order = journal.compare(node, key)) !== 0;) {
      this.#parent = node;
      node = journal.link(node, (this.#side = order > 0 ? LEFT : RIGHT));
    }
    return (this.#found = node);
  }

  /** Lists an entry under the key that `find` was last given, in the place of the one that it found. */
  set(key: Span, entry: number): void {
    const journal = this.#journal;
    const slots = this.#slots;
    const slot = this.#slot;
    const found = this.#found;
    journal.setLink(entry, LEFT, found === NONE ? NONE : journal.link(found, LEFT));
    journal.setLink(entry, RIGHT, found === NONE ? NONE : journal.link(found, RIGHT));
    journal.setLink(entry, RANK, found === NONE ? scrambled(entry) : journal.link(found, RANK));
    if (found === NONE) slots[slot + ROOT] = this.#insert(this.#rootAt(slot), key, entry);
    else this.#replaceFound(entry);
    slots[slot + SAMPLE] = entry;
    if (slots[slot + HASH] !== 0) return;
    slots[slot + HASH] = this.#hash;
    if (2 * SLOT_FIELDS * ++this.#groups >= slots.length) this.#grow();
  }

  /** Drops the entry that `find` last found, if any. */
  remove(): void {
    const journal = this.#journal;
    const found = this.#found;
    if (found !== NONE)
      this.#replaceFound(this.#merge(journal.link(found, LEFT), journal.link(found, RIGHT)));
  }

  /** Visits one group's entries from `from` up to, but without, `to`. Returns false as soon as `visit` does. */
  scan(from: Span, to: Span, visit: (entry: number) => boolean): boolean {
    return this.#scan(this.#rootAt(this.#slotOf(from, hashOfGroup(from))), from, to, visit);
  }

  #scan(node: number, from: Span, to: Span, visit: (entry: number) => boolean): boolean {
    for (const journal = this.#journal; node !== NONE; node = journal.link(node, RIGHT)) {
      if (journal.compare(node, from) < 0) continue;
      if (!this.#scan(journal.link(node, LEFT), from, to, visit)) return false;
      if (journal.compare(node, to) >= 0) return true;
      if (!visit(node)) return false;
    }
    return true;
  }

  #replaceFound(node: number): void {
    if (this.#parent === NONE) this.#slots[this.#slot + ROOT] = node;
    else this.#journal.setLink(this.#parent, this.#side, node);
  }

  /** These two return the root of the tree that results. */
  #insert(root: number, key: Span, entry: number): number {
    if (root === NONE) return entry;
    const journal = this.#journal;
    const side = journal.compare(root, key) > 0 ? LEFT : RIGHT;
    const child = this.#insert(journal.link(root, side), key, entry);
    if (journal.link(child, RANK) <= journal.link(root, RANK)) return journal.setLink(root, side, child);
    const otherSide = LEFT + RIGHT - side;
    return journal.setLink(child, otherSide, journal.setLink(root, side, journal.link(child, otherSide)));
  }

  #merge(left: number, right: number): number {
    if (left === NONE || right === NONE) return left === NONE ? right : left;
    const journal = this.#journal;
    return journal.link(left, RANK) > journal.link(right, RANK)
      ? journal.setLink(left, RIGHT, this.#merge(journal.link(left, RIGHT), right))
      : journal.setLink(right, LEFT, this.#merge(left, journal.link(right, LEFT)));
  }

  #rootAt(slot: number): number {
    return this.#slots[slot + HASH] === 0 ? NONE : (this.#slots[slot + ROOT] ?? NONE);
  }

  /** The slot that the key's group has, or else the empty one that it would take. */
  #slotOf(key: Span | undefined, hash: number): number {
    const slots = this.#slots;
    const mask = slots.length / SLOT_FIELDS - 1;
    for (let index = hash & mask; ; index = (index + 1) & mask) {
      const slot = index * SLOT_FIELDS;
      if (slots[slot + HASH] === 0) return slot;
      if (slots[slot + HASH] !== hash || key === undefined) continue;
      if (this.#journal.startsWith(slots[slot + SAMPLE] ?? 0, key.bytes, key.start, memberAt(key)))
        return slot;
    }
  }

  #grow(): void {
    const old = this.#slots;
    const slots = (this.#slots = new Int32Array(2 * old.length));
    for (let from = 0; from < old.length; from += SLOT_FIELDS) {
      if (old[from + HASH] === 0) continue;
      const to = this.#slotOf(undefined, old[from + HASH] ?? 0);
      for (let field = 0; field < SLOT_FIELDS; field++) slots[to + field] = old[from + field] ?? 0;
    }
  }
}
