/** Reading a topic as a table, and comparing that with PostgreSQL. */
import { expect } from "vitest";
import { canonicalJson } from "../../operator/sql/json/canonical.ts";
import { decodeValue } from "../../operator/sql/json/decode.ts";
import { budget } from "../../operator/sql/budget.ts";

export type TextRecord = { key: string | null; value: string | null; time?: number };

/** The last value under each key. */
export function tableOf(records: TextRecord[]): Map<string, string> {
  const table = new Map();
  for (const { key, value } of records) {
    if (value === null) table.delete(key);
    else table.set(key, value);
  }
  return table;
}

/** Each record must change its key's row, and none may go back in time while the key has one. */
export function expectNetChanges(records: TextRecord[]): void {
  const last = new Map();
  const faults = records.filter((record) => {
    const { value = null, time = 0 } = last.get(record.key) ?? {};
    last.set(record.key, record.value === null ? undefined : record);
    return record.value === value || record.time < time;
  });
  expect(faults).toEqual([]);
}

/** In an order and a spelling that depend on nothing but the values. Numbers keep every digit. */
export function normalized(rows: Iterable<string>): string[] {
  return Array.from(rows, (json) =>
    budget.waived(() => canonicalJson(decodeValue(Buffer.from(json)))),
  ).sort();
}

export async function answerOf(postgres, query: string): Promise<string[]> {
  const { rows } = await postgres.query(`SELECT to_jsonb(answer)::text AS json FROM (${query}) answer`);
  return normalized(rows.map(({ json }) => json));
}
