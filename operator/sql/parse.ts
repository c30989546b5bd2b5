import type { Node, SelectStmt } from "libpg-query";
import { Analyzer } from "./analyzer.ts";
import { budget } from "./budget.ts";
import { QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { From } from "./from.ts";
import { GroupScope } from "./grouping.ts";
import type { Query, TopicName } from "./query.ts";
import { RowScope, type Scope } from "./scope.ts";
import { analyzeSelectList, explaining, namedColumns, targetsOf, type NamedColumns } from "./select-list.ts";
import { signatureOf } from "./signature.ts";
import { SqlSource } from "./source.ts";
import { refuseClauses } from "./unsupported.ts";

export { loadParser } from "./source.ts";

/** A query as its resource spells it: one statement, or a source with separate expressions. */
export type QueryText = { key?: string; deleteWhen?: string } & (
  | { query: string; identity?: string[]; eventTime?: Record<string, string> }
  | { source: TopicName; select?: string; filter?: string }
);

export type Parsed = { query: Query } | { error: string };

/** A query so far, and the scopes for the expressions that stand beside it in the spec. */
interface Draft {
  query: Query;
  rows: RowScope;
  groups?: GroupScope;
  named?: NamedColumns;
}

/** A mistake, already placed in the field that holds it. */
class FieldError extends Error {}

/** Parses and checks a query. `windowed` says whether its spec has a window. `loadParser` must have finished. */
export function parseQuery(text: QueryText, windowed = false): Parsed {
  // Constants are computed here, and that may cost as much as one record.
  budget.renew();
  try {
    const draft = "query" in text ? parseStatement(text.query, windowed) : parseParts(text);
    const { query, rows, groups, named } = draft;
    if (text.key !== undefined)
      query.key = fragment("key", text.key, groups ?? rows, "expression", named).expression;
    if (text.deleteWhen !== undefined)
      query.deleteWhen = fragment("deleteWhen", text.deleteWhen, rows, "condition").expression;
    if ("query" in text && text.identity) addIdentity(draft, text.identity);
    if ("query" in text && text.eventTime) addEventTimes(draft, text.eventTime);
    Object.assign(query.shape, groups?.shape);
    return { query };
  } catch (error) {
    if (error instanceof FieldError) return { error: error.message };
    throw error;
  }
}

function inField<Result>(field: string, source: SqlSource, analyze: (select: SelectStmt) => Result): Result {
  try {
    return analyze(source.parse());
  } catch (error) {
    if (!(error instanceof QueryError)) throw error;
    throw new FieldError(`spec.${field}, ${source.describe(error.location ?? 0)}: ${error.message}.`);
  }
}

function parseStatement(text: string, windowed: boolean): Draft {
  const source = new SqlSource(text, "statement");
  return inField("query", source, (select) => {
    refuseClauses(select, source);
    const { fromClause = [], groupClause, havingClause, whereClause } = select;
    if (!windowed && (groupClause ?? havingClause)) {
      const keyword = groupClause ? "GROUP" : "HAVING";
      throw new QueryError(
        "a stream is grouped by time too; add spec.window, such as {size: 1m}",
        source.locate(keyword),
      );
    }
    const from = new From(fromClause, source);
    const { sources, join, unnests, shape, scope: rows } = from;
    const targets = targetsOf(select.targetList);
    const groups = windowed ? new GroupScope(groupClause ?? [], targets, source, rows) : undefined;
    const scope = groups?.in(source) ?? unnesting(from);
    const columns = analyzeSelectList(targets, source, scope, from.location);
    const named = namedColumns(targets, source, from.location);
    const where =
      whereClause && new Analyzer(source, explaining(rows, named, "WHERE")).condition(whereClause);
    if (groups && havingClause)
      groups.grouping.having = new Analyzer(source, explaining(scope, named, "HAVING")).condition(
        havingClause,
      );

    return {
      query: { sources, join, unnests, where, grouping: groups?.grouping, columns, shape },
      rows,
      groups,
      named,
    };
  });
}

/** The scope of a select list, where one call such as jsonb_array_elements gives a row per item. */
function unnesting(from: From): Scope {
  let used = false;
  return {
    resolve: (...name) => from.scope.resolve(...name),
    everything: () => from.scope.everything(),
    intercept: (node) => {
      const item = "FuncCall" in node ? from.unnest(node.FuncCall)?.item : undefined;
      if (item && used) throw new QueryError("a select list unnests one array; move the calls to FROM");
      used ||= item !== undefined;
      return item;
    },
  };
}

function parseParts(text: Extract<QueryText, { source: TopicName }>): Draft {
  const query: Query = { sources: [{ ...text.source }], unnests: [], shape: {} };
  const rows = new RowScope();
  if (text.filter !== undefined) query.where = fragment("filter", text.filter, rows, "condition").expression;
  if (text.select !== undefined) {
    const source = new SqlSource(text.select, "fragment");
    query.columns = inField("select", source, (select) => {
      requireListOnly(select, "write only the list of fields here");
      return analyzeSelectList(targetsOf(select.targetList), source, rows);
    });
  }
  return { query, rows };
}

function addIdentity({ query, rows }: Draft, terms: string[]): void {
  const parsed = terms.map((term, index) => fragment(`deduplicate.by[${index}]`, term, rows, "expression"));
  query.identity = parsed.map(({ expression }) => expression);
  query.shape.deduplicate = parsed.map(({ signature }) => signature()).join();
}

/** An alias beats a topic's name, which in a self-join stands for both sides. */
function addEventTimes({ query, rows }: Draft, times: Record<string, string>): void {
  const unused = new Set(Object.keys(times));
  const signatures = rows.topics.map((binding) => {
    const source = query.sources[binding.input] as Query["sources"][number];
    const isAlias = (name: string): boolean => [name, name.toLowerCase()].includes(binding.alias ?? "");
    const isTopic = (name: string): boolean =>
      [source.name, `${source.namespace ?? ""}.${source.name}`].includes(name);
    const given = [isAlias, isTopic].flatMap((fits) => Object.entries(times).filter(([name]) => fits(name)));
    for (const [name] of given) unused.delete(name);
    if (given[0] === undefined) return "";
    const parsed = fragment(`eventTime.${given[0][0]}`, given[0][1], new RowScope([binding]), "expression");
    source.eventTime = { ...parsed.expression, entry: { name: given[0][0], text: given[0][1] } };
    return parsed.signature();
  });
  const [stray] = unused;
  if (stray !== undefined) {
    const known = rows.topics.map(({ input, alias }) => alias ?? query.sources[input]?.name).join(" or ");
    throw new FieldError(`spec.eventTime names ${stray}, which is not in FROM; write ${known}.`);
  }
  query.shape.eventTime = signatures.join();
}

function fragment(
  field: string,
  text: string,
  within: RowScope | GroupScope,
  form: "condition" | "expression",
  named: NamedColumns = new Map(),
): { expression: Expression; signature: () => string } {
  const source = new SqlSource(text, "fragment");
  const scope = within instanceof GroupScope ? within.in(source) : within;
  return inField(field, source, (select) => {
    const remedy = `write one ${form} here, and nothing else`;
    requireListOnly(select, remedy);
    const [target, extra] = targetsOf(select.targetList);
    if (target?.val === undefined || target.name !== undefined || extra !== undefined) {
      throw new QueryError(remedy, extra?.location);
    }
    const node: Node = target.val;
    return {
      expression: new Analyzer(source, explaining(scope, named, `spec.${field}`))[form](node),
      signature: () => signatureOf(node, source, scope),
    };
  });
}

/** A fragment that ends its select list and starts a clause is trying to be a statement. */
function requireListOnly(select: SelectStmt, remedy: string): void {
  const clauses = Object.keys(select).filter((key) => !["targetList", "limitOption", "op"].includes(key));
  if (clauses.length > 0) throw new QueryError(remedy);
}
