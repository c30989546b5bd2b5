import type { Definition } from "../ledger/entries.ts";
import { needsValue } from "../plan/declare-pipeline.ts";
import { Span } from "../runtime/bytes.ts";
import { RecordContent } from "../runtime/record.ts";
import { compileCondition } from "../sql/evaluate.ts";
import { readsValue } from "../sql/expression.ts";
import { compileKey, compileProjection } from "../sql/output.ts";
import type { Query } from "../sql/query.ts";
import type { Frame } from "../sql/row.ts";

const NULL = new Span();

/** Whether the frame's row, a tombstone or not, gets past WHERE. */
export function compileFilter(query: Query, { tombstones }: Definition, frame: Frame): () => boolean {
  const { value } = frame.row(0).record;
  const where = query.where ? compileCondition(query.where, frame) : () => true;
  const drops = tombstones === "Drop" || (tombstones === undefined && needsValue(query));
  const passesTombstone =
    drops || query.grouping ? () => false : readsValue(query.where) ? () => true : where;
  return () => (value.isNull ? passesTombstone() : where()) === true;
}

/** Turns the frame's row into an output, valid until the next call, or into nothing. May throw `EvaluationError`. */
export function compileTransform(
  query: Query,
  definition: Definition,
  frame: Frame,
): () => RecordContent | undefined {
  const { record } = frame.row(0);
  const passes = compileFilter(query, definition, frame);
  const deleteWhen = query.deleteWhen && compileCondition(query.deleteWhen, frame);
  const key = compileKey(query.key, frame);
  const project = compileProjection(query.columns, frame);

  const output = new RecordContent();
  output.headers = record.headers;
  const emit = (value: Span): RecordContent => {
    output.key = key();
    output.value = value;
    output.timestamp = record.timestamp;
    return output;
  };

  return () => {
    if (record.value.isNull) return passes() ? emit(NULL) : undefined;
    if (deleteWhen?.() === true) return emit(NULL);
    return passes() ? emit(project()) : undefined;
  };
}
