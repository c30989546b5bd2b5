/** Two small tables and a stream, as topics and in PostgreSQL. */
import { declare, runToEnd } from "../../support/offline.ts";
import { normalized, tableOf } from "../../support/tables.ts";

const ROWS = {
  a: [
    { id: 1, x: 1, y: 2.5, s: "p", day: "2026-03-15", j: "7", l: [3, 1], window_start: 1 },
    { id: 2, x: 1, y: -4, s: "q", day: "2026-03-16", j: 7, l: [], window_start: 1 },
    { id: 3, x: 2, y: 10, s: "p", day: "2026-04-01", j: "7", l: [2], window_start: 2 },
    { id: 4, x: null, y: null, s: null, day: null, j: null, l: null, window_start: null },
  ],
  b: [
    { id: 1, x: 2, z: 5 },
    { id: 2, x: 2, z: 6 },
    { id: 5, x: 3, z: 7 },
    { id: 6, x: null, z: 1 },
  ],
  c: [
    { id: 1, z: 5, w: "u" },
    { id: 5, z: 7, w: "v" },
    { id: 9, z: 9, w: "w" },
  ],
  e: [10, 20, 20, 90].map((t, at) => ({ id: at + 1, x: 1 + (at % 2), v: 2 ** at, t })),
};
const COLUMNS = {
  a: "id numeric, x numeric, y numeric, s text, day text, j jsonb, l jsonb, window_start numeric",
  b: "id numeric, x numeric, z numeric",
  c: "id numeric, z numeric, w text",
  e: "id numeric, x numeric, v numeric, t numeric",
};

export const SCHEMA = Object.entries(ROWS)
  .map(
    ([name, rows]) => `CREATE TABLE ${name} (${COLUMNS[name]});
      INSERT INTO ${name} SELECT * FROM jsonb_populate_recordset(NULL::${name}, '${JSON.stringify(rows)}');`,
  )
  .join("");

export const RECORDS = Object.fromEntries(
  Object.entries(ROWS).map(([name, rows]) => [
    name,
    rows.map((row) => ({ key: String(row.id), value: JSON.stringify(row), time: row.t })),
  ]),
);

function specOf(query: string, more: object) {
  const { sources = [] } = declare({ query, ...more }, ({ name }) => (name === "e" ? "stream" : "table"));
  const names = sources.map(({ name }) => name);
  return {
    names,
    spec: {
      query,
      ...more,
      read: Object.fromEntries(names.filter((it) => it !== "e").map((it) => [it, "Table"])),
    },
  };
}

export const refusalOf = (query: string): string | undefined =>
  declare({ query }, ({ name }) => (name === "e" ? "stream" : "table")).message;

/** The rows that stand at the end, a table's keys, and the dead letters' messages. `more` is the rest of the spec. */
export function outcomeOf(query: string, more = {}): { rows: string[]; keys: string[]; faults: string[] } {
  const { spec, names } = specOf(query, more);
  const { written, values, rejected } = runToEnd(spec, ...names.map((name) => RECORDS[name]));
  const rows = declare(spec).definition.relational?.givesTable ? tableOf(written).values() : values;
  return {
    rows: normalized(rows),
    keys: [...tableOf(written).keys()].sort(),
    faults: rejected.map(({ message }) => message),
  };
}
