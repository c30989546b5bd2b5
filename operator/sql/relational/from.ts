/** A FROM clause of any shape. Its names are bound first, since WHERE reads them and may say how its entries join. */
import type { FuncCall, JoinExpr, Node } from "libpg-query";
import { Analyzer } from "../analyzer.ts";
import { coalesce } from "../branches.ts";
import { QueryError } from "../errors.ts";
import { inputsOf, type Expression } from "../expression.ts";
import {
  ALIASED_JOIN,
  bind,
  bindArray,
  bindingOf,
  entriesOf,
  faultInOr,
  isAbout,
  itemsIn,
  keysIn,
} from "../from-items.ts";
import { NEEDS_EQUALITY, NEEDS_ON, requireTopic, topicNamed, type Entry } from "../from-items.ts";
import type { Items } from "../items.ts";
import { comparison, logical } from "../operators.ts";
import type { TopicName, Unnest } from "../query.ts";
import { itemOrdinal, RowScope, type TopicBinding } from "../scope.ts";
import { signatureOfColumn } from "../signature.ts";
import { locationOf, nodesIn } from "../syntax.ts";
import { SEPARATELY, type Context, type Surroundings } from "./context.ts";
import { attachAll, type Attachment } from "./join-order.ts";
import { join, type Joined } from "./joins.ts";
import type { Selected } from "./projection.ts";
import { inputsIn, withKeyItem, type Origin, type Relation } from "./relation.ts";

const MAX_JOINED = 8;

/** Analyzes a subquery, and gives its columns these names. Its first `nameless` columns need none of their own. */
export type Subquery = (
  query: Node | undefined,
  around: Surroundings,
  names?: Node[],
  nameless?: number,
) => Selected;

interface Operand extends Joined {
  topic?: TopicName;
  alias?: string;
  location?: number;
}

export class FromClause {
  readonly scope: RowScope;
  readonly #context: Context;
  readonly #around: Surroundings;
  readonly #subquery: Subquery;
  readonly #build: (where: Expression | undefined) => Joined;
  #arrays = 0;
  hasOuterJoin = false;

  constructor(clause: Node[], context: Context, around: Surroundings, subquery: Subquery) {
    this.scope = new RowScope([], around.outer);
    this.#context = context;
    this.#around = around;
    this.#subquery = subquery;
    // A comma binds less tightly than JOIN. An array, though, reads the rows that come before the comma.
    const entries = clause.flatMap((node, at) =>
      at > 0 && !entriesOf(node).some(isArray) ? [{ node }] : entriesOf(node),
    );
    if (
      clause
        .slice(1)
        .map(entriesOf)
        .some((it) => it.some(isArray) && it.some(keepsRight))
    )
      throw new QueryError(
        "an array cannot stand between a comma and this JOIN; unnest it in a subquery",
        context.text.locate("JOIN"),
      );
    this.#build = this.#chain(entries);
  }

  /** The rows of FROM. `where` is yet to be applied to them. */
  relation(where: Expression | undefined): Relation {
    const { relation, droppable } = this.#build(where);
    for (const side of droppable) side.pushedDown.push(where);
    return relation;
  }

  /** Nothing if the call is of a function that gives no rows. */
  itemsOf(call: FuncCall): Items | undefined {
    const { text, addRow } = this.#context;
    return itemsIn(call, new Analyzer(text, this.scope), this.#arrays, () => (this.#arrays++, addRow()));
  }

  #chain([first, ...rest]: Entry[]): (where: Expression | undefined) => Joined {
    if (first === undefined) throw new QueryError("name the topic to read with FROM");
    const start = this.scope.topics.length;
    const operand = this.#operand(first.node);
    const steps = rest.map((entry) => this.#attachment(entry, start));
    return (where) =>
      attachAll(
        operand,
        steps.map((step, at) => (rest.slice(at).some(keepsRight) ? step : { ...step, where })),
      );
  }

  #operand(node: Node): Operand {
    if ("JoinExpr" in node) return this.#chain(entriesOf(node))(undefined);
    if (this.scope.topics.length >= MAX_JOINED)
      throw new QueryError(`FROM joins ${MAX_JOINED} topics at most; ${SEPARATELY}`, locationOf(node));
    const { text, addRow } = this.#context;
    if ("RangeSubselect" in node) {
      const { lateral, subquery, alias } = node.RangeSubselect;
      if (lateral)
        throw new QueryError(
          "a LATERAL subquery is not supported; write its condition in ON",
          text.locate("LATERAL"),
        );
      return this.#derived(this.#subquery(subquery, this.#around, alias?.colnames), alias?.aliasname);
    }
    const named = requireTopic(node, text);
    const { relname = "", schemaname, alias: { aliasname: alias } = {}, location } = named;
    const cte = schemaname === undefined ? this.#around.ctes.get(relname) : undefined;
    if (cte)
      return this.#derived(this.#subquery(cte.query, cte.around, cte.names), alias ?? relname, location);
    const topic = topicNamed(named, text);
    const binding = bindingOf(topic, alias, addRow());
    bind(this.scope, binding, location);
    return { relation: this.#context.read(topic, binding, location), droppable: [], topic, alias, location };
  }

  #derived(
    { relation, input, columns, isClosed, ranking }: Selected,
    alias?: string,
    location?: number,
  ): Operand {
    const quoted = this.#context.text.quotedNames;
    bind(this.scope, { input, alias, qualifiers: [], columns, isClosed, quoted }, location);
    const ranked = ranking && this.#context.rankings.get(ranking.top);
    if (ranked) ranked.column = signatureOfColumn(columns.get(ranking.name) as Expression);
    return { relation, droppable: [], alias, location };
  }

