/** FROM and WHERE together. EXISTS and IN become joins that give each row once, marked if it has a partner. */
import type { Node, SelectStmt, SubLink } from "libpg-query";
import { Analyzer } from "../analyzer.ts";
import { QueryError } from "../errors.ts";
import { conjunctsOf, inputsOf, type Expression } from "../expression.ts";
import { givesRows } from "../functions/rows.ts";
import { comparison, isNull, logical, not } from "../operators.ts";
import { wholeValue, type Scope } from "../scope.ts";
import { explaining, targetsOf, type NamedColumns } from "../select-list.ts";
import { lastName, nodesIn } from "../syntax.ts";
import { JOIN_SUBQUERY } from "../unsupported.ts";
import type { Context, Surroundings } from "./context.ts";
import { FromClause, type Subquery } from "./from.ts";
import { distinctOn, isGrouping } from "./groups.ts";
import { sidesOf } from "./joins.ts";
import { filtered, inputsIn, over, type Origin, type Relation } from "./relation.ts";

const PLAIN_CLAUSES = ["targetList", "fromClause", "whereClause", "limitOption", "op", "distinctClause"];

interface Partners {
  relation: Relation;
  /** What a row and its partner must meet. */
  conditions: Expression[];
}

export class FromWhere {
  readonly from: FromClause;
  readonly #context: Context;
  readonly #around: Surroundings;
  readonly #subquery: Subquery;

  constructor({ fromClause = [] }: SelectStmt, context: Context, around: Surroundings, subquery: Subquery) {
    this.from = new FromClause(fromClause, context, around, subquery);
    this.#context = context;
    this.#around = around;
    this.#subquery = subquery;
  }

  /** `correlated` are the parts of WHERE that read the query around this one. They are not applied. */
  rows(
    clause: Node | undefined,
    named: NamedColumns = new Map(),
  ): { relation: Relation; correlated: Expression[] } {
    const marks: { link: SubLink; marker: number; partners: Partners }[] = [];
    const base = explaining(this.from.scope, named, "WHERE");
    const positive = positiveTermsOf(clause);
    const scope: Scope = {
      ...base,
      intercept: (node) => {
        if (!("SubLink" in node)) return undefined;
        const link = node.SubLink;
        const partners = this.#partners(link, positive.has(node));
        const marker = this.#context.addRow();
        marks.push({ link, marker, partners });
        return { ...not(isNull(wholeValue(marker))), label: "EXISTS" };
      },
    };
    const where = clause && new Analyzer(this.#context.text, scope).condition(clause);
    this.#context.boundRanks(
      where,
      this.from.scope.topics.map(({ input }) => input),
    );
    const relation = marks.reduce(
      (left, { link, marker, partners }) => this.#marked(left, partners, marker, link.location),
      this.from.relation(where),
    );
    const own = new Set(inputsIn(relation.rows));
    const correlated = conjunctsOf(where).filter((it) => !inputsOf(it).isSubsetOf(own));
    const local = conjunctsOf(where).filter((it) => !correlated.includes(it));
    return {
      relation: filtered(relation, correlated.length > 0 ? logical("and", local) : where),
      correlated,
    };
  }

  #partners({ subLinkType, subselect, testexpr, operName }: SubLink, isPositive: boolean): Partners {
    const isIn = subLinkType === "ANY_SUBLINK" && (operName === undefined || lastName(operName) === "=");
    if (!isIn && subLinkType !== "EXISTS_SUBLINK")
      throw new QueryError(`a subquery in WHERE stands after EXISTS or IN; ${JOIN_SUBQUERY}`);
    if (isIn && !isPositive)
      throw new QueryError(
        "NOT IN is never true once the subquery has a NULL; write NOT EXISTS (SELECT 1 FROM b WHERE b.id = a.id)",
      );
    const { text } = this.#context;
    const written = subselect && "SelectStmt" in subselect ? subselect.SelectStmt : {};
    const select = isIn ? written : withoutIdleLimit(written);
    const around = { ...this.#around, outer: this.from.scope };
    const { relation, conditions, values } = this.#inner(select, around, isIn);
    const tested = !testexpr ? [] : "RowExpr" in testexpr ? (testexpr.RowExpr.args ?? []) : [testexpr];
    if (isIn && values.length !== tested.length)
      throw new QueryError(
        `the subquery after IN must name ${tested.length === 1 ? "one column" : `${tested.length} columns`}`,
      );
    const analyzer = new Analyzer(text, this.from.scope);
    const equalities = tested.map((it, at) =>
      comparison("=", analyzer.expression(it), values[at] as Expression),
    );
    return { relation, conditions: [...equalities, ...conditions] };
  }

