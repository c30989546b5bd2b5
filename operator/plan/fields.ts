/** The fields that a query reads of each of its sources. */
import type { Expression } from "../sql/expression.ts";
import type { Query } from "../sql/query.ts";

export interface FieldRead {
  /** Up to the first subscript of an array. */
  path: string[];
  /** Where the field's value picks a member of something else, as `id` does in `after->id`: the name of that. */
  picksFrom?: string;
}

export const fieldsRead = (query: Query, source: number): FieldRead[] =>
  fieldsIn(expressionsOf(query), source);

/** `source` is a row of the frame. */
export function fieldsIn(expressions: (Expression | undefined)[], source: number): FieldRead[] {
  const found = new Map<string, FieldRead>();
  const visit = (expression: Expression | undefined, picksFrom?: string): void => {
    if (expression?.kind === "field" && expression.input === source && expression.part === "value") {
      const subscript = expression.path.findIndex((step) => typeof step === "number");
      const path = expression.path.slice(0, subscript < 0 ? undefined : subscript) as string[];
      const key = JSON.stringify(path);
      if (path.length > 0) found.set(key, { path, picksFrom: picksFrom ?? found.get(key)?.picksFrom });
    }
    if (expression === undefined || !("operands" in expression)) return;
    const [container, step] = [expression.operands.at(0), expression.operands.at(1)];
    const isMember = container && step && expression.label === `${container.label}[${step.label}]`;
    for (const operand of expression.operands)
      visit(operand, isMember && operand === step ? container.label : undefined);
  };
  for (const expression of expressions) visit(expression);
  return [...found.values()];
}

/** Those that decide which rows there are come first. */
function expressionsOf(query: Query): (Expression | undefined)[] {
  const { sources, join, unnests, where, deleteWhen, identity = [], grouping, columns = [], key } = query;
  return [
    ...sources.map(({ eventTime }) => eventTime),
    ...[join?.on, where, deleteWhen],
    ...unnests.map(({ array }) => array),
    ...identity,
    ...(grouping?.keys ?? []),
    ...(grouping?.aggregates.flatMap(({ argument, filter }) => [argument, filter]) ?? []),
    ...columns.map((column) => ("spread" in column ? column.spread : column.expression)),
    key,
  ];
}
