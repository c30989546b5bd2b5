import type { Filter } from "../plan/graph.ts";
import { budget } from "../sql/budget.ts";
import { EvaluationError } from "../sql/errors.ts";
import { compileExpression } from "../sql/evaluate.ts";
import { inputsOf } from "../sql/expression.ts";
import { everyItem } from "../sql/json/text.ts";
import type { Unnest } from "../sql/query.ts";
import type { Frame } from "../sql/row.ts";
import { Composite, describeType } from "../sql/value.ts";
import type { Expansion } from "./collector.ts";
import { clearRow } from "./message.ts";
import { compilePrecondition } from "./precondition.ts";

/** Units of work. */
const ROW_COST = 50;

let finishedRows = 0;

/** The rows that a query's arrays make of the frame's first `sources` rows. Nothing if it has no arrays. */
export function compileExpansion(
  { unnests, where }: Filter,
  sources: number,
  frame: Frame,
): Expansion | undefined {
  if (unnests.length === 0) return undefined;
  // A record that WHERE drops may have anything in place of the array.
  const mayPass = compilePrecondition([where], (input) => input < sources, frame);
  const expand = compileItems(unnests, frame);
  const { value } = frame.row(0).record;
  return (visit) => {
    const held = budget.bytes;
    try {
      if (!value.isNull) return !mayPass() || expand(visit);
    } finally {
      budget.bytes = held;
    }
    for (const { input } of unnests) clearRow(frame.row(input));
    return visit();
  };
}

/** Every combination of the arrays' items. */
export function compileItems(unnests: Unnest[], frame: Frame): Expansion {
  const read = new Set(unnests.flatMap(({ array }) => [...inputsOf(array)]));
  return unnests.reduceRight<Expansion>(
    (inner, unnest) => eachItem(unnest, read.has(unnest.input), frame, inner),
    (visit) => {
      finishedRows = (finishedRows + 1) | 0;
      budget.spendWork(ROW_COST);
      return visit();
    },
  );
}

/** `isRead` says whether a later array reads this one's items. */
function eachItem(
  { array, input, keepsEmpty }: Unnest,
  isRead: boolean,
  frame: Frame,
  inner: Expansion,
): Expansion {
  const evaluate = compileExpression(array, frame);
  const row = frame.row(input);
  const { record } = row;
  return (visit) => {
    const value = evaluate();
    if (value !== null && !(value instanceof Composite && value.isArray))
      throw new EvaluationError(
        `${array.label}: jsonb_array_elements needs an array, and this is ${describeType(value)}`,
      );
    clearRow(row);
    const [held, rowsBefore] = [budget.bytes, finishedRows];
    let count = 0;
    let goesOn = true;
    if (value !== null) {
      everyItem(value.json, (start, end) => {
        record.key.set(value.json, start, end);
        record.offset = ++count;
        row.reset();
        goesOn = inner(visit);
        budget.bytes = held;
        if (row.key.isScanned) budget.spendWork(end - start);
        // If the later arrays gave nothing for this item without reading it, they give nothing for any.
        return goesOn && (isRead || finishedRows !== rowsBefore);
      });
    }
    return count === 0 ? !keepsEmpty || inner(visit) : goesOn;
  };
}
