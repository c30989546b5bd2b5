import type { Comparison } from "./compare.ts";
import type { Path } from "./json/fields.ts";
import type { SqlType, Value } from "./value.ts";

/** A checked expression, reduced to the few forms that the compiler knows. */
export type Expression = Form & {
  type: SqlType;
  /** How an error message names it. */
  label: string;
  /** The query says that it is JSON, so a string in it is not text. A field may be either. */
  isJsonb?: true;
  /** It is what `array_agg` gives, so its subscripts count from 1. */
  isArray?: true;
};

export type Part = "key" | "value" | "envelope";

export type Form =
  | {
      kind: "literal";
      value: Value;
      /** A quoted literal takes its type from its surroundings. */ untyped?: true;
    }
  /** A field of the key or the value, read as JSON. `input` is the row's place in the frame. */
  | { kind: "field"; input: number; part: Part; path: Path }
  /** The whole key or value as UTF-8 text. */
  | { kind: "text"; input: number; part: Part }
  | { kind: "absent"; input: number; part: Part }
  | { kind: "header"; input: number; name: string }
  | { kind: "coordinate"; input: number; name: "_time" | "_partition" | "_offset" }
  /** One of a group's values: a bound of its window, a GROUP BY term or an aggregate. */
  | { kind: "cell"; index: number }
  | { kind: "and" | "or" | "coalesce"; operands: Expression[] }
  | { kind: "compare"; operator: Comparison; operands: [Expression, Expression] }
  /** Conditions and results in turn, and last the result for no match. */
  | { kind: "case"; operands: Expression[] }
  /** A function that gives NULL when an operand is NULL. */
  | { kind: "strict"; apply: (...values: NonNullable<Value>[]) => Value; operands: Expression[] }
  /** A function that sees NULL operands too. */
  | { kind: "total"; apply: (...values: Value[]) => Value; operands: Expression[] };

export function readsValue(expression: Expression | undefined): boolean {
  if (expression === undefined) return false;
  if (expression.kind === "field" || expression.kind === "text") return expression.part === "value";
  return "operands" in expression && expression.operands.some(readsValue);
}

/** Whether the expression is the record's whole value, as `_value` and `*` are. */
export function isWholeValue(expression: Expression): boolean {
  return expression.kind === "field" && expression.part === "value" && expression.path.length === 0;
}

/** The rows of the frame that the expression reads. */
export function inputsOf(expression: Expression, found = new Set<number>()): Set<number> {
  if ("input" in expression) found.add(expression.input);
  if ("operands" in expression) for (const operand of expression.operands) inputsOf(operand, found);
  return found;
}

/** The outermost expressions in any structure of lists and objects. */
export function expressionsIn(structure: unknown): Expression[] {
  if (typeof structure !== "object" || structure === null) return [];
  const isExpression = "type" in structure && "label" in structure;
  return isExpression ? [structure as Expression] : Object.values(structure).flatMap(expressionsIn);
}

/** The conditions that must all hold for this one to hold. */
export function conjunctsOf(condition: Expression | undefined): Expression[] {
  if (condition === undefined) return [];
  return condition.kind === "and" ? condition.operands.flatMap(conjunctsOf) : [condition];
}

/** Whether two expressions surely have one value. Functions count by identity, so two calls that are written alike may not. */
export function isSame(one: Expression, other: Expression): boolean {
  const parts = new Map<string, unknown>(Object.entries(other));
  const isSamePart = ([name, part]: [string, unknown]): boolean => {
    if (name === "path") return JSON.stringify(part) === JSON.stringify(parts.get(name));
    if (name !== "operands") return name === "label" || part === parts.get(name);
    const [own, others] = [part, parts.get(name)] as [Expression[], Expression[]];
    return own.length === others.length && own.every((it, at) => isSame(it, others[at] as Expression));
  };
  return one.kind === other.kind && Object.entries(one).every(isSamePart);
}
