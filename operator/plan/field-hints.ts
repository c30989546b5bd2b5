/** What the writer of a query most likely meant by a field that the records lack. A hint quotes names, never values. */
import type { FieldRead } from "./fields.ts";
import { isObject } from "../runtime/json.ts";
import { nearest } from "../runtime/suggest.ts";

const MAX_MEMBERS = 300;
const MAX_NAME_LENGTH = 100;

/** ksqlDB's and Flink's names for what is known of a record besides its value. */
const PSEUDO_COLUMNS = new Map([
  ["rowtime", "_time"],
  ["rowkey", "_key"],
  ["rowpartition", "_partition"],
  ["rowoffset", "_offset"],
]);

/** As a query writes it. */
export const spell = (path: readonly string[]): string =>
  path.map((name) => (/^[A-Za-z_]\w*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`)).join(".");

const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`;

/** Follows a semicolon. */
export function hintFor({ path, picksFrom }: FieldRead, record: unknown): string | undefined {
  const name = path.at(-1) ?? "";
  const isBare = path.length === 1;
  const pseudoColumn = isBare ? PSEUDO_COLUMNS.get(name.toLowerCase()) : undefined;
  if (pseudoColumn !== undefined) return `write ${pseudoColumn}`;
  if (isBare && picksFrom !== undefined && picksFrom.length <= MAX_NAME_LENGTH)
    return `for the member of that name, write ${picksFrom}->${quoted(name)}`;

  const members = membersOf(record);
  const meant = corrected(path, record) ?? members.find((it) => it.path.at(-1) === name)?.path;
  if (meant !== undefined) return `did you mean ${spell(meant).toWellFormed()}?`;
  return isBare && members.some(({ value }) => value === name)
    ? `text stands in single quotes, so write ${quoted(name)}`
    : undefined;
}

function entriesOf(value: unknown): [string, unknown][] {
  if (!isObject(value) || Array.isArray(value)) return [];
  return Object.entries(value)
    .slice(0, MAX_MEMBERS)
    .filter(([name]) => name.length <= MAX_NAME_LENGTH);
}

/** The record's path that is nearest at each step. */
function corrected(path: string[], record: unknown): string[] | undefined {
  const found: string[] = [];
  let value = record;
  for (const step of path) {
    const members = new Map(entriesOf(value));
    const name = members.has(step) ? step : nearest(step, members.keys());
    if (name === undefined) return undefined;
    found.push(name);
    value = members.get(name);
  }
  return found;
}

/** The shallowest first. */
function membersOf(record: unknown): { path: string[]; value: unknown }[] {
  const members = [{ path: [] as string[], value: record }];
  for (const { path, value } of members) {
    if (members.length > MAX_MEMBERS || path.length > 4) break;
    members.push(...entriesOf(value).map(([name, value]) => ({ path: [...path, name], value })));
  }
  return members.slice(1);
}
