/** The order in which the entries of FROM are joined. It is the written one, unless that leaves an entry without an equality. */
import { inputsOf, type Expression } from "../expression.ts";
import { keysIn } from "../from-items.ts";
import type { Joined } from "./joins.ts";
import { inputsIn, type KeyPart, type Relation } from "./relation.ts";

export interface Attachment {
  /** Joins one more entry to those before it. */
  attach: (before: Joined, where: Expression | undefined) => Joined;
  /** Its rows, if it follows a comma or CROSS JOIN, so that only WHERE says how it joins. */
  loose?: Relation;
  /** Absent if it may not stand in for ON. */
  where?: Expression;
}

export function attachAll(first: Joined, attachments: Attachment[]): Joined {
  const pending = [...attachments];
  let [joined, isReordered] = [first, false];
  while (pending.length > 0) {
    const at = nextAmong(pending, joined.relation);
    const [{ attach, where }] = pending.splice(at, 1) as [Attachment];
    joined = attach(joined, where);
    isReordered ||= at > 0;
  }
  const { key } = joined.relation;
  if (!isReordered || !("parts" in key)) return joined;
  const parts = key.parts.toSorted((a, b) => placeOf(a) - placeOf(b));
  return { ...joined, relation: { ...joined.relation, key: { parts } } };
}

/** One stream never overtakes another, since a join's time bounds tell its sides apart. */
function nextAmong(pending: Attachment[], { rows }: Relation): number {
  let isBehindStream = false;
  for (const [at, { loose, where }] of pending.entries()) {
    if (loose === undefined) break;
    const [keys] = keysIn(where, [inputsIn(rows), inputsIn(loose.rows)]);
    if (keys.length > 0 && (loose.isTable || !isBehindStream)) return at;
    isBehindStream ||= !loose.isTable;
  }
  return 0;
}

/** The frame has its rows in written order. */
const placeOf = (part: KeyPart): number => ("item" in part ? Math.min(...inputsOf(part.item)) : part.input);
