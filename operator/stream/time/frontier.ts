/** A bound on the times of the records that some partitions have yet to deliver. Grace is already taken off. */
export interface Frontier {
  /** The least bound among the partitions that are not idle. Infinity if all are. */
  time: number;
  /** What has that bound. */
  by?: string;
  /** For when all are idle: the greatest bound among them, and how long all have been silent. */
  newest: number;
  silentMs: number;
  /** The earliest row that a step upstream still holds, which no silence can pass. */
  held: number;
}

export const NO_PARTITIONS: Frontier = {
  time: Infinity,
  newest: -Infinity,
  silentMs: Infinity,
  held: Infinity,
};

export const isIdle = ({ time }: Frontier): boolean => time === Infinity;

export function merged(a: Frontier, b: Frontier): Frontier {
  return {
    time: Math.min(a.time, b.time),
    by: b.time < a.time ? b.by : a.by,
    newest: Math.max(a.newest, b.newest),
    silentMs: Math.min(a.silentMs, b.silentMs),
    held: Math.min(a.held, b.held),
  };
}

/** A side of a join that is idle takes its time from the other. */
export function following(side: Frontier, sides: Frontier[]): Frontier {
  return isIdle(side) ? { ...sides.reduce(merged), held: side.held } : side;
}

/** When all is idle, time moves on at the pace of the clock, but not past `latest`. */
export function watermarkOf(frontier: Frontier, latest: number): number {
  const { time, newest, silentMs, held } = frontier;
  return Math.min(held, isIdle(frontier) ? Math.min(newest + silentMs, latest) : time);
}
