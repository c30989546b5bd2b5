/** Looks inside objects and arrays, by the rules of PostgreSQL's `jsonb`. */
import { budget } from "../budget.ts";
import { EvaluationError } from "../errors.ts";
import { printed, trimmed } from "../numbers.ts";
import { Composite, isNumeric, type Value } from "../value.ts";
import { decodeValue } from "./decode.ts";
import { indexIn, isNested, jsonOf, stringIn } from "./edit.ts";
import { quoted } from "./encode.ts";
import { itemsOf, membersOf } from "./text.ts";
import { OPEN_ARRAY, OPEN_OBJECT } from "./tokens.ts";

/** Each object or array among one array's items may have to be tried against each of the other's. */
export const MAX_CONTAINMENT_BYTES = 32 * 1024 * 1024;
/** What one comparison costs beside its bytes. */
const STEP_BYTES = 256;

export function valueAt(value: NonNullable<Value>, path: readonly (string | null)[]): Value {
  if (!(value instanceof Composite)) return path.length === 0 ? value : null;
  let json: Buffer | undefined = value.json;
  for (const step of path) {
    if (step === null || !isNested(json)) return null;
    if (json[0] === OPEN_OBJECT) json = membersOf(json).get(step);
    else json = Number.isNaN(indexIn(step)) ? undefined : itemsOf(json).at(indexIn(step));
    if (json === undefined) return null;
  }
  return decodeValue(json);
}

/** What `?` finds: an object's names, an array's strings, or a string itself. */
export function keysOf(value: NonNullable<Value>): { has(key: string): boolean } {
  if (!(value instanceof Composite)) return new Set([value]);
  return value.isArray ? new Set(itemsOf(value.json).map(stringIn)) : membersOf(value.json);
}

export function contains(whole: NonNullable<Value>, part: NonNullable<Value>): boolean {
  let left = MAX_CONTAINMENT_BYTES;
  const holds = (outer: Buffer, inner: Buffer): boolean => {
    left -= outer.length + inner.length + STEP_BYTES;
    budget.spendWork(60);
    if (left < 0) throw new EvaluationError("the two values are too large to search one for the other");
    if (!isNested(outer) && !isNested(inner)) return scalarKey(outer) === scalarKey(inner);
    if (outer[0] !== inner[0]) return false;
    if (outer[0] === OPEN_OBJECT) {
      const members = membersOf(outer);
      return membersOf(inner)
        .entries()
        .every(([name, json]) => {
          const member = members.get(name);
          return member !== undefined && holds(member, json);
        });
    }
    const items = itemsOf(outer);
    const nested = items.filter(isNested);
    const scalars = new Set(items.filter((item) => !isNested(item)).map(scalarKey));
    return itemsOf(inner).every((json) =>
      isNested(json) ? nested.some((item) => holds(item, json)) : scalars.has(scalarKey(json)),
    );
  };
  const [outer, inner] = [jsonOf(whole), jsonOf(part)];
  // At the top, and only there, an array contains each of its scalars.
  const bare = outer[0] === OPEN_ARRAY && !isNested(inner);
  return holds(outer, bare ? Buffer.from(`[${inner.toString()}]`) : inner);
}

/** The same for equal scalars, however they are spelt. */
function scalarKey(json: Buffer): string {
  const value = decodeValue(json);
  return isNumeric(value)
    ? printed(trimmed(value))
    : typeof value === "string"
      ? quoted(value)
      : JSON.stringify(value);
}
