/** The entries of a FROM clause, one at a time. */
import type { FuncCall, JoinExpr, Node, RangeFunction, RangeVar } from "libpg-query";
import type { Analyzer } from "./analyzer.ts";
import { WINDOW_IN_FROM } from "./dialects.ts";
import { QueryError } from "./errors.ts";
import { conjunctsOf, inputsOf, isSame, type Expression } from "./expression.ts";
import { givesRows } from "./functions/rows.ts";
import { bindItems, itemsOfCall, type Items } from "./items.ts";
import type { Join, TopicName } from "./query.ts";
import { itemOrdinal, type RowScope, type TopicBinding } from "./scope.ts";
import type { SqlSource } from "./source.ts";
import { itemsOf, lastName } from "./syntax.ts";

const MAX_UNNESTS = 8;
/** Each is sought among all the other branches' terms. Any of them will do as a key. */
const MAX_KEYS_IN_OR = 16;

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

/** The rows of the frame on each side of a join. */
type Sides = readonly (readonly number[])[];
type Equality = [left: Expression, right: Expression];

/**
 * The terms that a condition holds equal between two sides. Those inside an OR count only where there are no others,
 * since a stored run has its rows partitioned by the others alone.
 */
export function keysIn(on: Expression | undefined, sides: Sides): Join["keys"] {
  const terms = conjunctsOf(on);
  const plain = terms.flatMap((it) => (it.kind === "or" ? [] : equalitiesIn(it, sides)));
  const found = plain.length > 0 ? plain : terms.flatMap((it) => equalitiesIn(it, sides));
  return [found.map(([left]) => left), found.map(([, right]) => right)];
}

/** Those that hold whenever the condition does. */
function equalitiesIn(condition: Expression, sides: Sides): Equality[] {
  if (condition.kind === "and") return condition.operands.flatMap((it) => equalitiesIn(it, sides));
  if (condition.kind === "or") {
    const [first = [], ...rest] = condition.operands.map((it) => equalitiesIn(it, sides));
    return first
      .slice(0, MAX_KEYS_IN_OR)
      .filter(([left, right]) =>
        rest.every((branch) => branch.some(([a, b]) => isSame(a, left) && isSame(b, right))),
      );
  }
  if (condition.kind !== "compare" || condition.operator !== "=") return [];
  const [left, right] = sides.map((rows) => condition.operands.find((it) => isAbout(it, rows)));
  return left && right ? [[left, right]] : [];
}

/** For a condition without keys: what to say if it has an equality in a branch of an OR. */
export function faultInOr(on: Expression | undefined, sides: Sides): string | undefined {
  const branches = conjunctsOf(on).flatMap((it) => (it.kind === "or" ? it.operands : []));
  return branches.some((it) => equalitiesIn(it, sides).length > 0)
    ? "a join needs an equality of fields that every branch of this OR has; move it out of the OR, or write a join for each branch"
    : undefined;
}

export const NEEDS_ON = "say which records belong together: JOIN payments p ON p.order_id = o.id";
export const NEEDS_EQUALITY =
  "ON needs an equality between the two topics, with any further condition after AND";
export const ALIASED_JOIN = "give the aliases to the topics, not to the join";
