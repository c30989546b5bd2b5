/** Reads the corners of PostgreSQL's syntax tree. */
import type { Node } from "libpg-query";

/** The last part of a qualified name, such as `int4` of `pg_catalog.int4`. */
export function lastName(parts: Node[] = []): string {
  const last = parts.at(-1);
  return last !== undefined && "String" in last ? (last.String.sval ?? "") : "";
}

export function itemsOf(list: Node | undefined): Node[] {
  return list !== undefined && "List" in list ? (list.List.items ?? []) : [];
}

export function kindOf(node: Node): string {
  return Object.keys(node)[0] ?? "";
}

export function locationOf(node: Node): number | undefined {
  const { location, arg } = Object.values(node)[0] as { location?: number; arg?: Node };
  if (location !== undefined && location >= 0) return location;
  return arg === undefined ? undefined : locationOf(arg);
}
