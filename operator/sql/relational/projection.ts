/** A select list makes each row a record, which the query around it reads as it would a topic's. */
import { castTo } from "../casts.ts";
import { isWholeValue, type Expression } from "../expression.ts";
import { member } from "../members.ts";
import { literal, strict } from "../operators.ts";
import type { Column } from "../query.ts";
import { RowScope, wholeValue, type TopicBinding } from "../scope.ts";
import { signatureOfColumn } from "../signature.ts";
import { Instant, type SqlType, type Value } from "../value.ts";
import type { Origin, Relation, RowKey, TopOperator } from "./relation.ts";

/** A relation whose rows are the records in one row of the frame. */
export interface Selected {
  relation: Relation;
  input: number;
  /** What reads each column that the query names, in their order. */
  columns: Map<string, Expression>;
  /** Whether it has no others. */
  isClosed: boolean;
  /** Its column that holds a rank. */
  ranking?: { name: string; top: TopOperator };
  /** Its columns that are NULL or a quoted literal, which take their type from the rest of a UNION. */
  untyped?: Map<string, Expression>;
}

export type NamedColumn = Extract<Column, { name: string }>;

/** `subqueries` are those whose records a `*` may bring. `key` is the relation's own unless it is given. */
export function project(
  relation: Relation,
  columns: Column[],
  input: number,
  {
    subqueries = [],
    key = relation.key,
  }: { subqueries?: Pick<TopicBinding, "input" | "columns" | "isClosed">[]; key?: RowKey } = {},
): Selected {
  const brought = (spread: Expression): (typeof subqueries)[number] | undefined =>
    subqueries.find((it) => it.input === copiedRow({ spread }));
  const named = new Map<string, Expression>();
  const own = new Set(columns.flatMap((it) => ("name" in it ? it.name : [])));
  for (const column of columns) {
    if ("name" in column) named.set(column.name, column.expression);
    else
      for (const [name, value] of brought(column.spread)?.columns ?? [])
        if (!(own.has(name) && named.has(name))) named.set(name, value);
  }
  const read = new Map(named.entries().map(([name, value]) => [name, columnIn(input, name, value)]));
  const times = named
    .entries()
    .filter(([, value]) => relation.times.includes(signatureOfColumn(value)))
    .map(([name]) => signatureOfColumn(read.get(name) as Expression));
  const copied = columns.length === 1 ? copiedRow(columns[0] as Column) : undefined;
  const { rows: from, operations } = relation;
  return {
    relation: {
      ...relation,
      operations: [...operations, { kind: "project", input, columns: copied ?? columns, key, from }],
      rows: [{ input, source: (from[0] as Origin).source }],
      key: { input, isArray: "parts" in key || ("isArray" in key && key.isArray) },
      times: [...new Set([...times, ...timesIn(input, relation, columns)])],
    },
    input,
    columns: read,
    isClosed: columns.every((it) => "name" in it || brought(it.spread)?.isClosed),
  };
}

export function copiedRow(column: Column): number | undefined {
  const { spread } = "spread" in column ? column : {};
  return spread?.kind === "field" && isWholeValue(spread) ? spread.input : undefined;
}

/** A row keeps its timestamp, and a record that `*` brings has its event time where it had it. */
function timesIn(input: number, { times, rows }: Relation, columns: Column[]): string[] {
  const [spread, rival] = columns.filter((it) => "spread" in it);
  const copied = spread && !rival ? copiedRow(spread) : undefined;
  const isReplaced = (time: string): boolean =>
    columns.some((it) => "name" in it && time.includes(`"path":[${JSON.stringify(it.name)}`));
  const kept = copied === undefined ? [] : times.filter((time) => !isReplaced(time));
  return [
    ...kept.map((time) => time.replaceAll(`"input":${copied ?? 0},`, `"input":${input},`)),
    ...(times.includes(timestampOf((rows[0] as Origin).input)) ? [timestampOf(input)] : []),
  ];
}

export const timestampOf = (input: number): string =>
  signatureOfColumn(new RowScope([{ input, qualifiers: [] }]).resolve(["_time"], "_time", false));

export const namedColumnsOf = ({ columns }: Selected): NamedColumn[] =>
  Array.from(columns, ([name, expression]) => ({ name, expression }));

export const everythingOf = ({ input }: Selected): Column => ({ spread: wholeValue(input) });

/** JSON has lost the column's type, so it is given back. */
function columnIn(input: number, name: string, { type, isJsonb, isArray }: Expression): Expression {
  const field = { ...member(wholeValue(input), literal(name, "text")), label: name };
  if (type === "any" && !isJsonb && !isArray) return field;
  return { ...strict(type, name, [field], readerOf(type)), isJsonb, isArray };
}

function readerOf(type: SqlType): (value: NonNullable<Value>) => Value {
  if (type === "interval" || type === "bytea") return castTo(type, []).apply;
  return type === "timestamp" || type === "date" ? (text) => instantOf(text as string) : (value) => value;
}

/** The reverse of `Instant.toString`. */
function instantOf(text: string): Instant {
  if (text.endsWith("Z")) return new Instant(Date.parse(text));
  return text.includes("T")
    ? new Instant(Date.parse(`${text}Z`), "timestamp")
    : new Instant(Date.parse(text), "date");
}
