import type { Figures } from "../../protocol/figures.ts";

const MAX_HELD_INTERVALS = 30;

/** A pipeline that keeps up changes only its counts, and those alone are not worth a write to Kubernetes each interval. */
export class FiguresDamper {
  #shown: Figures;
  #last: Figures;
  #heldFor = 0;

  constructor(first: Figures) {
    this.#shown = this.#last = first;
  }

  /** What the status should show of an interval's figures. It is exact again once the output stops growing. */
  next(figures: Figures): Figures {
    const shown = this.#shown;
    const isFlowing = outOf(shown) > 0 && outOf(figures) > outOf(this.#last);
    const isSteady = (["lag", "deadLetters", "lostRecords"] as const).every(
      (it) => shown[it] === figures[it],
    );
    this.#last = figures;
    if (isFlowing && isSteady && ++this.#heldFor < MAX_HELD_INTERVALS) return shown;
    this.#heldFor = 0;
    return (this.#shown = figures);
  }
}

const outOf = ({ records }: Figures): number => records?.out ?? 0;
