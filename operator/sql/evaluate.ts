/** Compiles expressions into closures. No code is generated, so a query's text can only ever be data. */
import { decodeHeaders } from "../runtime/record.ts";
import { MAX_INSTANT_MS } from "../runtime/time.ts";
import { budget } from "./budget.ts";
import { compare } from "./compare.ts";
import { EvaluationError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { compareInPlace } from "./in-place.ts";
import { asBoolean } from "./operators.ts";
import { decodeText, type Frame, type Row } from "./row.ts";
import { lengthOf } from "./size.ts";
import { Instant, type Value } from "./value.ts";

export type Evaluator = () => Value;
export type Condition = () => boolean | null;

type Of<Kind extends Expression["kind"]> = Expression & { kind: Kind };

/** A failure that already says where in the query it happened. */
class LabelledError extends EvaluationError {}

/** Units of work. An error is dear for its stack trace. */
const COST = { branch: 10, call: 40, operand: 15, field: 15, header: 60, failure: 12_000, rethrow: 1000 };

/** Names the innermost expression that failed. What a failed expression held is let go. */
function labelled<Result>(label: string, evaluate: () => Result): () => Result {
  return () => {
    const held = budget.bytes;
    try {
      return evaluate();
    } catch (error) {
      budget.bytes = held;
      budget.noteWork(COST.rethrow);
      const bare = error instanceof EvaluationError && !(error instanceof LabelledError);
      if (!bare || error.reason === "InvalidJson") throw error;
      budget.noteWork(COST.failure);
      throw new LabelledError(`${label}: ${error.message}`, error.reason);
    }
  };
}

/** A result takes the place of its operands, which were made since the budget held `before`. */
function holding(result: Value, before = budget.bytes): Value {
  budget.bytes = before;
  const length = lengthOf(result);
  if (length > 0) {
    budget.holdBytes(length);
    // The least that the function which takes it will do.
    budget.noteWork(length >> 5);
  }
  return result;
}

/** BETWEEN, IN, CASE and NULLIF repeat their operand. Compiled anew each time, a short query would fill the memory. */
const compiled = new WeakMap<Frame, Map<Expression, Evaluator>>();

/** A result counts against the budget's bytes until the caller lets it go, or the record ends. */
export function compileExpression(expression: Expression, frame: Frame): Evaluator {
  const known = compiled.get(frame) ?? new Map<Expression, Evaluator>();
  compiled.set(frame, known);
  const evaluate = known.get(expression) ?? compileAnew(expression, frame);
  known.set(expression, evaluate);
  return evaluate;
}

export function compileCondition(expression: Expression, frame: Frame): Condition {
  const evaluate = compileExpression(expression, frame);
  if (["and", "or", "compare"].includes(expression.kind)) return evaluate as Condition;
  return labelled(expression.label, () => asBoolean(evaluate()));
}

function compileAnew(expression: Expression, frame: Frame): Evaluator {
  const { label } = expression;
  switch (expression.kind) {
    case "literal":
      return () => expression.value;
    case "field": {
      const document = frame.row(expression.input)[expression.part];
      const slot = document.scanner.want(expression.path);
      return labelled(label, () => (budget.spendWork(COST.field), holding(document.read(slot))));
    }
    case "text": {
      const span = frame.row(expression.input).record[expression.part];
      return labelled(label, () => holding(decodeText(span.view())));
    }
    case "absent": {
      const span = frame.row(expression.input).record[expression.part];
      return () => span.isNull;
    }
    case "cell":
      return () => frame.cells[expression.index] ?? null;
    case "header": {
      const { record } = frame.row(expression.input);
      const wanted = Buffer.from(expression.name);
      return labelled(label, () => {
        const headers = decodeHeaders(record.headers);
        budget.spendWork((2 * headers.length + 1) * COST.header);
        return holding(decodeText(headers.findLast(([name]) => name.equals(wanted))?.[1] ?? null));
      });
    }
    case "coordinate":
      return labelled(label, coordinate(expression.name, frame.row(expression.input)));
    case "and":
    case "or":
      return logical(expression, frame);
    case "compare":
      return comparison(expression, frame);
    case "case":
      return cases(expression.operands, frame);
    case "coalesce": {
      const operands = compileAll(expression.operands, frame);
      return () => {
        budget.noteWork(operands.length);
        return operands.reduce<Value>((found, operand) => found ?? operand(), null);
      };
    }
    case "strict":
    case "total":
      return labelled(label, call(expression, frame));
  }
}

/** The usual calls, of one operand or two, make no list. */
function call(expression: Of<"strict"> | Of<"total">, frame: Frame): Evaluator {
  const apply = expression.apply as (...values: Value[]) => Value;
  const seesNull = expression.kind === "total";
  const operands = compileAll(expression.operands, frame);
  const cost = COST.call + operands.length * COST.operand;
  const [first, second] = operands;
  if (first !== undefined && operands.length === 1) {
    return () => {
      const held = budget.bytes;
      const a = first();
      budget.spendWork(cost);
      return holding(seesNull || a !== null ? apply(a) : null, held);
    };
  }
  if (first !== undefined && second !== undefined && operands.length === 2) {
    return () => {
      const held = budget.bytes;
      const a = first();
      const b = second();
      budget.spendWork(cost);
      return holding(seesNull || (a !== null && b !== null) ? apply(a, b) : null, held);
    };
  }
  return () => {
    const held = budget.bytes;
    const values = operands.map((operand) => operand());
    budget.spendWork(cost);
    return holding(seesNull || !values.includes(null) ? apply(...values) : null, held);
  };
}

function compileAll(expressions: Expression[], frame: Frame): Evaluator[] {
  return expressions.map((expression) => compileExpression(expression, frame));
}

function coordinate(name: Of<"coordinate">["name"], { record }: Row): Evaluator {
  // The right side of a left join's null row has no offset.
  if (name === "_partition") return () => (record.offset < 0 ? null : record.partition);
  if (name === "_offset") return () => (record.offset < 0 ? null : record.offset);
  return () => {
    if (record.timestamp > MAX_INSTANT_MS) throw new EvaluationError("the timestamp is after the year 9999");
    return record.timestamp < 0 ? null : new Instant(record.timestamp);
  };
}

function comparison(expression: Of<"compare">, frame: Frame): Condition {
  const { operator, operands, label } = expression;
  const [left, right] = [compileExpression(operands[0], frame), compileExpression(operands[1], frame)];
  const general = labelled(label, () => {
    const held = budget.bytes;
    const a = left();
    const b = right();
    budget.bytes = held;
    budget.spendWork(COST.operand);
    return a === null || b === null ? null : compare(operator, a, b);
  });
  return compareInPlace(operator, operands, frame, general) ?? general;
}

/**
 * An operand's failure counts only if no other operand decides the result, whatever their order. That holds for a
 * spent budget too: a record that a guard would rule out must be dropped alike where no guard is asked.
 */
function logical({ kind, operands }: Of<"and" | "or" | "coalesce">, frame: Frame): Condition {
  const conditions = operands.map((operand) => compileCondition(operand, frame));
  const deciding = kind === "or";
  return () => {
    let result: boolean | null = !deciding;
    let failure: EvaluationError | undefined;
    for (const condition of conditions) {
      budget.noteWork(COST.branch);
      try {
        const value = condition();
        if (value === deciding) return deciding;
        if (value === null) result = null;
      } catch (error) {
        if (!(error instanceof EvaluationError)) throw error;
        failure ??= error;
      }
    }
    if (failure !== undefined) throw failure;
    return result;
  };
}

function cases(operands: Expression[], frame: Frame): Evaluator {
  const branches: { when: Condition; then: Evaluator }[] = [];
  for (let at = 0; at < operands.length; at += 2) {
    const [first, second] = operands.slice(at, at + 2) as [Expression, Expression?];
    const when = second === undefined ? () => true : compileCondition(first, frame);
    branches.push({ when, then: compileExpression(second ?? first, frame) });
  }
  return () => branches.find(({ when }) => (budget.noteWork(COST.branch), when() === true))?.then() ?? null;
}
