import { describeRef } from "../api/kinds.ts";
import { Outbox, type TopicWriter } from "../kafka/records/outbox.ts";
import { parseDefinition } from "../plan/declare-timing.ts";
import type { Clock } from "../runtime/time.ts";
import { Row } from "../sql/row.ts";
import { deadLetter } from "../stream/dead-letter.ts";
import { Pipeline, type Sink } from "../stream/pipeline.ts";
import type { Tenant } from "./isolation/tenant.ts";
import { Refusal } from "./task-errors.ts";
import type { AssignedPipeline } from "./task.ts";

interface Writers {
  records: TopicWriter;
  letters: TopicWriter;
  shuffles: TopicWriter[];
}

/** Those with the same key compile to the same thing. */
export function compilationKey({ revision, lineage }: AssignedPipeline): string {
  return [revision, ...lineage.sources.map(({ producer }) => producer !== undefined)].join();
}

/** A pipeline that writes to Kafka. It is kept while its tasks start again, or move from one outbox to another. */
export class CompiledPipeline {
  readonly key: string;
  readonly pipeline: Pipeline;
  /** By stage. */
  readonly rows: Row[];
  readonly #plan: AssignedPipeline["plan"];
  #writers: Writers;

  constructor(assigned: AssignedPipeline, tenant: Tenant, clock: Clock) {
    const { definition, steps = [], output } = (this.#plan = assigned.plan);
    const parsed = parseDefinition(definition);
    if ("error" in parsed)
      throw new Refusal({ reason: "InvalidQuery", message: `A worker refuses the query: ${parsed.error}` });
    const sources = assigned.lineage.sources.map(({ kafkaName, partitions, producer }) => ({
      kafkaName,
      partitions,
      derived: producer !== undefined,
    }));
    const shuffles = steps.map(({ shuffle }) => shuffle.partitions);
    const spec = {
      resource: describeRef(assigned.resource),
      ...parsed,
      definition,
      sources,
      shuffles,
      output,
    };
    this.key = compilationKey(assigned);
    this.rows = [...assigned.plan.sources.map(({ id }) => tenant.rowOf(id)), ...steps.map(() => new Row())];
    this.#writers = this.#writersOf(new Outbox());
    this.pipeline = new Pipeline(spec, (stage) => this.rows[stage] as Row, this.#sink(clock));
  }

  readonly writeTo = (outbox: Outbox): void => {
    this.#writers = this.#writersOf(outbox);
  };

  #writersOf(outbox: Outbox): Writers {
    const { output, deadLetters, steps = [] } = this.#plan;
    return {
      records: outbox.topic(output.kafkaName, output.limits.maxMessageBytes),
      letters: outbox.topic(deadLetters.kafkaName, deadLetters.limits.maxMessageBytes),
      shuffles: steps.map(({ shuffle }) => outbox.topic(shuffle.kafkaName)),
    };
  }

  #sink(clock: Clock): Sink {
    const { partitions, limits } = this.#plan.deadLetters;
    return {
      write: (partition, record) => this.#writers.records.write(partition, record),
      copy: (partition, batch) => this.#writers.records.copy(partition, batch),
      shuffle: (step, partition, record) => this.#writers.shuffles[step]?.write(partition, record),
      reject: (rejection) =>
        this.#writers.letters.write(
          rejection.record.partition % partitions,
          deadLetter(rejection, limits, clock()),
        ),
    };
  }
}
