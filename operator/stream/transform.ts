import type { Filter, Projection } from "../plan/graph.ts";
import { Span } from "../runtime/bytes.ts";
import { RecordContent } from "../runtime/record.ts";
import { compileCondition } from "../sql/evaluate.ts";
import { compileKey, compileProjection } from "../sql/output.ts";
import type { Frame } from "../sql/row.ts";

const NULL = new Span();

/** Whether the frame's row, a tombstone or not, gets past WHERE. */
export function compileFilter(filter: Filter, frame: Frame): () => boolean {
  const { value } = frame.row(0).record;
  const where = filter.where ? compileCondition(filter.where, frame) : () => true;
  const passesTombstone = { Drop: () => false, Pass: () => true, Test: where }[filter.tombstones];
  return () => (value.isNull ? passesTombstone() : where()) === true;
}

/** Turns the frame's row into an output, valid until the next call, or into nothing. May throw `EvaluationError`. */
export function compileTransform(
  filter: Filter,
  projection: Projection,
  frame: Frame,
): () => RecordContent | undefined {
  const { record } = frame.row(0);
  const passes = compileFilter(filter, frame);
  const deleteWhen = projection.deleteWhen && compileCondition(projection.deleteWhen, frame);
  const key = projection.passes?.key ? () => record.original.key : compileKey(projection.key, frame);
  const project = projection.passes?.value
    ? () => record.original.value
    : compileProjection(projection.columns, frame);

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
