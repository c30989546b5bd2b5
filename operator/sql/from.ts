/** The FROM clause: a topic, perhaps joined with another, and then any arrays to unnest. */
import type { FuncCall, JoinExpr, Node, RangeFunction, RangeVar } from "libpg-query";
import { Analyzer } from "./analyzer.ts";
import { WINDOW_IN_FROM } from "./dialects.ts";
import { QueryError } from "./errors.ts";
import { conjunctsOf, inputsOf, type Expression } from "./expression.ts";
import { ARRAY_ELEMENTS, givesRows } from "./functions/rows.ts";
import { bindItems, itemsOfCall, type Items } from "./items.ts";
import { comparison, logical } from "./operators.ts";
import type { Join, Shape, Source, Unnest } from "./query.ts";
import { itemOrdinal, RowScope, type TopicBinding } from "./scope.ts";
import { signatureOf } from "./signature.ts";
import type { SqlSource } from "./source.ts";
import { itemsOf, lastName, locationOf } from "./syntax.ts";

const MAX_UNNESTS = 8;
const SEPARATELY = "make the first step a MaterializedTopic, and read that";

/** One entry of FROM, and the join that attaches it. A comma is none. */
interface Entry {
  node: Node;
  join?: JoinExpr;
}

export class From {
  readonly sources: Source[] = [];
  readonly unnests: Unnest[] = [];
  readonly scope = new RowScope([]);
  /** Where the first topic's name stands. */
  readonly location: number;
  join: Join | undefined;
  readonly shape: Shape = {};
  readonly #text: SqlSource;
  readonly #analyzer: Analyzer;

  constructor(clause: Node[], text: SqlSource) {
    this.#text = text;
    this.#analyzer = new Analyzer(text, this.scope);
    const [first, ...rest] = clause.flatMap(entriesOf);
    if (first === undefined) throw new QueryError("name the topic to read with FROM");
    this.location = this.#addTopic(first.node).location ?? 0;
    for (const { node, join } of rest) {
      if (join?.alias !== undefined)
        throw this.#refuse("give the aliases to the topics, not to the join", "JOIN");
      if ("RangeFunction" in node) this.#addArray(node.RangeFunction, join);
      else this.#addJoin(node, join);
    }
  }

