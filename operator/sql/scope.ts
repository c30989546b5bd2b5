import type { Expression } from "./expression.ts";
import { expression, literal, member, wholeText } from "./operators.ts";

/** How a query may refer to its source. */
export interface Scope {
  /** The name given in FROM. It beats a field of the same name. */
  alias?: string;
  /** Without an alias, the topic's own name may stand before a field, as in `orders.id`. */
  qualifiers: readonly (readonly string[])[];
}

export const NO_SCOPE: Scope = { qualifiers: [] };

/**
 * What a dotted name such as `o.customer.id` reads. `isAlias` says whether its first part is the scope's
 * alias, and `spread` whether `.*` follows.
 */
export function resolveName(names: string[], scope: Scope, isAlias: boolean, spread: boolean): Expression {
  const qualifier = scope.qualifiers.find(
    (parts) => names.length + Number(spread) > parts.length && parts.every((part, at) => part === names[at]),
  );
  const path = names.slice(isAlias ? 1 : (qualifier?.length ?? 0));
  const own = recordColumn(path[0]);
  const steps = own === undefined ? path : path.slice(1);
  const found = steps.reduce((it, name) => member(it, literal(name, "text")), own ?? wholeValue());
  return { ...found, label: names.join(".") || "*" };
}

function wholeValue(): Expression {
  return expression({ kind: "field", part: "value", path: [] }, "any", "_value");
}

function recordColumn(name: string | undefined): Expression | undefined {
  switch (name) {
    case "_value":
      return wholeValue();
    case "_key":
      return wholeText("key");
    case "_time":
      return expression({ kind: "coordinate", name }, "timestamp", name);
    case "_partition":
    case "_offset":
      return expression({ kind: "coordinate", name }, "integer", name);
    default:
      return undefined;
  }
}
