/** Builds and changes objects and arrays. What is only carried over keeps its text and its order. */
import { ByteWriter } from "../../runtime/bytes.ts";
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { requireRoom } from "../size.ts";
import { Composite, type Value } from "../value.ts";
import { depthOf, itemsOf, membersOf } from "./text.ts";
import { decodeValue, SpeltNumber } from "./decode.ts";
import { quoted, writeJson } from "./encode.ts";
import { MAX_JSON_DEPTH } from "./scanner.ts";
import { CLOSE_ARRAY, CLOSE_OBJECT, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from "./tokens.ts";

const LETTER_N = 0x6e;

export const isNested = (json: Buffer): boolean => json[0] === OPEN_OBJECT || json[0] === OPEN_ARRAY;

export const stringIn = (json: Buffer): string | undefined =>
  json[0] === QUOTE ? (decodeValue(json) as string) : undefined;

export function jsonOf(value: Value): Buffer {
  if (value instanceof Composite) return value.json;
  if (value instanceof SpeltNumber) return Buffer.from(value.spelling);
  const out = new ByteWriter(32);
  writeJson(out, value);
  return out.view();
}

/** A value's JSON, to stand one level further in. */
export function nestedJsonOf(value: Value): Buffer {
  return fitting(jsonOf(value), 1);
}

function fitting(json: Buffer, levels: number): Buffer {
  const room = MAX_JSON_DEPTH - levels;
  if (json.length >= 2 * (room + 1) && depthOf(json) > room) {
    throw new EvaluationError(`the result nests deeper than the limit of ${MAX_JSON_DEPTH} levels`);
  }
  return json;
}

export function objectFrom(members: Iterable<[string, Buffer]>): Composite {
  const out = new ByteWriter();
  out.byte(OPEN_OBJECT);
  for (const [name, json] of members) {
    out.text(`${out.length > 1 ? "," : ""}${quoted(name)}:`);
    requireRoom(out.length + json.length + 1);
    budget.spendWork(80 + json.length / 4);
    out.copy(json);
  }
  out.byte(CLOSE_OBJECT);
  return new Composite(out.view());
}

export function arrayFrom(items: Iterable<Buffer>): Composite {
  const out = new ByteWriter();
  out.byte(OPEN_ARRAY);
  for (const json of items) {
    if (out.length > 1) out.byte(COMMA);
    requireRoom(out.length + json.length + 1);
    budget.spendWork(15 + json.length / 4);
    out.copy(json);
  }
  out.byte(CLOSE_ARRAY);
  return new Composite(out.view());
}

/** Two objects merge, and the right one's members win. Otherwise the two make one array. */
export function merge(a: NonNullable<Value>, b: NonNullable<Value>): Composite {
  if (a instanceof Composite && b instanceof Composite && !a.isArray && !b.isArray) {
    return objectFrom(new Map([...membersOf(a.json), ...membersOf(b.json)]));
  }
  return arrayFrom(
    [a, b].flatMap((it) => (it instanceof Composite && it.isArray ? itemsOf(it.json) : [nestedJsonOf(it)])),
  );
}

/** Without an object's members of these names, or an array's strings that equal one. */
export function withoutKeys({ json, isArray }: Composite, keys: readonly (string | null)[]): Composite {
  const unwanted = new Set<string | null | undefined>(keys);
  if (isArray) return arrayFrom(itemsOf(json).filter((item) => !unwanted.has(stringIn(item))));
  return objectFrom(
    membersOf(json)
      .entries()
      .filter(([name]) => !unwanted.has(name)),
  );
}

/** A path's step as an array's index, or NaN. */
export const indexIn = (step: string): number => {
  budget.spendWork(20 + step.length / 2);
  return /^\s*[+-]?\d+$/.test(step) ? Number(step) : NaN;
};

export function withoutPath(container: Composite, path: readonly (string | null)[]): Composite {
  const [step, ...rest] = path.slice(0, MAX_JSON_DEPTH + 1);
  if (step === undefined) return container;
  if (step === null) throw new EvaluationError("a step of the path is NULL");
  const descend = (json: Buffer): Buffer =>
    isNested(json) ? withoutPath(new Composite(json), rest).json : json;
  if (container.isArray) {
    const items = itemsOf(container.json);
    if (items.length === 0) return container;
    const index = indexIn(step);
    if (Number.isNaN(index))
      throw new EvaluationError("a step of the path into an array is not a whole number");
    const item = items.at(index);
    if (item === undefined) return container;
    return arrayFrom(rest.length === 0 ? items.toSpliced(index, 1) : items.with(index, descend(item)));
  }
  const members = membersOf(container.json);
  const member = members.get(step);
  if (member === undefined) return container;
  if (rest.length === 0) members.delete(step);
  else members.set(step, descend(member));
  return objectFrom(members);
}

/** Without the members that are null, at any depth. An array's nulls stay. */
export function withoutNulls({ json, isArray }: Composite): Composite {
  const strip = (part: Buffer): Buffer => (isNested(part) ? withoutNulls(new Composite(part)).json : part);
  if (isArray) return arrayFrom(itemsOf(json).map(strip));
  const members = membersOf(json)
    .entries()
    .filter(([, part]) => part[0] !== LETTER_N);
  return objectFrom(members.map(([name, part]): [string, Buffer] => [name, strip(part)]));
}

/** How `withPath` treats what is there, and what is not. */
export type Placing = "replace" | "replace or add" | "insert before" | "insert after";

/** Only the last step may be missing. An index past either end of an array adds the value at that end. */
export function withPath(
  container: Composite,
  path: readonly (string | null)[],
  value: Buffer,
  placing: Placing,
  depth = 1,
): Composite {
  const step = path[depth - 1];
  if (step === undefined) return container;
  if (step === null) throw new EvaluationError("a step of the path is NULL");
  const isLast = depth === path.length;
  const adds = isLast && placing !== "replace";
  const inserts = isLast && placing.startsWith("insert");
  const changed = (json: Buffer): Buffer => {
    if (isLast) return fitting(value, depth);
    if (path[depth] === null) throw new EvaluationError("a step of the path is NULL");
    return isNested(json) ? withPath(new Composite(json), path, value, placing, depth + 1).json : json;
  };
  if (!container.isArray) {
    const members = membersOf(container.json);
    const member = members.get(step);
    if (member === undefined && !adds) return container;
    if (member !== undefined && inserts) throw new EvaluationError("the key is there already; use jsonb_set");
    return objectFrom(members.set(step, changed(member ?? value)));
  }
  const items = itemsOf(container.json);
  if (items.length === 0 && depth === 1 && placing === "replace") return container;
  const index = indexIn(step);
  if (Number.isNaN(index))
    throw new EvaluationError("a step of the path into an array is not a whole number");
  const item = items.at(index);
  if (item === undefined) return adds ? arrayFrom(items.toSpliced(index, 0, changed(value))) : container;
  const place = (index < 0 ? index + items.length : index) + Number(inserts && placing === "insert after");
  return arrayFrom(items.toSpliced(place, inserts ? 0 : 1, changed(item)));
}
