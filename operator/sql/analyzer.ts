import type { A_Const, A_Expr, A_Indirection, BoolExpr, CaseExpr, ColumnRef, FuncCall } from "libpg-query";
import type { BooleanTest, Node, TypeName } from "libpg-query";
import { cases, coalesce } from "./branches.ts";
import { castTo } from "./casts.ts";
import { isComparison } from "./compare.ts";
import { EvaluationError, MAX_NESTING, QueryError, tooDeep } from "./errors.ts";
import type { Expression } from "./expression.ts";
import { branch, type Branch } from "./folding.ts";
import { call, invoke, type Argument } from "./functions/call.ts";
import { arrayOf } from "./functions/json-building.ts";
import { definitionsOf } from "./functions/table.ts";
import { member, subscript } from "./members.ts";
import { parseNumber, toDecimal } from "./numbers.ts";
import * as build from "./operators.ts";
import { literalItems, quantified } from "./quantifiers.ts";
import type { Scope } from "./scope.ts";
import type { SqlSource } from "./source.ts";
import { itemsOf, lastName, locationOf } from "./syntax.ts";
import { refuseAge, refuseDecoration, refuseFunction, refuseNode, refuseOperator } from "./unsupported.ts";

/** BETWEEN, IN and CASE repeat their operand, so nesting them multiplies the work. */
const MAX_TERMS = 100_000;

/** Turns PostgreSQL's syntax tree into checked expressions. */
export class Analyzer {
  readonly #source: SqlSource;
  readonly #scope: Scope;
  readonly #terms = new WeakMap<Expression, number>();
  #depth = 0;

  constructor(source: SqlSource, scope: Scope) {
    this.#source = source;
    this.#scope = scope;
  }

  expression(node: Node | undefined): Expression {
    if (node === undefined) return build.literal(null, "any");
    return this.#at(node, () => {
      if (++this.#depth > MAX_NESTING) throw tooDeep();
      const result = this.#scope.intercept?.(node) ?? this.#translate(node);
      if (this.#countTerms(result) > MAX_TERMS)
        throw new QueryError(`this exceeds the limit of ${MAX_TERMS} terms`);
      this.#depth--;
      return result;
    });
  }

  condition(node: Node): Expression {
    return this.#at(node, () => build.expect("boolean", this.expression(node)));
  }

  /** What a name reads. With `spread`, the name ends in `*`. */
  column({ fields = [], location = 0 }: ColumnRef, spread: boolean): Expression {
    const parts = spread ? fields.slice(0, -1) : fields;
    if (parts.some((part) => "A_Star" in part)) throw new QueryError("* stands only in the select list");
    if (parts.length > MAX_NESTING) throw tooDeep(location);
    const names = parts.map((_, index) => this.#source.nameAt(location, index * 2));
    return this.#scope.resolve(names, lastName(parts.slice(0, 1)), spread);
  }

  /** Gives a failure the place of the innermost node that has one. */
  #at(node: Node, analyze: () => Expression): Expression {
    try {
      return analyze();
    } catch (error) {
      const unplaced =
        error instanceof EvaluationError || (error instanceof QueryError && error.location === undefined);
      if (!unplaced) throw error;
      const isCostly = error instanceof EvaluationError && error.reason === "TooCostly";
      const message = isCostly
        ? `to compute the constants and patterns up to here, ${error.message}; write the values out, or use fewer`
        : error.message;
      throw new QueryError(message, locationOf(node));
    }
  }

