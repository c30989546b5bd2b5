import { compileCondition, compileExpression, type Evaluator } from "../../../sql/evaluate.ts";
import type { Aggregate, Grouping } from "../../../sql/query.ts";
import type { Frame } from "../../../sql/row.ts";

/** What a window reads of the row in a frame. */
export interface Terms {
  keys: Evaluator[];
  aggregates: Aggregate[];
  /** For each aggregate, the row's value, or NULL if it leaves the row out. */
  inputs: Evaluator[];
}

export function compileTerms({ keys, aggregates }: Grouping, frame: Frame): Terms {
  const inputs = aggregates.map(({ argument, filter }): Evaluator => {
    const read = compileExpression(argument, frame);
    const holds = filter && compileCondition(filter, frame);
    return holds ? () => (holds() === true ? read() : null) : read;
  });
  return { keys: keys.map((key) => compileExpression(key, frame)), aggregates, inputs };
}

/** The start of the earliest window that has `time`. */
export const firstStartAround = (
  time: number,
  { sizeMs, advanceMs }: { sizeMs: number; advanceMs: number },
): number => (Math.floor((time - sizeMs) / advanceMs) + 1) * advanceMs;
