import { describeRef } from "../api/kinds.ts";
import { Outbox, type TopicWriter } from "../kafka/records/outbox.ts";
import { planDifference } from "../plan/difference.ts";
import { verticesOf, type Graph } from "../plan/graph.ts";
import { planDefinition } from "../plan/planner.ts";
import { topicReadBy, type Plan, type PlanStage } from "../protocol/catalog.ts";
import type { TaskRef } from "../protocol/checkpoint.ts";
import { stagesOf } from "../protocol/stages.ts";
import { sameJson } from "../runtime/json.ts";
import type { Clock } from "../runtime/time.ts";
import { Row } from "../sql/row.ts";
import { deadLetter } from "../stream/dead-letter.ts";
import { Pipeline, type Sink } from "../stream/pipeline.ts";
import type { Progress, Task } from "../stream/task.ts";
import type { Tenant } from "./isolation/tenant.ts";
import { Refusal } from "./task-errors.ts";
import type { AssignedPipeline } from "./task.ts";

interface Writers {
  records: TopicWriter;
  letters: TopicWriter;
  /** By stage. */
  shuffles: (TopicWriter | undefined)[];
}

/** Those with the same key compile to the same thing. */
export function compilationKey({ revision, lineage }: AssignedPipeline): string {
  return [revision, ...lineage.stages.map(({ producer }) => producer !== undefined)].join();
}

/** A pipeline that writes to Kafka. It is kept while its tasks start again, or move from one outbox to another. */
export class CompiledPipeline {
  readonly key: string;
  readonly pipeline: Pipeline;
  /** By stage. */
  readonly rows: Row[];
  /** For a replay, the stages and the run are those that it feeds. */
  readonly #assigned: Pick<AssignedPipeline, "plan" | "stages" | "run">;
  #writers: Writers;

  constructor(assigned: AssignedPipeline, tenant: Tenant, clock: Clock) {
    const { resource, plan, lineage } = assigned;
    const { output, schemaIds = {}, replay } = plan;
    const stages = replay ? stagesOf({ ...plan, stages: undefined, ...replay.into }) : assigned.stages;
    const topics = stages.map((stage, at) => ({
      ...topicReadBy(stage),
      derived: lineage.stages[at]?.producer !== undefined,
    }));
    const graph = graphOf(plan, stages);
    const spec = { resource: describeRef(resource), graph, topics, output, schemaIds };
    this.#assigned = { plan, stages, run: replay?.run ?? assigned.run };
    this.key = compilationKey(assigned);
    const rows = graph.stages.map((stage, at) => {
      const source = stages[at]?.source;
      return source && !replay ? tenant.rowOf(source.id, stage) : tenant.ownRowOf(stage);
    });
    this.rows = replay ? [new Row()] : rows;
    this.#writers = this.#writersOf(new Outbox());
    this.pipeline = new Pipeline(spec, (stage) => rows[stage] as Row, this.#sink(clock));
  }

  /** The task of a stage that reads no shuffle. */
  sourceTask({ stage, partition }: TaskRef, saved: Progress): Task {
    const { replay } = this.#assigned.plan;
    if (replay === undefined) return this.pipeline.sourceTask(stage, partition, saved);
    return this.pipeline.replayTask(
      { ...replay, record: (this.rows[stage] as Row).record },
      partition,
      saved,
    );
  }

  readonly writeTo = (outbox: Outbox): void => {
    this.#writers = this.#writersOf(outbox);
  };

  #writersOf(outbox: Outbox): Writers {
    const { plan, stages } = this.#assigned;
    const { output, deadLetters } = plan;
    return {
      records: outbox.topic(output.kafkaName, output.limits.maxMessageBytes),
      letters: outbox.topic(deadLetters.kafkaName, deadLetters.limits.maxMessageBytes),
      shuffles: stages.map(({ shuffle }) => shuffle && outbox.topic(shuffle.kafkaName)),
    };
  }

  #sink(clock: Clock): Sink {
    const { plan, run } = this.#assigned;
    const { partitions, limits } = plan.deadLetters;
    return {
      write: (partition, record) => this.#writers.records.write(partition, record),
      copy: (partition, batch) => this.#writers.records.copy(partition, batch),
      shuffle: (stage, partition, record, compresses) =>
        this.#writers.shuffles[stage]?.write(partition, record, compresses),
      reject: (rejection) =>
        this.#writers.letters.write(
          rejection.record.partition % partitions,
          deadLetter({ ...rejection, run }, limits, clock()),
        ),
    };
  }
}

/** Checkpoints and state are filed by stage, so a run must never go on under other stages than it began with. */
function graphOf(plan: Plan, stages: PlanStage[]): Graph {
  const refusal = (cause: string): Refusal =>
    new Refusal({ reason: "InvalidQuery", message: `A worker refuses the query: ${cause}` });
  const graph = plan.difference ? planDifference(plan.difference) : planDefinition(plan.definition);
  if ("error" in graph) throw refusal(graph.error);
  if (!sameJson(verticesOf(graph.stages), verticesOf(stages)))
    throw refusal("it plans other stages than the run began with; run the same release in every role.");
  return graph;
}