  #countTerms(expression: Expression): number {
    const operands = "operands" in expression ? expression.operands : [];
    const terms = this.#terms.get(expression) ?? operands.reduce((sum, it) => sum + this.#countTerms(it), 1);
    this.#terms.set(expression, terms);
    return terms;
  }

  #all(nodes: Node[] = []): Expression[] {
    return nodes.map((node) => this.expression(node));
  }

  #branch(node: Node | undefined): Branch<Expression> {
    return branch(() => this.expression(node));
  }

  #translate(node: Node): Expression {
    if ("A_Const" in node) return constant(node.A_Const);
    if ("ColumnRef" in node) return this.column(node.ColumnRef, false);
    if ("A_Indirection" in node) return this.#indirection(node.A_Indirection);
    if ("A_Expr" in node) return this.#operation(node.A_Expr);
    if ("BoolExpr" in node) return this.#logic(node.BoolExpr);
    if ("BooleanTest" in node) return this.#truthTest(node.BooleanTest);
    if ("CaseExpr" in node) return this.#case(node.CaseExpr);
    if ("TypeCast" in node) return this.#castTo(this.expression(node.TypeCast.arg), node.TypeCast.typeName);
    if ("FuncCall" in node) return this.#call(node.FuncCall);
    if ("CoalesceExpr" in node) return coalesce((node.CoalesceExpr.args ?? []).map((it) => this.#branch(it)));
    if ("A_ArrayExpr" in node) return arrayOf(this.#all(node.A_ArrayExpr.elements));
    if ("MinMaxExpr" in node) {
      const { op, args } = node.MinMaxExpr;
      return invoke(op === "IS_LEAST" ? "least" : "greatest", this.#all(args));
    }
    if ("NullTest" in node) {
      const { arg, nulltesttype } = node.NullTest;
      return negatedIf(nulltesttype === "IS_NOT_NULL", build.isNull(this.expression(arg)));
    }
    throw refuseNode(node, this.#source.textAt(locationOf(node) ?? 0));
  }

  #indirection({ arg, indirection = [] }: A_Indirection): Expression {
    if (indirection.length > MAX_NESTING) throw tooDeep();
    return indirection.reduce((operand, step) => {
      if ("String" in step) return member(operand, build.literal(step.String.sval ?? "", "text"));
      if (!("A_Indices" in step) || step.A_Indices.is_slice) {
        throw new QueryError("take one member or item at a time, as in a.b or items[0]");
      }
      return subscript(operand, this.expression(step.A_Indices.uidx));
    }, this.expression(arg));
  }

  #operation({ kind, name, lexpr, rexpr }: A_Expr): Expression {
    const operator = lastName(name);
    const left = lexpr === undefined ? undefined : this.expression(lexpr);
    if (left === undefined) return operate(operator, [this.expression(rexpr)]);
    switch (kind) {
      case "AEXPR_OP":
        return binary(operator, left, this.expression(rexpr));
      case "AEXPR_IN":
        return negatedIf(operator === "<>", build.inList(left, this.#all(itemsOf(rexpr))));
      case "AEXPR_LIKE":
      case "AEXPR_ILIKE":
        return negatedIf(operator.startsWith("!"), this.#like(left, rexpr, kind === "AEXPR_ILIKE"));
      case "AEXPR_SIMILAR": {
        const pattern = rexpr !== undefined && "FuncCall" in rexpr ? rexpr.FuncCall.args : [];
        return negatedIf(operator.startsWith("!"), invoke("SIMILAR TO", [left, ...this.#all(pattern)]));
      }
      case "AEXPR_DISTINCT":
      case "AEXPR_NOT_DISTINCT":
        return negatedIf(kind !== "AEXPR_DISTINCT", build.isDistinct(left, this.expression(rexpr)));
      case "AEXPR_NULLIF": {
        const when = build.comparison("=", left, this.expression(rexpr));
        return nullIf(when, left);
      }
      case "AEXPR_OP_ANY":
      case "AEXPR_OP_ALL":
        return this.#quantified(kind === "AEXPR_OP_ANY" ? "ANY" : "ALL", operator, left, rexpr);
      case "AEXPR_BETWEEN":
      case "AEXPR_NOT_BETWEEN":
      case "AEXPR_BETWEEN_SYM":
      case "AEXPR_NOT_BETWEEN_SYM": {
        const [low, high] = this.#all(itemsOf(rexpr)) as [Expression, Expression];
        const ranges = [
          between(left, low, high),
          ...(kind.endsWith("SYM") ? [between(left, high, low)] : []),
        ];
        return negatedIf(kind.includes("NOT"), build.logical("or", ranges));
      }
      default:
        throw refuseOperator(operator);
    }
  }

  /** Items that the query lists are compared one by one, so that each keeps its type and a filter can be indexed. */
  #quantified(
    quantifier: "ANY" | "ALL",
    operator: string,
    left: Expression,
    right: Node | undefined,
  ): Expression {
    const cast =
      right && "TypeCast" in right && right.TypeCast.typeName?.arrayBounds ? right.TypeCast : undefined;
    const typed = (item: Expression): Expression =>
      cast ? this.#castTo(item, { ...cast.typeName, arrayBounds: undefined }) : item;
    const node = cast?.arg ?? right;
    const text = node && "A_Const" in node && node.A_Const.sval ? (node.A_Const.sval.sval ?? "") : undefined;
    const listed = node && "A_ArrayExpr" in node ? this.#all(node.A_ArrayExpr.elements) : undefined;
    const items = (text === undefined ? listed : literalItems(text))?.map(typed);
    if (items === undefined) {
      const given = this.expression(node);
      const array = cast ? build.cast(given, castTo("text[]", []), "text[]") : given;
      return quantified(quantifier, left, array, (value, item) => binary(operator, value, typed(item)));
    }
    if (operator === (quantifier === "ANY" ? "=" : "<>"))
      return negatedIf(operator === "<>", build.inList(left, items));
    const tests = items.map((item) => binary(operator, left, item));
    return build.logical(quantifier === "ANY" ? "or" : "and", tests);
  }

  #like(operand: Expression, right: Node | undefined, ignoreCase: boolean): Expression {
    const escaped =
      right !== undefined && "FuncCall" in right && lastName(right.FuncCall.funcname) === "like_escape";
    if (!escaped) return build.like(operand, this.expression(right), "\\", ignoreCase);
    const [pattern, escape] = this.#all(right.FuncCall.args);
    const character = escape?.kind === "literal" ? escape.value : null;
    if (pattern === undefined || typeof character !== "string" || Array.from(character).length > 1) {
      throw new QueryError("ESCAPE takes one character in quotes");
    }
    return build.like(operand, pattern, character, ignoreCase);
  }

  #logic({ boolop, args = [] }: BoolExpr): Expression {
    if (boolop === "NOT_EXPR") return build.not(this.expression(args[0]));
    return build.logical(boolop === "AND_EXPR" ? "and" : "or", this.#all(args));
  }

  #truthTest({ arg, booltesttype = "IS_TRUE" }: BooleanTest): Expression {
    const truth = booltesttype.endsWith("UNKNOWN") ? null : booltesttype.endsWith("TRUE");
    return negatedIf(booltesttype.startsWith("IS_NOT"), build.isTruth(this.expression(arg), truth));
  }

  #case({ arg, args = [], defresult }: CaseExpr): Expression {
    const subject = arg === undefined ? undefined : this.expression(arg);
    const branches = args.flatMap((node) => ("CaseWhen" in node ? [node.CaseWhen] : []));
    const arms = branches.map(({ expr, result }) => ({
      when: branch(() => {
        const test = this.expression(expr);
        return subject ? build.comparison("=", subject, test) : test;
      }),
      then: this.#branch(result),
    }));
    return cases(arms, this.#branch(defresult));
  }

  #castTo(operand: Expression, typeName: TypeName = {}): Expression {
    const name = lastName(typeName.names) + (typeName.arrayBounds === undefined ? "" : "[]");
    const modifiers = this.#all(typeName.typmods).map((it) => (it.kind === "literal" ? it.value : null));
    if (!modifiers.every((it) => typeof it === "number"))
      throw new QueryError("a type's size is a whole number");
    return build.cast(operand, castTo(name, modifiers), name);
  }

  #call(node: FuncCall): Expression {
    const name = lastName(node.funcname);
    const definitions = definitionsOf(name);
    const refusal = refuseDecoration(node, definitions.length > 0);
    if (refusal !== undefined) throw refusal;
    if (name === "age" && node.args?.length === 1) throw refuseAge();
    if (definitions.length === 0) throw refuseFunction(node);
    const given = (node.args ?? []).map((it): Argument => {
      const named = "NamedArgExpr" in it ? it.NamedArgExpr : undefined;
      return { name: named?.name, operand: this.expression(named?.arg ?? it) };
    });
    const called = call(name, definitions, given);
    return called.kind === "header" ? { ...called, input: this.#scope.firstInput ?? 0 } : called;
  }
}

function operate(operator: string, operands: Expression[]): Expression {
  if (definitionsOf(operator).length === 0) throw refuseOperator(operator);
  return invoke(operator, operands);
}

function negatedIf(negated: boolean, operand: Expression): Expression {
  return negated ? build.not(operand) : operand;
}

function nullIf(equality: Expression, left: Expression): Expression {
  const sound = (built: Expression): Branch<Expression> => ({ built, failure: undefined });
  const [compared = left] = "operands" in equality ? equality.operands : [];
  const result = compared.type === "float8" ? compared : left;
  return cases([{ when: sound(equality), then: sound(build.literal(null, "any")) }], sound(result));
}

function between(operand: Expression, low: Expression, high: Expression): Expression {
  return build.logical("and", [build.comparison(">=", operand, low), build.comparison("<=", operand, high)]);
}

function constant({ isnull, ival, fval, sval, boolval }: A_Const): Expression {
  if (isnull) return build.literal(null, "any");
  if (ival) return build.literal(ival.ival ?? 0, "integer");
  if (boolval) return build.literal(boolval.boolval ?? false, "boolean");
  if (sval) return build.quotedLiteral(sval.sval ?? "");
  if (!fval) throw new QueryError("bit strings are not supported; write a number or text");
  // The parser passes on as text every number that does not fit 32 bits.
  const text = (fval.fval ?? "").replaceAll("_", "");
  const value = parseNumber(text.replace(/0[xob][\da-f]+/i, (digits) => BigInt(digits).toString()));
  const { units } = toDecimal(value);
  const whole = !/^-?\d*[.e]/i.test(text) && BigInt.asIntN(64, units) === units;
  return build.literal(value, whole ? "integer" : "numeric");
}

function binary(operator: string, left: Expression, right: Expression): Expression {
  const [, not, anyCase] = /^(!?)~~(\*?)$/.exec(operator) ?? [];
  if (not !== undefined) return negatedIf(not !== "", build.like(left, right, "\\", anyCase !== ""));
  return isComparison(operator) ? build.comparison(operator, left, right) : operate(operator, [left, right]);
}
