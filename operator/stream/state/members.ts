import type { Span } from "../../runtime/bytes.ts";
import { Key } from "./keys.ts";
import type { Store } from "./store.ts";

const PAGE = { entries: 128, bytes: 1024 * 1024 };
/** Room for any key of a sorted set. */
export const LONG_KEY_BYTES = 640;

export type Member = [key: Span, value: Span];

const [fromKey, toKey] = [new Key(LONG_KEY_BYTES), new Key(LONG_KEY_BYTES)];

/**
 * The entries whose keys begin with `prefix`, in order, from the first at or past `from`. No key may have the byte 255
 * right after the prefix. They are read a page at a time, so the caller may change the store as it goes. `prefix` must
 * stay as it is.
 */
export function* members(
  store: Store,
  prefix: Span,
  from: Span = prefix,
  firstPage = PAGE.entries,
): Generator<Member, undefined> {
  fromKey.from(from);
  for (let size = firstPage; ; size = Math.min(PAGE.entries, 4 * size)) {
    const page: Member[] = [];
    let bytes = 0;
    const hasRoom = (): boolean => page.length < size && bytes < PAGE.bytes;
    store.scan(fromKey, toKey.from(prefix).byte(255), (key, value) => {
      page.push([key, value]);
      bytes += value.length;
      return hasRoom();
    });
    yield* page;
    const [last] = page.at(-1) ?? [];
    if (last === undefined || hasRoom()) return;
    fromKey.from(last).byte(0);
  }
}

/** Those past the key `after`, or all. */
export function membersAfter(
  store: Store,
  prefix: Span,
  after: Span | undefined,
): Generator<Member, undefined> {
  return members(
    store,
    prefix,
    after && !after.isNull ? new Key(LONG_KEY_BYTES).from(after).byte(0) : prefix,
  );
}

export function firstMember(store: Store, prefix: Span, from?: Span): Member | undefined {
  return members(store, prefix, from, 1).next().value;
}
