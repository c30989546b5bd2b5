/** The stateless work that follows a relational query's operator. */
import { Span } from "../../runtime/bytes.ts";
import { budget } from "../../sql/budget.ts";
import { compileCondition } from "../../sql/evaluate.ts";
import { compileProjection } from "../../sql/output.ts";
import type { Operation, Origin } from "../../sql/relational/relation.ts";
import type { Frame, Row } from "../../sql/row.ts";
import type { Expansion } from "../collector.ts";
import { compilePrecondition } from "../precondition.ts";
import { compileItems } from "../unnest.ts";
import { compileRowKey } from "./row-key.ts";

type Of<Kind extends Operation["kind"]> = Extract<Operation, { kind: Kind }>;

const NO_FIELDS = Span.of(Buffer.from("{}"));

/** While the result visits a row, the frame holds it. Without arrays, it still does afterwards. */
export function compileOperations(operations: Operation[], frame: Frame): Expansion {
  const [first, ...rest] = operations;
  if (first === undefined) return (visit) => visit();
  if (first.kind === "unnest") return compileArrays(operations, frame);
  const next = compileOperations(rest, frame);
  if (first.kind === "filter") {
    const holds = compileCondition(first.where, frame);
    return (visit) => holds() !== true || next(visit);
  }
  const project = compileRecord(first, frame);
  return (visit) => (project(), next(visit));
}

function compileArrays(operations: Operation[], frame: Frame): Expansion {
  const count = operations.findIndex(({ kind }) => kind !== "unnest");
  const arrays = operations.slice(0, count < 0 ? undefined : count) as Of<"unnest">[];
  const { where, atHand } = arrays[0] as Of<"unnest">;
  const mayPass = compilePrecondition([where], (input) => atHand.includes(input), frame);
  const eachItem = compileItems(
    arrays.map(({ unnest }) => unnest),
    frame,
  );
  const next = compileOperations(operations.slice(arrays.length), frame);
  return (visit) => {
    const held = budget.bytes;
    const goesOn = !mayPass() || eachItem(() => next(visit));
    budget.bytes = held;
    return goesOn;
  };
}

/** The record has the place, the timestamp and the headers of the one that it comes from. */
function compileRecord({ input, columns, key, from }: Of<"project">, frame: Frame): () => void {
  const row = frame.row(input);
  const { record } = row;
  const copied = typeof columns === "number" ? frame.row(columns).record.value : undefined;
  const valueOf =
    typeof columns === "number"
      ? () => (copied?.isNull === false ? copied : NO_FIELDS)
      : compileProjection(columns, frame);
  const keyOf = compileRowKey(key, frame);
  const findOrigin = compileOrigin(from, frame);
  return () => {
    const origin = findOrigin().row.record;
    record.value.point(valueOf());
    record.key.point(keyOf());
    record.headers.point(origin.headers);
    record.partition = origin.partition;
    record.offset = origin.offset;
    record.timestamp = origin.timestamp;
    row.reset();
  };
}

/** Finds the first of some rows that is no missing side of a join. */
export function compileOrigin(origins: readonly Origin[], frame: Frame): () => { row: Row; source: number } {
  const rows = origins.map(({ input, source }) => ({ row: frame.row(input), source }));
  const [first] = rows as [(typeof rows)[number]];
  return () =>
    first.row.record.value.isNull ? (rows.find(({ row }) => !row.record.value.isNull) ?? first) : first;
}
