/** What a plan may require of workers. Each tells its group which it has, and the first release has none. */

/** A commit may fall among the rows that one record of a join gives. */
export const SPLIT_RECORDS = "split-records";

export const FEATURES: readonly string[] = [SPLIT_RECORDS];

export function missingFeatures(requires: readonly string[] = [], offered: readonly string[] = []): string[] {
  return requires.filter((feature) => !offered.includes(feature));
}
