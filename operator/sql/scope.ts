import type { Node } from "libpg-query";
import { castTo } from "./casts.ts";
import { QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { member } from "./members.ts";
import { cast, expression, literal, wholeText } from "./operators.ts";
import type { Column, TopicName } from "./query.ts";

/** What names mean in one part of a query. */
export interface Scope {
  /** The row whose headers `header` reads. */
  readonly firstInput?: number;
  /**
   * What a dotted name such as `o.customer.id` reads. `folded` is its first part as PostgreSQL folds it, and
   * `spread` says whether `.*` follows.
   */
  resolve(names: string[], folded: string, spread: boolean): Expression;
  /** What a bare `*` selects, where that is more than one record's value. */
  everything?(): Column[];
  /** Takes over a node that has a meaning of its own here, such as an aggregate. */
  intercept?(node: Node): Expression | undefined;
}

/** What a topic's formats mean for a query. */
export interface Traits {
  /** Whether `_key` is a value of any type, and not text. */
  hasJsonKey?: boolean;
  hasEnvelope?: boolean;
}

export type TraitsOf = (topic: TopicName) => Traits;

/** How a query may refer to one of its topics. */
export interface TopicBinding extends Traits {
  input: number;
  /** The name given in FROM. It beats a field of the same name. */
  alias?: string;
  /** Without an alias, the topic's own name may stand before a field, as in `orders.id`. */
  qualifiers: string[][];
  /** Of a subquery: the columns that it names, and whether it has no others. */
  columns?: Map<string, Expression>;
  isClosed?: boolean;
  /** Those of its columns that only their own spelling reads. */
  quoted?: ReadonlySet<string>;
}

/** How a query may refer to the items of an array in FROM. */
export interface ItemBinding {
  alias: string;
  /** The item itself. */
  item: Expression;
  /** By name: the item, and perhaps its ordinal. */
  columns: Map<string, Expression>;
  /** Whether the query chose these names, so that they may beat a field of the record. */
  named: boolean;
}

/** The names in a FROM clause. */
export class RowScope implements Scope {
  readonly topics: TopicBinding[];
  readonly items: ItemBinding[] = [];
  /** The fields of USING, which need no qualifier. */
  readonly shared = new Map<string, Expression>();
  readonly #outer: RowScope | undefined;

  /** `outer` is the scope of the query around a subquery. Its names need their qualifiers, unless all of these are known. */
  constructor(topics: TopicBinding[] = [{ input: 0, qualifiers: [] }], outer?: RowScope) {
    this.topics = topics;
    this.#outer = outer;
  }

  get firstInput(): number | undefined {
    return this.topics[0]?.input;
  }

  resolve(names: string[], folded: string, spread: boolean): Expression {
    if (this.#outer && !this.#qualifies(names, folded))
      if (this.#outer.#reaches(names, folded) || this.#lacks(names[0] ?? "_value"))
        return this.#outer.resolve(names, folded, spread);
    const [base, path] = this.#item(names, folded) ?? this.#field(names, folded, spread);
    const found = path.reduce((it, name) => member(it, literal(name, "text")), base);
    return { ...found, label: names.join(".") || "*" };
  }

  everything(): Column[] {
    return [
      ...this.topics.map(({ input }) => ({ spread: { ...wholeValue(input), label: "*" } })),
      ...this.items.flatMap(({ columns }) =>
        Array.from(columns, ([name, expression]) => ({ name, expression })),
      ),
    ];
  }

  /** Whether a subquery or an array in FROM is known to have a column of this name. */
  declares(name: string): boolean {
    const isItem = this.items.some(({ named, columns }) => named && columns.has(name.toLowerCase()));
    return isItem || this.shared.has(name) || this.topics.some((it) => columnOf(it, name));
  }

  #lacks(name: string): boolean {
    const isKnown = this.topics.every(({ isClosed, alias }) => isClosed && alias !== name.toLowerCase());
    return isKnown && !this.declares(name) && !recordColumn({ input: 0 }, name);
  }

  #item(names: string[], folded: string): [Expression, string[]] | undefined {
    for (const { alias, item, columns, named } of this.items) {
      const bare = named ? columns.get(folded) : undefined;
      const qualified = alias === folded ? columns.get(names[1] ?? "") : undefined;
      if (qualified !== undefined) return [qualified, names.slice(2)];
      if (bare !== undefined || alias === folded) return [bare ?? item, names.slice(1)];
    }
    return undefined;
  }

  #qualifies(names: string[], folded: string): boolean {
    const isItem = this.items.some(({ alias }) => alias === folded);
    return isItem || (names.length > 1 && this.#qualified(names, folded, false).length > 0);
  }

  #reaches(names: string[], folded: string): boolean {
    return (
      this.#qualifies(names, folded) || (this.#outer !== undefined && this.#outer.#reaches(names, folded))
    );
  }

  /** The topics whose qualifier the name starts with, and the number of its parts. */
  #qualified(names: string[], folded: string, spread: boolean): { topic: TopicBinding; length: number }[] {
    const leads = (parts: string[]): boolean =>
      names.length + Number(spread) > parts.length && parts.every((part, at) => part === names[at]);
    const isColumn = names.length === 1 && !spread && this.topics.some((it) => columnOf(it, folded));
    return this.topics.flatMap((topic) => {
      const length = topic.alias === folded && !isColumn ? 1 : topic.qualifiers.find(leads)?.length;
      return length === undefined ? [] : [{ topic, length }];
    });
  }

  #field(names: string[], folded: string, spread: boolean): [Expression, string[]] {
    const [match, rival] = this.#qualified(names, folded, spread);
    const path = names.slice(match?.length ?? 0);
    const [name] = path;
    if (rival !== undefined) throw ambiguous(this.topics, path);
    const shared = match === undefined ? this.shared.get(name ?? "") : undefined;
    if (shared !== undefined) return [shared, path.slice(1)];
    const topic = match?.topic ?? this.#ownerOf(path);
    const own = columnOf(topic, name) ?? recordColumn(topic, name);
    if (own !== undefined) return [own, path.slice(1)];
    if (name === undefined || !topic.isClosed) return [wholeValue(topic.input), path];
    const known = [...(topic.columns?.keys() ?? [])].join(", ");
    throw new QueryError(`${topic.alias ?? "the subquery"} has no column ${name}; write one of ${known}`);
  }

  /** A subquery that names the column has it. Otherwise any topic may. */
  #ownerOf(path: string[]): TopicBinding {
    const first = this.topics[0] ?? { input: 0, qualifiers: [] };
    const naming = this.topics.filter((it) => columnOf(it, path[0]));
    if (naming.length === 0 && recordColumn(first, path[0])) return first;
    const owners = naming.length > 0 ? naming : this.topics.filter(({ isClosed }) => !isClosed);
    if (owners.length > 1) throw ambiguous(owners, path);
    return owners[0] ?? first;
  }
}

