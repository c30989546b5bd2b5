/** Which operator a join needs, by what its two sides are. */
import { MismatchError, QueryError } from "../errors.ts";
import { conjunctsOf, inputsOf, type Expression } from "../expression.ts";
import { isAbout, keysIn } from "../from-items.ts";
import type { JoinSettings } from "./context.ts";
import { inputsIn, over, type JoinSide, type KeyPart, type Relation, type RowKey } from "./relation.ts";

/** A relation, and those sides of its joins whose rows WHERE may drop early. */
export interface Joined {
  relation: Relation;
  droppable: JoinSide[];
}

export interface JoinClause {
  /** By side, whether a row without a partner is kept. */
  keeps: [left: boolean, right: boolean];
  on: Expression;
  settings: JoinSettings;
  /** The field of the spec that `settings` come from, or should. */
  field: string;
  location: number | undefined;
}

export function sidesOf(
  left: Relation,
  right: Relation,
  on: Expression,
  location?: number,
): [JoinSide, JoinSide] {
  const inputs = [inputsIn(left.rows), inputsIn(right.rows)];
  if (!inputsOf(on).isSubsetOf(new Set(inputs.flat())))
    throw new QueryError(
      "this condition reads a topic that is on neither side; move that part to WHERE",
      location,
    );
  const keys = keysIn(on, inputs);
  const sideOf = ({ rows, operator, operations }: Relation, side: 0 | 1): JoinSide => ({
    rows,
    keys: keys[side],
    pushedDown: [],
    isDerived: operator.kind !== "source" || operations.some(({ kind }) => kind === "unnest"),
  });
  return [sideOf(left, 0), sideOf(right, 1)];
}

export function join(left: Joined, right: Joined, clause: JoinClause): Joined {
  const { keeps, on, settings, field, location } = clause;
  const [a, b] = [left.relation, right.relation];
  if (a.isTable && !b.isTable) return join(right, left, { ...clause, keeps: [keeps[1], keeps[0]] });
  const sides = sidesOf(a, b, on, location);
  const rows = [...a.rows, ...b.rows];
  const droppable = (side: 0 | 1): JoinSide[] =>
    keeps[1 - side] ? [] : [sides[side], ...(side === 0 ? left : right).droppable];
  if (!keeps[0]) sides[0].pushedDown.push(on);

  if (b.isTable && settings.bounds)
    throw new MismatchError(
      `spec.${field} has time bounds, and a table's rows have no end; remove them, or read the topic as a Stream with spec.read`,
    );
  if (settings.table === "AsOf" && (a.isTable || !b.isTable))
    throw new MismatchError(
      `spec.${field}.table is AsOf, which is for a stream joined with a table; say which is which in spec.read, or remove it`,
    );
  if (a.isTable) {
    if (!keeps[1]) sides[1].pushedDown.push(on);
    const key = !keeps[1] && isByKey(on, a, b) ? a.key : { parts: [...partsOf(a), ...partsOf(b)] };
    const relation = over({ kind: "table-join", on, sides, keeps }, [a, b], { rows, key, times: [] });
    return { relation, droppable: [...droppable(0), ...droppable(1)] };
  }

  if (keeps[1] && b.isTable)
    throw new QueryError(
      "a table's row cannot wait for ever for a stream's; keep only the stream's rows, as in stream LEFT JOIN table",
      location,
    );
  if (keeps[1])
    throw new QueryError(
      keeps[0]
        ? "FULL JOIN of streams is not supported; write a LEFT JOIN for each direction"
        : "RIGHT JOIN of streams is not supported; swap the topics, and write LEFT JOIN",
      location,
    );
  const joining = { on, sides, keepsUnmatched: keeps[0] };
  if (b.isTable) {
    if (settings.table === "AsOf" && b.operator.kind !== "table")
      throw new QueryError(
        "AsOf needs the versions that a topic keeps; make this side a MaterializedTopic, and join that",
        location,
      );
    const kind = settings.table === "AsOf" ? "as-of" : "lookup";
    return { relation: over({ kind, ...joining }, [a, b], { rows }), droppable: droppable(0) };
  }
  if (settings.bounds === undefined)
    throw new MismatchError(
      `A JOIN of streams needs time bounds; add spec.${field}, such as {before: 0s, after: 10m}`,
    );
  sides[1].pushedDown.push(on);
  return {
    relation: over({ kind: "join", ...joining, ...settings.bounds }, [a, b], { rows }),
    // Dropping the first partner early would give the row another.
    droppable: [...droppable(0), ...(settings.bounds.match === "All" ? droppable(1) : [])],
  };
}

/** Whether ON names the right side's key, so that a left row has one partner at most. */
function isByKey(on: Expression, left: Relation, { key }: Relation): boolean {
  const isKey = (it: Expression): boolean =>
    "input" in key &&
    (key.isJson ? it.kind === "field" && it.path.length === 0 : it.kind === "text") &&
    "part" in it &&
    it.part === "key" &&
    it.input === key.input;
  return conjunctsOf(on).some(
    (term) =>
      term.kind === "compare" &&
      term.operator === "=" &&
      term.operands.some(isKey) &&
      term.operands.some((it) => isAbout(it, inputsIn(left.rows))),
  );
}

function partsOf({ key }: Relation): KeyPart[] {
  const own = key as Exclude<RowKey, { given: Expression }>;
  return "parts" in own ? own.parts : [own];
}
