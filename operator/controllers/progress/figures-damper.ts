import type { DerivedSpec } from "../../api/derived.ts";
import type { Report } from "../../reconcile/controller.ts";
import { gistOf } from "../../protocol/diagnosis.ts";
import type { Figures } from "../../protocol/figures.ts";
import { sameJson } from "../../runtime/json.ts";

const MAX_INTERVALS_TO_REST = 6;

/** Which of a pipeline's figures have stopped moving. With `watermark`, that has stuck or has just come loose. */
export type AtRest = "all" | "watermark" | "none";

/** Counts change with every record, so they are worth a write to Kubernetes only once they have come to rest. */
export class FiguresDamper {
  readonly #counts = new Rest();
  readonly #watermark = new Rest();
  #wasStuck = false;

  /** Call it once in each interval. */
  next({ lag, stages, watermark }: Figures): AtRest {
    const isQuiet = this.#counts.holdsWith([
      lag,
      stages?.map(({ records, deadLetters }) => [records, deadLetters]),
    ]);
    const wasStuck = this.#wasStuck;
    this.#wasStuck = this.#watermark.holdsWith(watermark) && watermark?.heldBy !== undefined;
    if (isQuiet) return "all";
    return wasStuck || this.#wasStuck ? "watermark" : "none";
  }
}

/** Figures that still move are written early only if `millrace explain` would otherwise name another cause. */
export function gistWhile(atRest: AtRest, spec: DerivedSpec): Report["gist"] {
  return atRest === "all" ? undefined : (status) => gistOf(spec, status, atRest === "watermark");
}

/** Each rest that ends makes the next take longer, or a trickle of records would cost a write for each. */
class Rest {
  #last: unknown;
  #sameFor = 0;
  #ended = 0;

  get #holds(): boolean {
    return this.#sameFor >= Math.min(Math.max(1, this.#ended), MAX_INTERVALS_TO_REST);
  }

  holdsWith(value: unknown = null): boolean {
    const isSame = this.#last !== undefined && sameJson(this.#last, value);
    if (!isSame && this.#holds) this.#ended++;
    this.#sameFor = isSame ? this.#sameFor + 1 : 0;
    this.#last = value;
    return this.#holds;
  }
}
