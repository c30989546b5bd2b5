/** The aggregates that keep their values in a sorted set. */
import { ByteWriter, type Span } from "../../runtime/bytes.ts";
import { isList } from "../../sql/aggregate-call.ts";
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { identityOf } from "../../sql/json/canonical.ts";
import { toText, writeJson } from "../../sql/json/encode.ts";
import { fromStored } from "../../sql/json/stored.ts";
import { fromDouble, toDouble } from "../../sql/number/float.ts";
import type { Aggregate } from "../../sql/query.ts";
import { bytesKey, reversed, sortKeyOf } from "../../sql/sort-key.ts";
import { Composite, type Numeric, type Value } from "../../sql/value.ts";
import { MAX_ROW_BYTES } from "../flow/emitter.ts";
import type { Item } from "../state/sorted-set.ts";

const ASCENDING = { descending: false, nullsFirst: false };
const WORK_PER_ITEM = 1500;

export const inputIn = ({ bytes, start, end }: Span): unknown[] =>
  JSON.parse(bytes.toString("utf8", start, end)) as unknown[];
export const valueIn = ({ payload }: Item): Value => fromStored(inputIn(payload)[0]);

/** Where an input lies in its aggregate's set. Without DISTINCT, equal values that are written differently lie apart. */
export function sortOf({ name, distinct, order }: Aggregate, input: unknown[]): string {
  const [value = null, ...terms] = input.map(fromStored);
  const placed = terms.map((term, at) => sortKeyOf(term, order[at] ?? ASCENDING)).join("");
  const textKey = (text: string): string => bytesKey(Buffer.from(text));
  if (value instanceof Composite)
    return `${placed}\xfe${textKey(distinct ? identityOf(value) : toText(value))}`;
  const descending = name === "max" || (!isList(name) && order[0]?.descending === true);
  const own = sortKeyOf(value, { ...ASCENDING, descending });
  return (
    placed +
    own +
    (distinct || value === null || typeof value === "string" ? "" : reversed(textKey(toText(value))))
  );
}

export function listOf({ name, distinct, parameter }: Aggregate, items: Iterable<Item>): Value {
  const [out, isText] = [new ByteWriter(), name === "string_agg"];
  let length = 0;
  for (const item of items) {
    const value = valueIn(item);
    for (let left = distinct ? 1 : item.count; left > 0; left--) {
      budget.spendWork(WORK_PER_ITEM);
      out.text(isText ? (length > 0 ? String(parameter) : "") : length > 0 ? "," : "[");
      if (isText) out.text(value as string);
      else writeJson(out, value);
      length++;
      if (out.length > MAX_ROW_BYTES)
        throw new EvaluationError(
          `the list is longer than ${MAX_ROW_BYTES} bytes; leave rows out with FILTER, or keep the top rows instead`,
        );
    }
  }
  if (length === 0 || isText) return length === 0 ? null : out.view().toString();
  out.text("]");
  return new Composite(out.view());
}

/** `count` is the number of values. */
export function percentileOf({ name, parameter }: Aggregate, items: Iterable<Item>, count: number): Value {
  const fraction = Number(parameter);
  const place =
    name === "percentile_disc" ? Math.max(0, Math.ceil(fraction * count) - 1) : fraction * (count - 1);
  let [passed, low]: [number, Value] = [0, null];
  for (const item of items) {
    budget.spendWork(WORK_PER_ITEM);
    passed += item.count;
    if (passed > Math.floor(place)) low ??= valueIn(item);
    if (passed <= Math.ceil(place)) continue;
    if (name === "percentile_disc") return low;
    const [a, b] = [toDouble(low as Numeric), toDouble(valueIn(item) as Numeric)];
    return fromDouble(a + (place - Math.floor(place)) * (b - a));
  }
  return null;
}
