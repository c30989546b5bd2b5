/** Runs a few records through a query in every order that keeps each partition's own, with and without crashes. */
import { Simulation } from "../../support/simulation.ts";
import { expectNetChanges, tableOf } from "../../support/tables.ts";

/** A key, a value or null, and perhaps a timestamp. */
export type Given = [key: string | null, value: object | string | null, time?: number];

/** By topic, its partitions. */
export type Records = Record<string, Given[][]>;

const SEEDS = 3;

export const recordOf = ([key, value, time = 1000]: Given) => ({
  key,
  time,
  value: value === null || typeof value === "string" ? value : JSON.stringify(value),
});

function* interleavings(lengths: number[]): Generator<number[]> {
  if (lengths.every((length) => length === 0)) yield [];
  for (const [lane, length] of lengths.entries())
    if (length > 0) for (const rest of interleavings(lengths.with(lane, length - 1))) yield [lane, ...rest];
}

export class Outcome {
  readonly simulation: Simulation;
  readonly records: ReturnType<Simulation["recordsOf"]>;

  constructor(simulation: Simulation) {
    this.simulation = simulation;
    this.records = simulation.recordsOf("out");
  }

  get table(): Record<string, unknown> {
    return Object.fromEntries(Array.from(tableOf(this.records), ([key, value]) => [key, JSON.parse(value)]));
  }

  get rows(): unknown[] {
    return this.records.map(({ value }) => JSON.parse(value));
  }

  historyOf(key: string): unknown[] {
    return this.records.filter((it) => it.key === key).map(({ value }) => JSON.parse(value));
  }
}

export interface Scenario {
  /** The last fills `out`. */
  specs: Record<string, object>;
  streams?: string[];
  /** These are through before the others come. */
  first?: Records;
  records: Records;
}

export function* outcomesOf({ specs, streams = [], first = {}, records }: Scenario): Generator<Outcome> {
  const lanes = Object.entries(records).flatMap(([topic, partitions]) =>
    partitions.map((given, partition) => ({ topic, partition, given })),
  );
  let seed = 0;
  for (const order of interleavings(lanes.map(({ given }) => given.length))) {
    for (let round = 0; round < 2 * SEEDS; round++) {
      const simulation = new Simulation(++seed);
      simulation.expectsMore = true;
      for (const [topic, partitions] of Object.entries({ ...records, ...first })) {
        const backlog = partitions.map((given) => (topic in first ? given.map(recordOf) : []));
        simulation.addTopic(topic, backlog, true, streams.includes(topic) ? "stream" : "table");
      }
      for (const [name, spec] of Object.entries(specs)) simulation.addPipeline(name, spec);
      if (Object.keys(first).length > 0) simulation.settle();

      const sent = lanes.map(() => 0);
      for (const lane of order) {
        const { topic, partition, given } = lanes[lane];
        const partitions = records[topic].map((_, at) =>
          at === partition ? [recordOf(given[sent[lane]++])] : [],
        );
        simulation.append(topic, partitions, true);
        simulation.proceed();
        if (round >= SEEDS) simulation.crash();
      }
      simulation.expectsMore = false;
      simulation.settle();
      yield new Outcome(simulation);
    }
  }
}

/** Of a query that gives a table. */
export function* tablesOf(spec: object, records: Records, rest: Partial<Scenario> = {}): Generator<Outcome> {
  for (const outcome of outcomesOf({ specs: { out: spec }, records, ...rest })) {
    expectNetChanges(outcome.records);
    yield outcome;
  }
}
