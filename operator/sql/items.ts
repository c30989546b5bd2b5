/** What a query sees of a function that gives rows. */
import type { Alias, FuncCall } from "libpg-query";
import { castTo } from "./casts.ts";
import { EvaluationError, QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { call, invoke } from "./functions/call.ts";
import { ARRAY_ELEMENTS, rowFunctionNamed } from "./functions/rows.ts";
import { member } from "./members.ts";
import { cast, literal, quotedText, strict } from "./operators.ts";
import { itemValue, type ItemBinding } from "./scope.ts";
import { lastName } from "./syntax.ts";
import { refuseDecoration } from "./unsupported.ts";
import type { SqlType } from "./value.ts";

export interface Items {
  /** The row of the frame that holds the item. */
  input: number;
  /** A JSON array of the rows. */
  array: Expression;
  item: Expression;
  /** If an item is several columns. */
  columns?: [name: string, value: Expression][];
}

export function itemsOfCall(node: FuncCall, operands: Expression[], input: number): Items {
  const name = lastName(node.funcname);
  const found = rowFunctionNamed(name);
  const [first] = operands as [Expression];
  try {
    if (found === undefined) {
      if (operands.length !== 1) throw new QueryError(`${name} takes one array`);
      const array = quotedText(first) === undefined ? first : cast(first, castTo("jsonb", []), "jsonb");
      return { input, array, item: itemValue(input, name.endsWith("_text")) };
    }
    const refusal = refuseDecoration(node, true);
    if (refusal !== undefined) throw refusal;
    const array = call(
      name,
      [found.definition],
      operands.map((operand) => ({ operand })),
    );
    const [item, gives] = [itemValue(input, false), found.gives(first)];
    if (typeof gives === "string") return { input, array, item: typed(item, gives) };
    const column = (key: string): Expression => member(item, literal(key, "text"));
    return {
      input,
      array,
      item,
      columns: Object.entries(gives).map(([key, type]) => [key, typed(column(key), type)]),
    };
  } catch (error) {
    if (!(error instanceof QueryError || error instanceof EvaluationError)) throw error;
    throw new QueryError(error.message, node.location);
  }
}

/** A field is always `any`, so a typed column must not be one. */
function typed(field: Expression, type: SqlType): Expression {
  return type === "any" ? field : strict(type, field.label, [field], (value) => value);
}

/** The names of a call in FROM. */
export function bindItems(called: string, items: Items, alias?: Alias, ordinal?: Expression): ItemBinding {
  const name = alias?.aliasname ?? called;
  const isElements = ARRAY_ELEMENTS.test(called);
  const own = items.columns ?? [[isElements ? "value" : name, items.item]];
  const all: typeof own = ordinal === undefined ? own : [...own, ["ordinality", ordinal]];
  const given = (alias?.colnames ?? []).map((it) => lastName([it]));
  const columns = new Map(all.map(([column, value], at) => [given[at] ?? column, value]));
  const members = [...columns].flatMap(([column, value]) => [literal(column, "text"), value]);
  return {
    alias: name,
    item: items.columns ? invoke("jsonb_build_object", members) : items.item,
    columns,
    named: !isElements || alias === undefined || "colnames" in alias,
  };
}
