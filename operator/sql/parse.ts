import { Analyzer } from "./analyzer.ts";
import { budget } from "./budget.ts";
import { EventTimes, FieldError, fragment, inField, selectFragment } from "./fragments.ts";
import { From } from "./from.ts";
import { GroupScope } from "./grouping.ts";
import type { Query, TopicName } from "./query.ts";
import { RowScope, type TraitsOf } from "./scope.ts";
import {
  analyzeSelectList,
  explaining,
  namedColumns,
  targetsOf,
  unnesting,
  type NamedColumns,
} from "./select-list.ts";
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

/**
 * Parses and checks a query over streams that `surveyQuery` finds linear. `windowed` says whether its spec has a window.
 * `loadParser` must have finished.
 */
export function parseQuery(text: QueryText, windowed = false, traitsOf: TraitsOf = () => ({})): Parsed {
  // Constants are computed here, and that may cost as much as one record.
  budget.renew();
  try {
    const draft =
      "query" in text ? parseStatement(text.query, windowed, traitsOf) : parseParts(text, traitsOf);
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

function parseStatement(text: string, windowed: boolean, traitsOf: TraitsOf): Draft {
  const source = new SqlSource(text, "statement");
  return inField("query", source, (select) => {
    refuseClauses(select, source);
    const { fromClause = [], groupClause, havingClause, whereClause } = select;
    const from = new From(fromClause, source, traitsOf);
    const { sources, join, unnests, shape, scope: rows } = from;
    const targets = targetsOf(select.targetList);
    const groups = windowed ? new GroupScope(groupClause ?? [], targets, source, rows, true) : undefined;
    const scope = groups?.in(source) ?? unnesting(from.scope, (call) => from.unnest(call));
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

function parseParts(text: Extract<QueryText, { source: TopicName }>, traitsOf: TraitsOf): Draft {
  const query: Query = { sources: [{ ...text.source }], unnests: [], shape: {} };
  const rows = new RowScope([{ input: 0, qualifiers: [], ...traitsOf(text.source) }]);
  if (text.filter !== undefined) query.where = fragment("filter", text.filter, rows, "condition").expression;
  if (text.select !== undefined) query.columns = selectFragment(text.select, rows);
  return { query, rows };
}

function addIdentity({ query, rows }: Draft, terms: string[]): void {
  const parsed = terms.map((term, index) => fragment(`deduplicate.by[${index}]`, term, rows, "expression"));
  query.identity = parsed.map(({ expression }) => expression);
  query.shape.deduplicate = parsed.map(({ signature }) => signature()).join();
}

function addEventTimes({ query, rows }: Draft, given: Record<string, string>): void {
  const times = new EventTimes(given);
  const signatures = rows.topics.map((binding) => {
    const source = query.sources[binding.input] as Query["sources"][number];
    const found = times.of(source, binding);
    if (found !== undefined) source.eventTime = found.eventTime;
    return found?.signature ?? "";
  });
  times.requireAllUsed();
  query.shape.eventTime = signatures.join();
}