  /** `start` is the place in the scope of the first topic that it joins. */
  #attachment({ node, join: clause }: Entry, start: number): Attachment {
    const context = this.#context;
    const { text } = context;
    if ((clause?.alias ?? clause?.join_using_alias) !== undefined)
      throw new QueryError(ALIASED_JOIN, text.locate("JOIN"));
    if ("RangeFunction" in node) {
      let unnest: Unnest;
      bindArray({ node: node.RangeFunction, join: clause }, this.scope, text, (call, keepsEmpty) => {
        const items = this.itemsOf(call);
        if (items) unnest = { array: items.array, input: items.input, keepsEmpty };
        return items;
      });
      return {
        attach: (before, where) => ({ ...before, relation: unnested(before.relation, unnest, where) }),
      };
    }

    const lefts = this.scope.topics.slice(start);
    const sharedBefore = new Map(this.scope.shared);
    const right = this.#operand(node);
    const location =
      right.location ??
      nodesIn(node)
        .map(locationOf)
        .find((it) => it !== undefined);
    if (clause?.isNatural) throw new QueryError(NEEDS_ON, location);
    const { jointype = "", quals } = clause ?? {};
    const keeps: [boolean, boolean] = [/LEFT|FULL/.test(jointype), /RIGHT|FULL/.test(jointype)];
    this.hasOuterJoin ||= keeps.includes(true);
    const written = quals
      ? new Analyzer(text, this.scope).condition(quals)
      : clause?.usingClause &&
        this.#using(clause, lefts, this.scope.topics.slice(start + lefts.length), sharedBefore);
    const [name, own] = context.joins.find(right.topic, right.alias) ?? [];
    if (own === undefined) context.used.add("join");
    const settings = own ?? context.settings.join ?? {};

    const attach: Attachment["attach"] = (before, where) => {
      const rows = [before, right].map(({ relation }) => inputsIn(relation.rows));
      const [keys, others] = keysIn(written ?? where, rows);
      const unlinked =
        this.scope.topics.length > 2 ? `${NEEDS_ON}, and put each topic after one that it joins` : NEEDS_ON;
      if (keys.length === 0)
        throw new QueryError(
          faultInOr(written ?? where, rows) ?? (written ? NEEDS_EQUALITY : unlinked),
          location,
        );
      const on =
        written ??
        logical(
          "and",
          keys.map((key, at) => comparison("=", key, others[at] as Expression)),
        );
      context.boundRanks(on, rows.filter((_, side) => !keeps[side]).flat());
      const field = name === undefined ? "join" : `joins.${name}`;
      return join(before, right, { keeps, on, settings, field, location });
    };
    return { attach, loose: written ? undefined : right.relation };
  }

  #using(
    { usingClause = [], jointype, rarg }: JoinExpr,
    lefts: TopicBinding[],
    rights: TopicBinding[],
    sharedBefore: Map<string, Expression>,
  ): Expression {
    const { text } = this.#context;
    const at = text.locate("USING", lastLocationIn(rarg)) ?? 0;
    const { shared } = this.scope;
    const equalities = usingClause.map((_, index) => {
      const name = text.nameAt(at, 2 + index * 2);
      const within = (topics: TopicBinding[], merged: Expression | undefined): Expression => {
        if (
          merged &&
          isAbout(
            merged,
            topics.map(({ input }) => input),
          )
        )
          return merged;
        const scope = new RowScope(topics);
        if (!scope.declares(name) && topics.filter(({ isClosed }) => !isClosed).length > 1)
          throw new QueryError(
            `several topics on one side may have the field ${name}; write ON in place of USING`,
            at,
          );
        return scope.resolve([name], name, false);
      };
      const [left, right] = [within(lefts, sharedBefore.get(name)), within(rights, shared.get(name))];
      const either = (): Expression =>
        coalesce([left, right].map((built) => ({ built, failure: undefined })));
      shared.set(name, jointype === "JOIN_FULL" ? either() : jointype === "JOIN_RIGHT" ? right : left);
      return comparison("=", left, right);
    });
    return logical("and", equalities);
  }
}

const isArray = ({ node }: Entry): boolean => "RangeFunction" in node;
const keepsRight = ({ join }: Entry): boolean => /RIGHT|FULL/.test(join?.jointype ?? "");

/** Past any USING that the entry has inside it. */
function lastLocationIn(entry: Node | undefined): number {
  return nodesIn(entry).reduce((last, node) => Math.max(last, locationOf(node) ?? 0), 0);
}

export function unnested(relation: Relation, unnest: Unnest, where?: Expression): Relation {
  const { operations, rows, key, isTable } = relation;
  if (!inputsOf(unnest.array).isSubsetOf(new Set(inputsIn(rows))))
    throw new QueryError(
      `${unnest.array.label} is not of these rows; unnest it in the FROM that has its topic`,
    );
  return {
    ...relation,
    operations: [...operations, { kind: "unnest", unnest, where, atHand: inputsIn(rows) }],
    rows: [...rows, { input: unnest.input, source: (rows[0] as Origin).source }],
    key: isTable ? withKeyItem(key, itemOrdinal(unnest.input)) : key,
  };
}
