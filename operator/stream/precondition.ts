import { compileCondition } from "../sql/evaluate.ts";
import { conjunctsOf, inputsOf, type Expression } from "../sql/expression.ts";
import type { Frame } from "../sql/row.ts";
import { asFault } from "./collector.ts";

/**
 * Judges early the parts of some conditions that read only the rows at hand. False means that no later row can meet
 * them. A part that fails decides nothing, and is left for the whole condition to report.
 */
export function compilePrecondition(
  conditions: (Expression | undefined)[],
  isAtHand: (input: number) => boolean,
  frame: Frame,
): () => boolean {
  const parts = conditions
    .flatMap(conjunctsOf)
    .filter((part) => inputsOf(part).values().every(isAtHand))
    .map((part) => compileCondition(part, frame));
  return () => {
    for (const part of parts) {
      try {
        if (part() !== true) return false;
      } catch (error) {
        asFault(error);
      }
    }
    return true;
  };
}
