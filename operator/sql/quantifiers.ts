/** `value = ANY (array)` and `ALL`, with any operator that gives a boolean. */
import { budget } from "./budget.ts";
import { EvaluationError, QueryError } from "./errors.ts";
import { compileCondition } from "./evaluate.ts";
import type { Expression } from "./expression.ts";
import { parseTextArray } from "./json/array-literal.ts";
import { decodeValue } from "./json/decode.ts";
import { everyItem, itemsOf } from "./json/text.ts";
import { asJson, expect, expression, literal, quotedLiteral, total } from "./operators.ts";
import { Frame } from "./row.ts";
import { Composite, describeType, type Value } from "./value.ts";

/** Units of work. */
const ITEM_COST = 30;

/** The items of `'{a,b}'`, each as if it stood in quotes of its own. */
export function literalItems(text: string): Expression[] {
  return itemsOf(parseTextArray(text).json).map((json) => {
    const item = decodeValue(json);
    return typeof item === "string" ? quotedLiteral(item) : literal(null, "any");
  });
}

/** For an array that only the record gives. As in AND and OR, an item's failure counts only if no other item decides. */
export function quantified(
  quantifier: "ANY" | "ALL",
  left: Expression,
  given: Expression,
  test: (value: Expression, item: Expression) => Expression,
): Expression {
  const array = asJson(given);
  if (array.type !== "any" && array.type !== "text[]")
    throw new QueryError(
      `${quantifier} needs an array, and ${array.label} is ${array.type}; use string_to_array`,
    );
  const condition = test(
    left.kind === "literal" ? left : expression({ kind: "cell", index: 0 }, left.type, left.label),
    expression(
      { kind: "cell", index: 1 },
      array.type === "any" ? "any" : "text",
      `${quantifier} (${array.label})`,
    ),
  );
  const frame = new Frame([]);
  const holds = compileCondition(expect("boolean", condition), frame);
  const deciding = quantifier === "ANY";

  const search = (value: Value, { json }: Composite): boolean | null => {
    let result: boolean | null = !deciding;
    let failure: EvaluationError | undefined;
    const isDecided = !everyItem(json, (start, end) => {
      budget.spendWork(ITEM_COST);
      try {
        frame.cells = [value, decodeValue(json, start, end)];
        const answer = holds();
        if (answer === null) result = null;
        return answer !== deciding;
      } catch (error) {
        if (!(error instanceof EvaluationError) || error.reason === "TooCostly") throw error;
        failure ??= error;
        return true;
      } finally {
        frame.cells = [];
      }
    });
    if (!isDecided && failure !== undefined) throw failure;
    return isDecided ? deciding : result;
  };
  return total("boolean", condition.label, [left, array], (value, items) => {
    if (items === null) return null;
    if (items instanceof Composite && items.isArray) return search(value, items);
    throw new EvaluationError(`${quantifier} needs an array, and this is ${describeType(items)}`);
  });
}
