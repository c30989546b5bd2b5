/** The time before which one side of a stateful task expects no more records. It never falls. */
export class Watermark {
  time: number;
  /** The output watermark of each upstream task, as of its last message. */
  readonly #bySender: Float64Array;
  #least = -Infinity;

  constructor(senders: number, time: number) {
    this.#bySender = new Float64Array(senders).fill(-Infinity);
    this.time = time;
  }

  /** A sender's messages arrive in order, so its watermark holds from this one on. */
  observe(sender: number, watermark: number): void {
    const before = this.#bySender[sender] ?? Infinity;
    if (watermark <= before) return;
    this.#bySender[sender] = watermark;
    if (before > this.#least) return;
    let least = Infinity;
    for (const each of this.#bySender) if (each < least) least = each;
    this.#least = least;
    this.raise(least);
  }

  raise(time: number): void {
    if (time > this.time) this.time = time;
  }
}