  /** Only a subquery that is no more than FROM and WHERE may read the query around it. */
  #inner(
    select: SelectStmt,
    around: Surroundings,
    needsValues: boolean,
  ): Partners & { values: Expression[] } {
    const isMoreThanValue = (node: Node): boolean =>
      "FuncCall" in node ? givesRows(lastName(node.FuncCall.funcname)) : needsValues && "A_Star" in node;
    const isPlain =
      Object.keys(select).every((it) => PLAIN_CLAUSES.includes(it)) &&
      !isGrouping(select) &&
      !nodesIn(select.targetList).some(isMoreThanValue);
    if (!isPlain || select.distinctClause?.some((it) => Object.keys(it).length > 0)) {
      const { relation, columns, isClosed } = this.#subquery(
        { SelectStmt: select },
        around,
        undefined,
        Infinity,
      );
      return { relation, conditions: [], values: isClosed ? [...columns.values()] : [] };
    }
    const inner = new FromWhere(select, this.#context, around, this.#subquery);
    const { relation, correlated } = inner.rows(select.whereClause);
    const analyzer = new Analyzer(this.#context.text, inner.from.scope);
    const values = needsValues ? targetsOf(select.targetList).map(({ val }) => analyzer.expression(val)) : [];
    return { relation, conditions: correlated, values };
  }

  #marked(left: Relation, partners: Partners, marker: number, location: number | undefined): Relation {
    if (!left.isTable || !partners.relation.isTable)
      throw new QueryError(
        "EXISTS and IN compare two tables; read both as a Table with spec.read, or write a LEFT JOIN and test its right side for NULL",
        location,
      );
    let [right, on] = [partners.relation, logical("and", partners.conditions)];
    if (!inputsOf(on).isSubsetOf(new Set(inputsIn([...left.rows, ...right.rows]))))
      throw new QueryError(
        "a subquery reads only the query directly around it; move it out to the query whose topic it reads",
        location,
      );
    const [{ keys }, { keys: others }] = sidesOf(left, right, on, location);
    if (keys.length === 0)
      throw new QueryError(
        "the subquery needs an equality with the query around it, as in WHERE p.order_id = o.id",
        location,
      );
    const terms = conjunctsOf(on);
    if (keys.length === terms.length && terms.every(({ kind }) => kind === "compare")) {
      // One partner for each key will do, so that a change costs the same however many there are.
      const distinct = distinctOn(right, others, this.#context);
      right = distinct.relation;
      on = logical(
        "and",
        Array.from(distinct.columns.values(), (it, at) => comparison("=", keys[at] as Expression, it)),
      );
    }
    const sides = sidesOf(left, right, on, location);
    const rows = [...left.rows, { input: marker, source: (left.rows[0] as Origin).source }];
    return over({ kind: "table-join", on, sides, keeps: [true, false], marker }, [left, right], { rows });
  }
}

/** Under EXISTS, a LIMIT of one or more changes nothing. */
function withoutIdleLimit(select: SelectStmt): SelectStmt {
  const { limitCount: count, ...rest } = select;
  const isIdle = count && "A_Const" in count && (count.A_Const.ival?.ival ?? 0) > 0;
  return isIdle && !(select.limitOffset ?? select.sortClause) ? rest : select;
}

/** The terms under AND and OR alone, for which NULL is as good as false. */
function positiveTermsOf(clause: Node | undefined): Set<Node> {
  const terms = new Set(clause ? [clause] : []);
  for (const term of terms)
    if ("BoolExpr" in term && term.BoolExpr.boolop !== "NOT_EXPR")
      for (const operand of term.BoolExpr.args ?? []) terms.add(operand);
  return terms;
}
