import type { SelectStmt } from "libpg-query";
import { budget } from "../budget.ts";
import { MismatchError } from "../errors.ts";
import { FieldError, fragment, inField, selectFragment } from "../fragments.ts";
import type { QueryText } from "../parse.ts";
import { RowScope, wholeValue } from "../scope.ts";
import { targetsOf } from "../select-list.ts";
import { SqlSource } from "../source.ts";
import { isLinear, referenceKey, referencesIn } from "../survey.ts";
import { withoutDeleted } from "./block.ts";
import { Context, type Settings } from "./context.ts";
import { project, type Selected } from "./projection.ts";
import { filtered, type Relation, type SourceOperator } from "./relation.ts";
import { analyzeSelect } from "./select.ts";
import { requireBoundedRanks } from "./top.ts";

export interface RelationalQuery {
  /** Its records are in the row `input` of a frame of `width` rows. */
  relation: Relation;
  input: number;
  width: number;
  sources: SourceOperator[];
  /** The text that its state depends on. */
  statement: string;
}

/** `isMismatch`: the SQL is sound, and the fields beside it do not go with it. */
export type ParsedRelational = RelationalQuery | { error: string; isMismatch?: true };

/** Parses and checks any query. `loadParser` must have finished. */
export function parseRelational(text: QueryText, settings: Settings): ParsedRelational {
  // Constants are computed here, and that may cost as much as one record.
  budget.renew();
  try {
    return "query" in text ? parseStatement(text, settings) : parseParts(text, settings);
  } catch (error) {
    if (error instanceof FieldError) return { error: error.message };
    if (error instanceof MismatchError) return { error: `${error.message}.`, isMismatch: true };
    throw error;
  }
}

function parseStatement(text: Extract<QueryText, { query: string }>, settings: Settings): RelationalQuery {
  const source = new SqlSource(text.query, "statement");
  return inField("query", source, (select) => {
    const readsOnlyTables = referencesIn(select, source).every((it) =>
      settings.tables.includes(referenceKey(it)),
    );
    const context = new Context(source, settings, readsOnlyTables, text.eventTime);
    // As in a linear query, a window alone groups the rows.
    if (settings.window && isLinear(select, true)) select.groupClause ??= [];
    const selected = analyzeSelect(select, context, { ctes: new Map() }, text);
    requireBoundedRanks(context);
    context.eventTimes.requireAllUsed();
    context.joins.requireAllUsed("no JOIN brings in");
    if (settings.join && !context.used.has("join"))
      throw new MismatchError("spec.join is given, and the query has no JOIN for it; add one, or remove it");
    if (settings.window && !context.used.has("window"))
      throw new MismatchError(
        "spec.window is given, and the query has no GROUP BY for it; add one, or remove it",
      );
    return queryOf(selected, context, source.normalized(editableIn(select, selected, source)));
  });
}

/** A stream's last select list is applied to rows as they leave, so no state depends on it. */
function editableIn(
  select: SelectStmt,
  { relation }: Selected,
  source: SqlSource,
): [number, number] | undefined {
  const targets = targetsOf(select.targetList);
  const isStored = relation.isTable || ["aggregate", "session", "over"].includes(relation.operator.kind);
  if (isStored || targets[0] === undefined) return undefined;
  return [targets[0].location ?? 0, source.afterFrom(targets.at(-1)?.location ?? 0) ?? 0];
}

function parseParts(text: Exclude<QueryText, { query: string }>, settings: Settings): RelationalQuery {
  const context = new Context(new SqlSource("", "statement"), settings, true);
  const binding = { input: context.addRow(), qualifiers: [], ...settings.traitsOf?.(text.source) };
  const rows = new RowScope([binding]);
  const { source, filter, select, key } = text;
  const where = filter === undefined ? undefined : fragment("filter", filter, rows, "condition").expression;
  const relation = filtered(withoutDeleted(context.read(source, binding), text, rows), where);
  const columns = (select === undefined ? undefined : selectFragment(select, rows)) ?? [
    { spread: wholeValue(0) },
  ];
  const given =
    key === undefined ? undefined : { given: fragment("key", key, rows, "expression").expression };
  const selected = project(relation, columns, context.addRow(), { key: given });
  return queryOf(selected, context, JSON.stringify([filter, select]));
}

function queryOf(
  { relation, input }: Selected,
  { width, sources }: Context,
  statement: string,
): RelationalQuery {
  return { relation, input, width, sources, statement };
}
