import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Span } from "../../operator/runtime/bytes.ts";
import { slice } from "../../operator/runtime/slice.ts";
import { Key } from "../../operator/stream/state/keys.ts";
import { NO_DISK, Store } from "../../operator/stream/state/store.ts";
import { Cells } from "../../operator/stream/steps/window/cells.ts";
import { LocalStore } from "../../operator/worker/state/local-store.ts";
import { seededRandom } from "../support/random.ts";

const hex = (span) => span?.view()?.toString("hex");
const keyOf = (group, member) => new Key().group("t", Span.of(Buffer.from("g".repeat(group)))).number(member);
const sorted = (entries) => [...entries].sort(([a], [b]) => (a < b ? -1 : 1));

test.each([1, 2, 3, 4, 5, 6])(
  "a store, its changelog and its disk agree with plain maps, with seed %i",
  (seed) => {
    const random = seededRandom(seed);
    const folder = mkdtempSync(join(tmpdir(), "millrace-store-"));
    const disk = new LocalStore(folder);
    onTestFinished(() => disk.close().then(() => rmSync(folder, { recursive: true })));
    const store = new Store(disk);
    const [present, changelog] = [new Map(), new Map()];
    // Few keys meet again often. Many grow the tables, and rare flushes let the journal be compacted.
    const [groups, members, flushOdds] = seed % 2 ? [3, 4, 5] : [60, 40, 150];

    for (let turn = 0; turn < 20_000; turn++) {
      const [group, roll] = [random(groups), random(100)];
      const key = keyOf(group, random(members));
      const value = Span.of(Buffer.alloc(turn % 4000 === 0 ? 99_000 : random(300), turn));
      if (roll < 70) {
        const isThere = present.has(hex(key));
        if (isThere && roll < 40) {
          store.delete(key);
          present.delete(hex(key));
        } else {
          store[isThere ? "update" : "insert"](key, value);
          present.set(hex(key), hex(value));
        }
      } else if (roll < 90) {
        expect(hex(store.get(key))).toBe(present.get(hex(key)));
      } else if (roll < 93) {
        const [to, most, seen] = [keyOf(group, random(2 * members)), 1 + random(20), []];
        store.scan(key, to, (key, value) => seen.push([hex(key), hex(value)]) < most);
        const [least, limit] = [hex(key), hex(to)];
        expect(seen).toEqual(sorted([...present].filter(([it]) => it >= least && it < limit)).slice(0, most));
      } else if (roll < 96) {
        store.log((key, value) => {
          if (!value.isNull) changelog.set(hex(key), hex(value));
          else expect(changelog.delete(hex(key))).toBe(true);
        });
        expect(
          changelog.size === present.size &&
            present.entries().every(([key, it]) => changelog.get(key) === it),
        ).toBe(true);
      } else if (random(flushOdds) === 0) {
        const flush = () =>
          store.flush((changes) => disk.write(changes, { changes: 0, offset: 0, savedAt: 0 }));
        if (seed > 3) while (!slice.run(0, flush));
        else expect(flush()).toBe(true);
        const all = Iterator.from(disk.range(keyOf(0, 0), keyOf(groups, 0)));
        expect(Array.from(all, ({ key, value }) => [hex(key), hex(value)])).toEqual(sorted(changelog));
      }
    }
  },
);

test.each(["stays open", "is opened again"])(
  "a file that has shrunk and %s takes a large write",
  async (how) => {
    const folder = mkdtempSync(join(tmpdir(), "millrace-store-"));
    let disk = new LocalStore(folder);
    onTestFinished(() => disk.close().then(() => rmSync(folder, { recursive: true })));
    const key = new Key();
    const fill = (from, to, value) =>
      disk.write(
        (write) => {
          for (let at = from; at < to; at++) write(key.group("t").number(at), Span.of(value));
        },
        { changes: disk.mark.changes + 1, offset: 0, savedAt: 0 },
      );
    for (let from = 0; from < 100_000; from += 20_000) fill(from, from + 20_000, Buffer.alloc(200, 1));
    fill(10_000, 100_000, null);
    disk.shrinkIfSparse();
    await disk.shrinking;
    expect(readdirSync(folder)).toEqual(["2.mdb", "2.mdb-lock"]);
    if (how === "is opened again") disk = await disk.close().then(() => new LocalStore(folder));

    fill(0, 10_000, Buffer.alloc(200, 2));
    expect(disk.get(key.group("t").number(9_999)).view()).toEqual(Buffer.alloc(200, 2));
    expect(disk.mark.changes).toBe(7);
  },
);

test("cells whose ids have one hash stay apart, also after the first of them has gone", () => {
  const cells = new Cells(new Store(NO_DISK));
  const ids = Array.from({ length: 200_000 }, (_, index) => Span.of(Buffer.from(`"group ${index}",`)));
  const held = ids.map((id) => cells.add(0, id, {} as never));
  const second = held.filter(({ name }) => typeof name === "string");
  expect(second.length).toBeGreaterThan(0);
  expect(ids.every((id, index) => cells.find(0, id) === held[index])).toBe(true);
  for (const it of held) if (typeof it.name === "number") cells.delete(it);
  expect(ids.flatMap((id) => cells.find(0, id) ?? [])).toEqual(second);
});
