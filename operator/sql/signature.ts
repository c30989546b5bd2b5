import type { ColumnRef, Node } from "libpg-query";
import { isObject } from "../runtime/json.ts";
import { Analyzer } from "./analyzer.ts";
import { MAX_NESTING, tooDeep } from "./errors.ts";
import type { Expression } from "./expression.ts";
import type { Scope } from "./scope.ts";
import type { SqlSource } from "./source.ts";

/** A level of an expression takes several of the syntax tree. */
const MAX_TREE_DEPTH = MAX_NESTING * 6;
const PLACES = /location|_start$|_end$/;

/**
 * A text that two expressions share if they differ only in spacing, comments, the case of keywords and how their
 * fields are qualified. Its digest is stored: if a new parser builds other trees, raise the fingerprints' version.
 */
export function signatureOf(node: Node, text: SqlSource, scope: Scope): string {
  const analyzer = new Analyzer(text, scope);
  const sign = (tree: unknown, depth: number): string => {
    if (depth > MAX_TREE_DEPTH) throw tooDeep();
    if (!isObject(tree)) return JSON.stringify(tree);
    if ("ColumnRef" in tree) return signatureOfColumn(analyzer.column(tree.ColumnRef as ColumnRef, false));
    const parts = Object.entries(tree).filter(([key]) => !PLACES.test(key));
    return `(${parts.map(([key, value]) => key + sign(value, depth + 1)).join()})`;
  };
  return sign(node, 0);
}

/** As `signatureOf` a name that reads this. */
export function signatureOfColumn(column: Expression): string {
  return JSON.stringify(column, (key, value: unknown) =>
    key === "label" ? undefined : typeof value === "bigint" ? String(value) : value,
  );
}
