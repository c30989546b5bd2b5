import { mendedEventTime } from "../../plan/event-time.ts";
import { MAX_INSTANT_MS, parseInstant } from "../../runtime/time.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { compileExpression } from "../../sql/evaluate.ts";
import { unlessInvalid } from "../../sql/functions/formatting.ts";
import type { EventTime } from "../../sql/query.ts";
import type { Frame } from "../../sql/row.ts";
import { parseTime } from "../../sql/time/spellings.ts";
import { describeType, Instant, isNumeric, type Value } from "../../sql/value.ts";
import type { Fault } from "../admission.ts";

/** A cast would read 20260315 as a date, where it may as well be milliseconds. */
const DIGITS = /^\s*\d+\s*$/;

/** Reads the event time of the record in the row `input`. The fault is returned, since WHERE may yet drop the record. */
export function compileEventTime(
  expression: EventTime | undefined,
  frame: Frame,
  input = 0,
): () => number | Fault {
  const invalid = (fault: string): Fault => ({
    reason: "InvalidEventTime",
    message: `${expression?.label ?? "_time"}: the event time ${fault}`,
  });
  const checked = (ms: number): number | Fault =>
    ms >= 0 && ms <= MAX_INSTANT_MS ? ms : invalid("is outside the years 1970 to 9999");
  const { record } = frame.row(input);
  if (expression === undefined)
    return () => (record.timestamp === -1 ? invalid("is missing") : checked(record.timestamp));

  const evaluate = compileExpression(expression, frame);
  return () => {
    try {
      const value = evaluate();
      const ms = millisecondsOf(value);
      if (ms !== undefined) {
        const unit = ms > MAX_INSTANT_MS && isNumeric(value) ? finerUnitOf(ms) : undefined;
        if (unit === undefined) return checked(ms);
        const remedy = mendedEventTime(expression, ` / ${unit.perMs}`);
        return invalid(`is past the year 9999, and looks like ${unit.name}; ${remedy}`);
      }
      if (value === null) return invalid("is missing");
      const fact = `is ${describeType(value)} that is neither a time nor a number of milliseconds`;
      if (typeof value !== "string") return invalid(fact);
      return invalid(
        DIGITS.test(value)
          ? `${fact}; to read it as a time, ${mendedEventTime(expression, "::bigint")}`
          : `${fact}; give its template in spec.eventTime, as in to_timestamp(created, 'DD/MM/YYYY HH24:MI'), and raise spec.rebuild`,
      );
    } catch (error) {
      if (error instanceof EvaluationError) return error;
      throw error;
    }
  };
}

const FINER_UNITS = [
  { name: "microseconds", perMs: 1000 },
  { name: "nanoseconds", perMs: 1_000_000 },
];

function finerUnitOf(time: number): (typeof FINER_UNITS)[number] | undefined {
  return FINER_UNITS.find(({ perMs }) => time / perMs < 1e13);
}

function millisecondsOf(value: Value): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value === "string") return millisecondsIn(value);
  if (value instanceof Instant) return value.ms;
  return isNumeric(value) ? Math.floor(Number(value.toString())) : undefined;
}

/** A cast reads RFC 3339 too, but refuses a year out of range, which would then pass for no time at all. */
function millisecondsIn(text: string): number | undefined {
  return (
    parseInstant(text) ??
    (DIGITS.test(text) ? undefined : unlessInvalid(() => parseTime(text, "timestamptz")?.ms))
  );
}