  /** Adds a row to the frame for the items that a call gives. Nothing if the call is of another function. */
  unnest(call: FuncCall, keepsEmpty = false): Items | undefined {
    const name = lastName(call.funcname);
    if (!givesRows(name)) return undefined;
    if (this.unnests.length >= MAX_UNNESTS)
      throw new QueryError(`this exceeds the limit of ${MAX_UNNESTS} arrays; ${SEPARATELY}`, call.location);
    const input = this.sources.length + this.unnests.length;
    const { args = [] } = call;
    const items = itemsOfCall(
      call,
      args.map((it) => this.#analyzer.expression(it)),
      input,
    );
    this.unnests.push({ array: items.array, input, keepsEmpty });
    // Stored runs were signed without the name of jsonb_array_elements.
    const signed = [
      ...(ARRAY_ELEMENTS.test(name) ? [] : [name]),
      ...args.map((it) => signatureOf(it, this.#text, this.scope)),
    ];
    this.shape.arrays = [this.shape.arrays, keepsEmpty, ...signed].join();
    return items;
  }

  #refuse(message: string, keyword = "FROM"): QueryError {
    return new QueryError(message, this.#text.locate(keyword));
  }

  #addTopic(node: Node): RangeVar {
    const [call] = "RangeFunction" in node ? itemsOf(node.RangeFunction.functions?.[0]) : [];
    if (call && "FuncCall" in call && /^(tumble|hop)$/.test(lastName(call.FuncCall.funcname)))
      throw new QueryError(WINDOW_IN_FROM, call.FuncCall.location);
    if (!("RangeVar" in node) || !node.RangeVar.inh) {
      throw this.#refuse(
        'FROM takes the name of a topic, in double quotes if it is a reserved word such as "user"',
      );
    }
    const { catalogname, schemaname, alias, location = 0 } = node.RangeVar;
    if (catalogname !== undefined)
      throw this.#refuse('write namespace.topic, and quote a topic whose name has a dot: shop."a.b"');
    if (alias?.colnames !== undefined) throw this.#refuse("rename fields in the select list, with AS");
    const parts = (schemaname === undefined ? [0] : [0, 2]).map((it) => this.#text.nameAt(location, it));
    const [name = "", namespace] = parts.toReversed();
    const input = this.sources.push({ namespace, name }) - 1;
    const binding: TopicBinding = {
      input,
      alias: alias?.aliasname,
      qualifiers: alias ? [] : [parts, [name]],
    };
    this.#claim(binding.alias ?? parts.join("."), location);
    this.scope.topics.push(binding);
    return node.RangeVar;
  }

  #claim(name: string, location: number | undefined): void {
    const { topics, items } = this.scope;
    const taken = [
      ...topics.map((it) => it.alias ?? it.qualifiers[0]?.join(".")),
      ...items.map((it) => it.alias),
    ];
    if (taken.includes(name))
      throw new QueryError(`${name} stands twice in FROM; give each an alias of its own`, location);
  }

  #addJoin(node: Node, join: JoinExpr | undefined): void {
    const refuse = (message: string): QueryError =>
      new QueryError(message, locationOf(node) ?? this.#text.locate("JOIN"));
    if (this.sources.length > 1) throw refuse(`a query joins two topics at most; ${SEPARATELY}`);
    if (this.unnests.length > 0)
      throw refuse(`an array's items cannot be joined with a topic here; ${SEPARATELY}`);
    if (join?.jointype === "JOIN_RIGHT")
      throw refuse("RIGHT JOIN is not supported; swap the topics, and write LEFT JOIN");
    if (join?.jointype === "JOIN_FULL")
      throw refuse("FULL JOIN is not supported; write a LEFT JOIN for each direction");
    this.#addTopic(node);
    const { quals, usingClause } = join ?? {};
    if (quals === undefined && usingClause === undefined)
      throw refuse("say which records belong together: JOIN payments p ON p.order_id = o.id");

    const on = quals ? this.#analyzer.condition(quals) : this.#using(usingClause?.length ?? 0);
    const keys = keysIn(on);
    if (keys[0].length === 0) {
      throw this.#refuse(
        "ON needs an equality between the two topics, with any further condition after AND",
        "ON",
      );
    }
    this.join = { kind: join?.jointype === "JOIN_LEFT" ? "left" : "inner", keys, on };
    const condition = quals ? signatureOf(quals, this.#text, this.scope) : [...this.scope.shared].join();
    this.shape.JOIN = `${this.join.kind} ${condition}`;
  }

  #using(count: number): Expression {
    const at = this.#text.locate("USING") ?? 0;
    const equalities = Array.from({ length: count }, (_, index) => {
      const name = this.#text.nameAt(at, 2 + index * 2);
      this.scope.shared.add(name);
      const side = (input: number): Expression =>
        new RowScope([{ input, qualifiers: [] }]).resolve([name], name, false);
      return comparison("=", side(0), side(1));
    });
    return logical("and", equalities);
  }

  #addArray({ functions = [], alias, ordinality }: RangeFunction, join: JoinExpr | undefined): void {
    const [node] = functions.length === 1 ? itemsOf(functions[0]) : [];
    const call = node !== undefined && "FuncCall" in node ? node.FuncCall : {};
    const { jointype = "JOIN_INNER", quals, usingClause, isNatural } = join ?? {};
    const always = quals === undefined || ("A_Const" in quals && quals.A_Const.boolval?.boolval);
    if (!always || usingClause || isNatural || !["JOIN_INNER", "JOIN_LEFT"].includes(jointype))
      throw this.#refuse(
        "join an array's items with a comma or LEFT JOIN … ON true, and filter them in WHERE",
        "JOIN",
      );
    const items = this.unnest(call, jointype === "JOIN_LEFT");
    if (items === undefined)
      throw new QueryError(
        "FROM takes only a function that gives rows, such as jsonb_array_elements",
        call.location,
      );
    const ordinal = ordinality ? itemOrdinal(this.sources.length + this.unnests.length - 1) : undefined;
    const binding = bindItems(lastName(call.funcname), items, alias, ordinal);
    this.#claim(binding.alias, call.location);
    this.scope.items.push(binding);
  }
}

function entriesOf(node: Node): Entry[] {
  const entries: Entry[] = [];
  let left = node;
  for (; "JoinExpr" in left; left = left.JoinExpr.larg as Node) {
    entries.unshift({ node: left.JoinExpr.rarg as Node, join: left.JoinExpr });
  }
  return [{ node: left }, ...entries];
}

function keysIn(on: Expression): Join["keys"] {
  const keys: Join["keys"] = [[], []];
  for (const term of conjunctsOf(on)) {
    if (term.kind !== "compare" || term.operator !== "=") continue;
    const [left, right] = ["0", "1"].map((side) =>
      term.operands.find((it) => [...inputsOf(it)].join() === side),
    );
    if (left === undefined || right === undefined) continue;
    keys[0].push(left);
    keys[1].push(right);
  }
  return keys;
}