function columnOf({ columns, quoted }: TopicBinding, name = ""): Expression | undefined {
  return columns?.get(nameAmong(columns, name, quoted) ?? name);
}

const FOLDED = new WeakMap<object, Map<string, string>>();

/** Columns have the query's own names, so their letter case may vary as in PostgreSQL, unless they are `quoted`. */
export function nameAmong(
  columns: ReadonlyMap<string, unknown>,
  name: string,
  quoted?: ReadonlySet<string>,
): string | undefined {
  if (columns.has(name)) return name;
  const folds = (it: string): boolean => !quoted?.has(it) || it === it.toLowerCase();
  const folded =
    FOLDED.get(columns) ??
    new Map(
      columns
        .keys()
        .filter(folds)
        .map((it) => [it.toLowerCase(), it]),
    );
  FOLDED.set(columns, folded);
  return folds(name) ? folded.get(name.toLowerCase()) : undefined;
}

function ambiguous(topics: TopicBinding[], path: string[]): QueryError {
  const name = path.join(".");
  const choices = topics.map(({ alias, qualifiers }) => `${alias ?? qualifiers[0]?.join(".") ?? ""}.${name}`);
  return new QueryError(`either topic may have the field ${name}; write ${choices.join(" or ")}`);
}

export function wholeValue(input: number): Expression {
  return expression({ kind: "field", input, part: "value", path: [] }, "any", "_value");
}

/** An array's item. It is the key of a row of its own, since a whole value casts to its raw text and a field does not. */
export function itemValue(input: number, asText: boolean): Expression {
  const item = expression({ kind: "field", input, part: "key", path: [] }, "any", "item");
  return asText ? cast(item, castTo("text", []), "text") : item;
}

/** An item's place in its array, from 1. */
export function itemOrdinal(input: number): Expression {
  return coordinate(input, "_offset");
}

function coordinate(input: number, name: "_time" | "_partition" | "_offset"): Expression {
  return expression({ kind: "coordinate", input, name }, name === "_time" ? "timestamp" : "integer", name);
}

export const jsonKey = (input: number): Expression =>
  expression({ kind: "field", input, part: "key", path: [] }, "any", "_key");

function recordColumn(
  { input, hasJsonKey, hasEnvelope }: Traits & { input: number },
  name: string | undefined,
): Expression | undefined {
  switch (name) {
    case "_value":
      return wholeValue(input);
    case "_key":
      return hasJsonKey ? jsonKey(input) : wholeText(input, "key");
    case "_op":
    case "_before":
    case "_source":
      return hasEnvelope
        ? expression({ kind: "field", input, part: "envelope", path: [name.slice(1)] }, "any", name)
        : undefined;
    case "_time":
    case "_partition":
    case "_offset":
      return coordinate(input, name);
    default:
      return undefined;
  }
}
