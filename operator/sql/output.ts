/** Compiles what a query writes: its value and its key. Each result is valid until the next call. */
import { ByteWriter, Span } from "../runtime/bytes.ts";
import { budget } from "./budget.ts";
import { EvaluationError } from "./errors.ts";
import { compileExpression } from "./evaluate.ts";
import type { Expression } from "./expression.ts";
import { quoted, toKeyText, writeJson } from "./json/encode.ts";
import { CLEAN, MISSING } from "./json/scanner.ts";
import { copyCompact, membersOf } from "./json/text.ts";
import { CLOSE_OBJECT, OPEN_OBJECT, QUOTE } from "./json/tokens.ts";
import type { Column } from "./query.ts";
import type { Frame } from "./row.ts";
import { lengthOf } from "./size.ts";
import { Composite, describeType, type Value } from "./value.ts";

const NULL = Buffer.from("null");

type Writer = (out: ByteWriter) => void;

/** All of a row's values are made before any is written, so that a row too large is refused before it is built. */
interface Cell {
  /** Returns about how many bytes `write` will write. */
  prepare: () => number;
  write: Writer;
}

/** The computed values of the row at hand. They are let go with it, even if it is refused. */
const prepared = { values: [] as Value[], count: 0 };

/** Units of work. */
const COST = { column: 20, member: 150, copiedByte: 0.25 };

function reserve(out: ByteWriter, length: number): void {
  budget.holdBytes(length);
  budget.spendWork(length * COST.copiedByte);
  out.reserve(length);
}

const always = (span: Span) => (): Span => span;

export function compileProjection(columns: Column[] | undefined, frame: Frame): () => Span {
  if (columns === undefined) return always(frame.row(0).record.value);
  const named = columns.filter((column) => "name" in column);
  const write = named.length === columns.length ? writeNamed(named, frame) : writeWithSpreads(columns, frame);
  const span = new Span();
  const out = new ByteWriter();
  return () => {
    out.reset();
    try {
      write(out);
    } finally {
      while (prepared.count > 0) prepared.values[--prepared.count] = null;
    }
    return out.span(span);
  };
}

function writeNamed(columns: { name: string; expression: Expression }[], frame: Frame): Writer {
  const parts = columns.map(({ name, expression }, index) => ({
    prefix: Buffer.from(`${index === 0 ? "{" : ","}${JSON.stringify(name)}:`),
    ...compileCell(expression, frame),
  }));
  const namesLength = parts.reduce((sum, { prefix }) => sum + prefix.length, 0);
  const cost = Math.ceil(parts.length * COST.column + namesLength * COST.copiedByte);
  return (out) => {
    budget.spendWork(cost);
    let length = namesLength;
    for (const { prepare } of parts) length += prepare();
    reserve(out, length);
    for (const { prefix, write } of parts) {
      out.copy(prefix);
      write(out);
      // Escapes make a value up to six times as long.
      if (out.length > length) budget.requireBytes(2 * (out.length - length));
    }
    out.byte(CLOSE_OBJECT);
  };
}

/** A named column replaces a member of the same name that `*` brings, and stands in its place. */
function writeWithSpreads(columns: Column[], frame: Frame): Writer {
  const names = new Set(columns.flatMap((column) => ("name" in column ? [column.name] : [])));
  const steps = columns.map((column): ((members: Map<string, Cell>) => void) => {
    if ("name" in column) {
      const cell = compileCell(column.expression, frame);
      return (members) => members.set(column.name, cell);
    }
    const read = compileObject(column.spread, frame);
    return (members) => {
      for (const [name, json] of read()) {
        if (!(names.has(name) && members.has(name)))
          members.set(name, { prepare: () => json.length, write: (out) => copyCompact(out, json) });
      }
    };
  });
  return (out) => {
    const members = new Map<string, Cell>();
    for (const step of steps) step(members);
    budget.spendWork(members.size * COST.member);
    let length = 0;
    for (const [name, { prepare }] of members) length += name.length + prepare();
    reserve(out, length);
    out.byte(OPEN_OBJECT);
    for (const [name, { write }] of members) {
      out.text(`${out.length > 1 ? "," : ""}${quoted(name)}:`);
      write(out);
      if (out.length > length) budget.requireBytes(2 * (out.length - length));
    }
    out.byte(CLOSE_OBJECT);
  };
}

function compileObject(expression: Expression, frame: Frame): () => Map<string, Buffer> {
  const asJson: Expression =
    expression.kind === "text" ? { ...expression, kind: "field", path: [] } : expression;
  const evaluate = compileExpression(asJson, frame);
  return () => {
    const value = evaluate();
    if (value === null) return new Map();
    if (value instanceof Composite && !value.isArray) return membersOf(value.json);
    throw new EvaluationError(`${expression.label}: * needs an object, and this is ${describeType(value)}`);
  };
}

/** A field that is only copied is never decoded, so it keeps its exact text. */
function compileCell(expression: Expression, frame: Frame): Cell {
  if (expression.kind !== "field") {
    const evaluate = compileExpression(expression, frame);
    let place = 0;
    return {
      prepare: () => {
        const value = evaluate();
        place = prepared.count++;
        prepared.values[place] = value;
        return lengthOf(value);
      },
      write: (out) => writeJson(out, prepared.values[place] ?? null),
    };
  }
  const document = frame.row(expression.input)[expression.part];
  const { scanner, span } = document;
  const slot = scanner.want(expression.path);
  let found = MISSING;
  return {
    prepare: () => {
      found = document.find(slot);
      return found === MISSING ? 0 : (scanner.ends[slot] ?? 0) - (scanner.starts[slot] ?? 0);
    },
    write: (out) => {
      if (found === MISSING) out.copy(NULL);
      else if (found === CLEAN) out.copy(span.bytes, scanner.starts[slot], scanner.ends[slot]);
      else copyCompact(out, span.bytes, scanner.starts[slot], scanner.ends[slot]);
    },
  };
}

/** A string key is its UTF-8 text, any other its JSON, and NULL is the null key. */
export function compileKey(expression: Expression | undefined, frame: Frame): () => Span {
  if (expression === undefined) return always(frame.row(0).record.key);
  if (expression.kind === "text") return always(frame.row(expression.input).record[expression.part]);
  const evaluate = compileExpression(expression, frame);
  const general = (): Span => {
    const value = evaluate();
    return Span.of(value === null ? null : Buffer.from(toKeyText(value)));
  };
  if (expression.kind !== "field") return general;

  const document = frame.row(expression.input)[expression.part];
  const { scanner, span } = document;
  const slot = scanner.want(expression.path);
  const key = new Span();
  return () => {
    if (document.find(slot) !== CLEAN) return general();
    const start = scanner.starts[slot] ?? 0;
    return span.bytes[start] === QUOTE
      ? key.set(span.bytes, start + 1, (scanner.ends[slot] ?? 0) - 1)
      : general();
  };
}
