/** Reads the corners of PostgreSQL's syntax tree. */
import type { FuncCall, Node } from "libpg-query";
import { isObject } from "../runtime/json.ts";
import { AGGREGATES, type Aggregate } from "./query.ts";

/** The last part of a qualified name, such as `int4` of `pg_catalog.int4`. */
export function lastName(parts: Node[] = []): string {
  const last = parts.at(-1);
  return last !== undefined && "String" in last ? (last.String.sval ?? "") : "";
}

const SYNONYMS = new Map<string, Aggregate["name"]>([
  ["every", "bool_and"],
  ["json_agg", "jsonb_agg"],
  ["variance", "var_samp"],
  ["stddev", "stddev_samp"],
]);

export function aggregateNamed({ funcname }: FuncCall): Aggregate["name"] | undefined {
  const name = lastName(funcname);
  return SYNONYMS.get(name) ?? AGGREGATES.find((it) => it === name);
}

export function itemsOf(list: Node | undefined): Node[] {
  return list !== undefined && "List" in list ? (list.List.items ?? []) : [];
}

export function kindOf(node: Node): string {
  return Object.keys(node)[0] ?? "";
}

/** Every node in a piece of the tree, but for those under one that `enters` refuses. It takes no stack. */
export function* nodesIn(tree: unknown, enters: (node: Node) => boolean = () => true): Generator<Node> {
  for (const pending = [tree]; pending.length > 0;) {
    const part = pending.pop();
    if (!isObject(part)) continue;
    const isNode = /^[A-Z]/.test(kindOf(part as Node));
    if (isNode) yield part as Node;
    if (!isNode || enters(part as Node))
      for (const inner of Object.values(part).reverse()) pending.push(inner);
  }
}

export function locationOf(node: Node): number | undefined {
  const { location, arg } = Object.values(node)[0] as { location?: number; arg?: Node };
  if (location !== undefined && location >= 0) return location;
  return arg === undefined ? undefined : locationOf(arg);
}
