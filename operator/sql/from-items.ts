/** The entries of a FROM clause, one at a time. */
import type { FuncCall, JoinExpr, Node, RangeFunction, RangeVar } from "libpg-query";
import type { Analyzer } from "./analyzer.ts";
import { WINDOW_IN_FROM } from "./dialects.ts";
import { QueryError } from "./errors.ts";
import { conjunctsOf, inputsOf, type Expression } from "./expression.ts";
import { givesRows } from "./functions/rows.ts";
import { bindItems, itemsOfCall, type Items } from "./items.ts";
import type { Join, TopicName } from "./query.ts";
import { itemOrdinal, type RowScope, type TopicBinding } from "./scope.ts";
import type { SqlSource } from "./source.ts";
import { itemsOf, lastName } from "./syntax.ts";

const MAX_UNNESTS = 8;

/** One entry of FROM, and the join that attaches it. A comma is none. */
export interface Entry {
  node: Node;
  join?: JoinExpr;
}

export function entriesOf(node: Node): Entry[] {
  const entries: Entry[] = [];
  let left = node;
  for (; "JoinExpr" in left; left = left.JoinExpr.larg as Node) {
    entries.unshift({ node: left.JoinExpr.rarg as Node, join: left.JoinExpr });
  }
  return [{ node: left }, ...entries];
}

export function topicNamed({ schemaname, location = 0 }: RangeVar, text: SqlSource): TopicName {
  const name = text.nameAt(location, schemaname === undefined ? 0 : 2);
  return { namespace: schemaname === undefined ? undefined : text.nameAt(location), name };
}

export function requireTopic(node: Node, text: SqlSource): RangeVar {
  const refuse = (message: string): QueryError => new QueryError(message, text.locate("FROM"));
  const call = "RangeFunction" in node ? callIn(node.RangeFunction) : {};
  if (/^(tumble|hop)$/.test(lastName(call.funcname))) throw new QueryError(WINDOW_IN_FROM, call.location);
  if (givesRows(lastName(call.funcname)))
    throw new QueryError(
      "an array is read beside its topic; write FROM orders, jsonb_array_elements(items) item",
      call.location,
    );
  if (!("RangeVar" in node) || !node.RangeVar.inh)
    throw refuse('FROM takes the name of a topic, in double quotes if it is a reserved word such as "user"');
  if (node.RangeVar.catalogname !== undefined)
    throw refuse('write namespace.topic, and quote a topic whose name has a dot: shop."a.b"');
  if (node.RangeVar.alias?.colnames !== undefined) throw refuse("rename fields in the select list, with AS");
  return node.RangeVar;
}

export function bindingOf(
  { namespace, name }: TopicName,
  alias: string | undefined,
  input: number,
): TopicBinding {
  return {
    input,
    alias,
    qualifiers: alias ? [] : [namespace === undefined ? [name] : [namespace, name], [name]],
  };
}

export function bind(scope: RowScope, binding: TopicBinding, location: number | undefined): void {
  claim(scope, binding.alias ?? binding.qualifiers[0]?.join("."), location);
  scope.topics.push(binding);
}

function claim({ topics, items }: RowScope, name: string | undefined, location: number | undefined): void {
  const taken = [
    ...topics.map((it) => it.alias ?? it.qualifiers[0]?.join(".")),
    ...items.map((it) => it.alias),
  ];
  if (name !== undefined && taken.includes(name))
    throw new QueryError(`${name} stands twice in FROM; give each an alias of its own`, location);
}

function callIn({ functions = [] }: RangeFunction): FuncCall {
  const [node] = functions.length === 1 ? itemsOf(functions[0]) : [];
  return node !== undefined && "FuncCall" in node ? node.FuncCall : {};
}

/** Nothing if the call is of a function that gives no rows. `count` is the number of arrays before it. */
export function itemsIn(
  call: FuncCall,
  analyzer: Analyzer,
  count: number,
  input: () => number,
): Items | undefined {
  if (!givesRows(lastName(call.funcname))) return undefined;
  if (count >= MAX_UNNESTS)
    throw new QueryError(
      `this exceeds the limit of ${MAX_UNNESTS} arrays; make the first step a MaterializedTopic, and read that`,
      call.location,
    );
  const operands = (call.args ?? []).map((it) => analyzer.expression(it));
  return itemsOfCall(call, operands, input());
}

/** Gives the items of a function in FROM their names. `unnest` adds their row to the frame. */
export function bindArray(
  { node, join = {} }: { node: RangeFunction; join: JoinExpr | undefined },
  scope: RowScope,
  text: SqlSource,
  unnest: (call: FuncCall, keepsEmpty: boolean) => Items | undefined,
): void {
  const call = callIn(node);
  const { jointype = "JOIN_INNER", quals, usingClause, isNatural } = join;
  const always = quals === undefined || ("A_Const" in quals && quals.A_Const.boolval?.boolval);
  if (!always || usingClause || isNatural || !["JOIN_INNER", "JOIN_LEFT"].includes(jointype))
    throw new QueryError(
      "join an array's items with a comma or LEFT JOIN … ON true, and filter them in WHERE",
      text.locate("JOIN"),
    );
  const items = unnest(call, jointype === "JOIN_LEFT");
  if (items === undefined)
    throw new QueryError(
      "FROM takes only a function that gives rows, such as jsonb_array_elements",
      call.location,
    );
  const ordinal = node.ordinality ? itemOrdinal(items.input) : undefined;
  const binding = bindItems(lastName(call.funcname), items, node.alias, ordinal);
  claim(scope, binding.alias, call.location);
  scope.items.push(binding);
}

/** Whether the expression reads some of these rows of the frame, and no others. */
export function isAbout(expression: Expression, rows: readonly number[]): boolean {
  const inputs = inputsOf(expression);
  return inputs.size > 0 && inputs.isSubsetOf(new Set(rows));
}

/** The terms that a condition holds equal between two sides, which are rows of the frame. */
export function keysIn(on: Expression | undefined, sides: readonly (readonly number[])[]): Join["keys"] {
  const keys: Join["keys"] = [[], []];
  for (const term of conjunctsOf(on)) {
    if (term.kind !== "compare" || term.operator !== "=") continue;
    const [left, right] = sides.map((rows) => term.operands.find((it) => isAbout(it, rows)));
    if (left === undefined || right === undefined) continue;
    keys[0].push(left);
    keys[1].push(right);
  }
  return keys;
}

export const NEEDS_ON = "say which records belong together: JOIN payments p ON p.order_id = o.id";
export const NEEDS_EQUALITY =
  "ON needs an equality between the two topics, with any further condition after AND";
export const ALIASED_JOIN = "give the aliases to the topics, not to the join";
