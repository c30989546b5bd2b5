import type { Node } from "libpg-query";
import { castTo } from "./casts.ts";
import { QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { member } from "./members.ts";
import { cast, expression, literal, wholeText } from "./operators.ts";
import type { Column } from "./query.ts";

/** What names mean in one part of a query. */
export interface Scope {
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

/** How a query may refer to one of its topics. */
export interface TopicBinding {
  input: number;
  /** The name given in FROM. It beats a field of the same name. */
  alias?: string;
  /** Without an alias, the topic's own name may stand before a field, as in `orders.id`. */
  qualifiers: string[][];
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
  readonly shared = new Set<string>();

  constructor(topics: TopicBinding[] = [{ input: 0, qualifiers: [] }]) {
    this.topics = topics;
  }

  resolve(names: string[], folded: string, spread: boolean): Expression {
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

  #item(names: string[], folded: string): [Expression, string[]] | undefined {
    for (const { alias, item, columns, named } of this.items) {
      const bare = named ? columns.get(folded) : undefined;
      const qualified = alias === folded ? columns.get(names[1] ?? "") : undefined;
      if (qualified !== undefined) return [qualified, names.slice(2)];
      if (bare !== undefined || alias === folded) return [bare ?? item, names.slice(1)];
    }
    return undefined;
  }

  #field(names: string[], folded: string, spread: boolean): [Expression, string[]] {
    const leads = (parts: string[]): boolean =>
      names.length + Number(spread) > parts.length && parts.every((part, at) => part === names[at]);
    const [match, rival] = this.topics.flatMap(({ input, alias, qualifiers }) => {
      const length = alias === folded ? 1 : qualifiers.find(leads)?.length;
      return length === undefined ? [] : [{ input, length }];
    });
    const path = names.slice(match?.length ?? 0);
    const input = match?.input ?? this.topics[0]?.input ?? 0;
    const own = recordColumn(input, path[0]);
    const unclear = match === undefined && own === undefined && !this.shared.has(path[0] ?? "");
    if (rival !== undefined || (unclear && this.topics.length > 1)) throw this.#ambiguous(path.join("."));
    return own === undefined ? [wholeValue(input), path] : [own, path.slice(1)];
  }

  #ambiguous(name: string): QueryError {
    const choices = this.topics.map(
      ({ alias, qualifiers }) => `${alias ?? qualifiers[0]?.join(".") ?? ""}.${name}`,
    );
    return new QueryError(`either topic may have the field ${name}; write ${choices.join(" or ")}`);
  }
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

function recordColumn(input: number, name: string | undefined): Expression | undefined {
  switch (name) {
    case "_value":
      return wholeValue(input);
    case "_key":
      return wholeText(input, "key");
    case "_time":
    case "_partition":
    case "_offset":
      return coordinate(input, name);
    default:
      return undefined;
  }
}
