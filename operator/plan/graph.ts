/** A pipeline as a graph of stages. A stage reads one topic: a source, or a shuffle that its inputs write. */
import type { Encoding } from "../api/formats.ts";
import type { Expression } from "../sql/expression.ts";
import type { Column, EventTime, Unnest } from "../sql/query.ts";
import type { Relation } from "../sql/relational/relation.ts";
import type { Definition } from "./definition.ts";
import type { FieldRead } from "./fields.ts";
import type { Fingerprint } from "./fingerprint.ts";
import type { SourceDecoding } from "./formats.ts";
import type { PlannedStep } from "./steps.ts";

/** A stage's place in its graph. Its number is its index: the sources come first, and no stage before its inputs. */
export interface Vertex {
  /** `source`, or a kind of step. */
  kind: string;
  /** By side, the stage whose rows it gets. */
  inputs: number[];
}

/** Which rows go on from a stage of a linear query. */
export interface Filter {
  unnests: Unnest[];
  where?: Expression;
  /** `Test` leaves a tombstone to `where`. */
  tombstones: "Drop" | "Pass" | "Test";
}

/** The same for a relational query, whose operations also make the derived topic's records. */
export type Flow = Pick<Relation, "heads" | "operations" | "isTable">;

/** How a linear query's row becomes a record of the derived topic. */
export interface Projection {
  deleteWhen?: Expression;
  key?: Expression;
  /** Without them, the value's bytes pass unchanged. */
  columns?: Column[];
  /** The parts that have been decoded, and go on as they were read all the same. */
  passes?: { key: boolean; value: boolean };
}

export interface PlannedSource {
  kind: "source";
  /** Its row of the frame. */
  input: number;
  isTable?: boolean;
  /** Whether records that its topic drops unread are no loss. */
  mayLose?: boolean;
  /** Absent if a record's time is its timestamp. */
  eventTime?: EventTime;
  fields: FieldRead[];
  /** Absent if its records are taken as they come. */
  decoding?: SourceDecoding;
}

/** Stateless work needs no stage of its own. It is fused into the one before it. */
export type Stage = (PlannedSource | PlannedStep) &
  Vertex & { fingerprint: Fingerprint } & ({ filter: Filter } | { flow: Flow });

export interface Graph {
  /** Each is the input of one other, but for the last, which writes the derived topic. */
  stages: Stage[];
  projection: Projection;
  /** Of a relational query, the row of the frame that holds a record of the derived topic. */
  output?: number;
  /** The number of rows in a frame. A linear query has one for each source, and then one for each array. */
  width: number;
  /** Absent if no stage keeps time. */
  graceMs: number | undefined;
  onError: Definition["onError"];
  /** Of the derived topic. */
  encoding?: Encoding;
}

/** The stage that gets this one's rows, and on which side. Nothing for the last. */
export function readerOf(stages: Vertex[], stage: number): { stage: number; side: number } | undefined {
  const reader = stages.findIndex(({ inputs }) => inputs.includes(stage));
  const side = stages[reader]?.inputs.indexOf(stage);
  return side === undefined ? undefined : { stage: reader, side };
}

export const verticesOf = (stages: Vertex[]): Vertex[] =>
  stages.map(({ kind, inputs }) => ({ kind, inputs }));

/** Whether the stage is a source that is read as a table. */
export function isTable({ stages }: Graph, stage: number): boolean {
  const source = stages[stage];
  return source?.kind === "source" && source.isTable === true;
}

/** Whether a stage gets each record of a source whole and once, so that a record which fails there has had no effect. */
export function getsRecordsOf({ stages }: Graph, stage: number, source: number): boolean {
  const [from, reader] = [stages[source] as Stage & PlannedSource, readerOf(stages, source)?.stage];
  // Only the step `table` knows whether a newer row has come since.
  if (from.isTable && stages[reader ?? source]?.kind !== "table") return false;
  const isPlain =
    "flow" in from
      ? from.flow.operations.every(({ kind }) => kind === "filter")
      : from.filter.unnests.length === 0;
  return stage === source || (stage === reader && isPlain);
}

export const isStep = ({ kind }: Vertex): boolean => kind !== "source";
