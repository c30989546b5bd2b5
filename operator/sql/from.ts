/** The FROM clause of a linear query: a topic, perhaps joined with another, and then any arrays to unnest. */
import type { FuncCall, JoinExpr, Node } from "libpg-query";
import { Analyzer } from "./analyzer.ts";
import { QueryError } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { ALIASED_JOIN, bind, bindArray, bindingOf, entriesOf, itemsIn } from "./from-items.ts";
import { faultInOr, keysIn, NEEDS_EQUALITY, requireTopic, topicNamed } from "./from-items.ts";
import { ARRAY_ELEMENTS } from "./functions/rows.ts";
import type { Items } from "./items.ts";
import { comparison, logical } from "./operators.ts";
import type { Join, Shape, Source, Unnest } from "./query.ts";
import { RowScope, type TraitsOf } from "./scope.ts";
import { signatureOf } from "./signature.ts";
import type { SqlSource } from "./source.ts";
import { lastName } from "./syntax.ts";

export class From {
  readonly sources: Source[] = [];
  readonly unnests: Unnest[] = [];
  readonly scope = new RowScope([]);
  /** Where the first topic's name stands. */
  readonly location: number;
  join: Join | undefined;
  readonly shape: Shape = {};
  readonly #text: SqlSource;
  readonly #traitsOf: TraitsOf;
  readonly #analyzer: Analyzer;

  constructor(clause: Node[], text: SqlSource, traitsOf: TraitsOf) {
    this.#text = text;
    this.#traitsOf = traitsOf;
    this.#analyzer = new Analyzer(text, this.scope);
    const [first, ...rest] = clause.flatMap(entriesOf);
    if (first === undefined) throw new QueryError("name the topic to read with FROM");
    this.location = this.#addTopic(first.node);
    for (const { node, join } of rest) {
      if (join?.alias !== undefined) throw new QueryError(ALIASED_JOIN, text.locate("JOIN"));
      if ("RangeFunction" in node)
        bindArray({ node: node.RangeFunction, join }, this.scope, text, (...it) => this.unnest(...it));
      else this.#addJoin(node, join);
    }
  }

  /** Adds a row to the frame for the items that a call gives. Nothing if the call is of another function. */
  unnest(call: FuncCall, keepsEmpty = false): Items | undefined {
    const { length: count } = this.unnests;
    const items = itemsIn(call, this.#analyzer, count, () => this.sources.length + count);
    if (items === undefined) return undefined;
    this.unnests.push({ array: items.array, input: items.input, keepsEmpty });
    const name = lastName(call.funcname);
    // Stored runs were signed without the name of jsonb_array_elements.
    const signed = [
      ...(ARRAY_ELEMENTS.test(name) ? [] : [name]),
      ...(call.args ?? []).map((it) => signatureOf(it, this.#text, this.scope)),
    ];
    this.shape.arrays = [this.shape.arrays, keepsEmpty, ...signed].join();
    return items;
  }

  /** Returns where its name stands. */
  #addTopic(node: Node): number {
    const named = requireTopic(node, this.#text);
    const topic = topicNamed(named, this.#text);
    const binding = bindingOf(topic, named.alias?.aliasname, this.sources.push(topic) - 1);
    bind(this.scope, { ...binding, ...this.#traitsOf(topic) }, named.location);
    return named.location ?? 0;
  }

  #addJoin(node: Node, { jointype, quals, usingClause = [] }: JoinExpr = {}): void {
    this.#addTopic(node);
    const on = quals ? this.#analyzer.condition(quals) : this.#using(usingClause.length);
    const keys = keysIn(on, [[0], [1]]);
    if (keys[0].length === 0)
      throw new QueryError(faultInOr(on, [[0], [1]]) ?? NEEDS_EQUALITY, this.#text.locate("ON"));
    this.join = { kind: jointype === "JOIN_LEFT" ? "left" : "inner", keys, on };
    const condition = quals
      ? signatureOf(quals, this.#text, this.scope)
      : [...this.scope.shared.keys()].join();
    this.shape.JOIN = `${this.join.kind} ${condition}`;
  }

  #using(count: number): Expression {
    const at = this.#text.locate("USING") ?? 0;
    const equalities = Array.from({ length: count }, (_, index) => {
      const name = this.#text.nameAt(at, 2 + index * 2);
      const side = (input: number): Expression =>
        new RowScope([{ ...this.scope.topics[input], input, alias: undefined, qualifiers: [] }]).resolve(
          [name],
          name,
          false,
        );
      this.scope.shared.set(name, side(0));
      return comparison("=", side(0), side(1));
    });
    return logical("and", equalities);
  }
}
