import type { EvaluationError } from "../errors.ts";
import type { Expression } from "../expression.ts";
import type { SqlType, Value } from "../value.ts";
import type { Parameter } from "./parameters.ts";

/** An expression and the JSON that it writes. "differs" marks one that PostgreSQL refuses or answers otherwise. */
export type Example = readonly [sql: string, result: string, postgres?: "differs"];

interface Entry {
  /** A function's names, or an operator's sign. */
  names: readonly string[];
  /** How to write it, for the reference page and for messages. */
  usage: string;
  means: string;
  example: Example;
  /** For a type that no value shows: it is a candidate only for these operands, and then has no rival. */
  when?: (operands: Expression[]) => boolean;
}

interface Strict<Values extends unknown[]> {
  returns: SqlType | ((operands: Expression[]) => SqlType);
  /** Sees NULL only where a parameter is `nullable`. For any other the result is NULL. */
  apply: (...values: Values) => Value;
  /** Refuses literals that cannot go together. It sees `undefined` for any other operand. */
  check?: (values: Partial<Values>, operands: Expression[]) => void;
  /** A better expression than `apply` for these operands, if there is one. */
  shortcut?: (operands: Expression[], label: string) => Expression | undefined;
  /** The error for values that no definition accepts. */
  refuse?: (values: NonNullable<Value>[]) => EvaluationError;
  /** The parameters' names, if they can be given by name. One that is left out is then 0. */
  keywords?: readonly string[];
}

/** For whatever sees NULL, or depends on more than its operands' values. */
interface Built {
  build: (operands: Expression[], label: string) => Expression;
}

/** One way to call a function or operator. Of several with one name, the first that fits wins. */
export type Definition = Entry & { takes: readonly Parameter[] } & (Strict<unknown[]> | Built);

export interface Family {
  title: string;
  /** Markdown, for the reference page. */
  notes: string;
  definitions: readonly Definition[];
}

/** Ties the types of `apply` to the parameters. */
export function define<Values extends unknown[]>(
  definition: Entry & { takes: { [At in keyof Values]: Parameter<Values[At]> } } & (
      Strict<NoInfer<Values>> | Built
    ),
): Definition {
  return definition as unknown as Definition;
}
