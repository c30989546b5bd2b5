/** The pieces of SQL that stand in a spec's fields, and how a mistake is placed in the field that holds it. */
import type { Node, SelectStmt } from "libpg-query";
import { Analyzer } from "./analyzer.ts";
import { MismatchError, QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { GroupScope } from "./grouping.ts";
import type { Column, EventTime, TopicName } from "./query.ts";
import { RowScope, type TopicBinding } from "./scope.ts";
import { analyzeSelectList, explaining, targetsOf, type NamedColumns } from "./select-list.ts";
import { signatureOf } from "./signature.ts";
import { SqlSource } from "./source.ts";

/** A mistake, already placed. */
export class FieldError extends Error {}

export function inField<Result>(
  field: string,
  source: SqlSource,
  analyze: (select: SelectStmt) => Result,
): Result {
  try {
    return analyze(source.parse());
  } catch (error) {
    if (!(error instanceof QueryError) || error instanceof MismatchError) throw error;
    throw new FieldError(`spec.${field}, ${source.describe(error.location ?? 0)}: ${error.message}.`);
  }
}

export function fragment(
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

/** A Subscription's `select`. */
export function selectFragment(text: string, rows: RowScope): Column[] | undefined {
  const source = new SqlSource(text, "fragment");
  return inField("select", source, (select) => {
    requireListOnly(select, "write only the list of fields here");
    return analyzeSelectList(targetsOf(select.targetList), source, rows);
  });
}

/** A fragment that ends its select list and starts a clause is trying to be a statement. */
function requireListOnly(select: SelectStmt, remedy: string): void {
  const clauses = Object.keys(select).filter((key) => !["targetList", "limitOption", "op"].includes(key));
  if (clauses.length > 0) throw new QueryError(remedy);
}

/** A field of the spec that has an entry for each alias or topic. */
export class ByAlias<Entry> {
  readonly #field: string;
  readonly #entries: [name: string, entry: Entry][];
  readonly #unused: Set<string>;
  readonly #known = new Set<string>();

  constructor(field: string, entries: Record<string, Entry> = {}) {
    this.#field = field;
    this.#entries = Object.entries(entries);
    this.#unused = new Set(Object.keys(entries));
  }

  /** An alias beats a topic's name, which in a self-join stands for both sides. */
  find(topic: TopicName | undefined, alias: string | undefined): [name: string, entry: Entry] | undefined {
    const isAlias = (name: string): boolean => [name, name.toLowerCase()].includes(alias ?? "");
    const isTopic = (name: string): boolean =>
      topic !== undefined && [topic.name, `${topic.namespace ?? ""}.${topic.name}`].includes(name);
    const given = [isAlias, isTopic].flatMap((fits) => this.#entries.filter(([name]) => fits(name)));
    for (const [name] of given) this.#unused.delete(name);
    const known = alias ?? topic?.name;
    if (known !== undefined) this.#known.add(known);
    return given[0];
  }

  requireAllUsed(where = "is not in FROM"): void {
    const [stray] = this.#unused;
    if (stray === undefined) return;
    const remedy = this.#known.size > 0 ? `write ${[...this.#known].join(" or ")}` : "remove it";
    throw new FieldError(`spec.${this.#field} names ${stray}, which ${where}; ${remedy}.`);
  }
}

export class EventTimes extends ByAlias<string> {
  constructor(entries?: Record<string, string>) {
    super("eventTime", entries);
  }

  of(topic: TopicName, binding: TopicBinding): { eventTime: EventTime; signature: string } | undefined {
    const [name, text] = this.find(topic, binding.alias) ?? [];
    if (name === undefined || text === undefined) return undefined;
    const { expression, signature } = fragment(
      `eventTime.${name}`,
      text,
      new RowScope([binding]),
      "expression",
    );
    return { eventTime: { ...expression, entry: { name, text } }, signature: signature() };
  }
}
