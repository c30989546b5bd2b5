/** What a run's checkpoints come to, as a status shows it. */
import type { StageStatus, StatusFields } from "../api/status.ts";
import { isStep, readerOf, type Vertex } from "../plan/graph.ts";
import { MAX_INSTANT_MS } from "../runtime/time.ts";
import type { Checkpoint, Counters } from "./checkpoint.ts";

export type Figures = Pick<
  StatusFields,
  "lag" | "deadLetters" | "lostRecords" | "records" | "watermark" | "stages"
>;

export interface MeasuredStage extends Vertex {
  topic: string;
  /** NaN with a partition out of reach, since no figure is better than a low one. */
  lag: number;
  tasks: Pick<Checkpoint, "counters" | "state">[];
}

const sum = <Item>(items: readonly Item[], of: (item: Item) => number | undefined): number =>
  items.reduce((total, item) => total + (of(item) ?? 0), 0);

const counted = ({ tasks }: MeasuredStage, name: keyof Counters): number =>
  sum(tasks, (it) => it.counters[name]);

export function figuresOf(measured: MeasuredStage[]): Figures {
  const stages = measured.map((_, stage) => stageFigures(measured, stage));
  const total = (name: keyof Counters): number => sum(measured, (stage) => counted(stage, name));
  const ofStages = (name: "filtered" | "unmatched" | "late"): number => sum(stages, (it) => it.records[name]);
  // The first stage whose rows wait is the one that the rest wait for.
  const timed = stages.find(({ oldestWaiting }) => oldestWaiting) ?? stages.findLast((it) => it.watermark);
  return {
    lag: known(sum(measured, ({ lag }) => lag)),
    deadLetters: total("dead"),
    lostRecords: total("lost") || undefined,
    records: {
      in: total("in"),
      out: total("out"),
      filtered: ofStages("filtered"),
      unmatched: ofStages("unmatched"),
      late: ofStages("late"),
    },
    watermark: timed?.watermark,
    stages,
  };
}

function stageFigures(all: MeasuredStage[], number: number): StageStatus {
  const stage = all[number] as MeasuredStage;
  const { kind, inputs, topic, lag, tasks } = stage;
  const reader = readerOf(all, number);
  const records = {
    in: isStep(stage) ? sum([...inputs.keys()], (side) => received(all, number, side)) : counted(stage, "in"),
    out: reader === undefined ? counted(stage, "out") : received(all, reader.stage, reader.side),
    filtered: counted(stage, "dropped") - counted(stage, "unmatchedDropped"),
    unmatched: counted(stage, "unmatched"),
    late: counted(stage, "late"),
  };
  const common = { kind, topic, lag: known(lag), records, deadLetters: counted(stage, "dead") };
  if (!isStep(stage)) return common;
  const { notes, ...rest } = stateFigures(tasks.flatMap(({ state }) => state ?? []));
  const unwatched = records.in - sum([...inputs.keys()], (side) => watched(stage, side));
  // Its notes then say little of what it has met.
  return { ...common, inputs, ...rest, notes: unwatched > records.in / 2 ? { ...notes, unwatched } : notes };
}

const watched = ({ tasks }: MeasuredStage, side: number): number =>
  sum(tasks, ({ state }) => state?.received?.[side]);

/**
 * The rows that a step has had on one side. The first release did not count them, but each record that a source
 * neither dropped nor rejected gave at least one, and only the step's lag can still be on the way.
 */
function received(all: MeasuredStage[], number: number, side: number): number {
  const step = all[number] as MeasuredStage;
  const from = all[step.inputs[side] as number] as MeasuredStage;
  const passed = counted(from, "in") - counted(from, "dropped") - counted(from, "dead");
  return Math.max(watched(step, side), isStep(from) ? 0 : (known(passed - step.lag) ?? 0));
}

function stateFigures(states: NonNullable<Checkpoint["state"]>[]): Partial<StageStatus> {
  const timed = states
    .map((state) => ({ ...state, time: Math.min(...state.watermarks.map((time) => time ?? -Infinity)) }))
    .sort((a, b) => Number(a.time > b.time) - Number(a.time < b.time));
  // A task with nothing in its state is told of no watermark, so its own is old.
  const { time, heldBy } =
    timed.find((it) => it.held !== undefined || it.heldBy !== undefined) ?? timed.at(-1) ?? {};
  const notes = new Map<string, number>();
  for (const [name, value] of states.flatMap((state) => Object.entries(state.notes ?? {})))
    notes.set(name, Math.max(value, notes.get(name) ?? value));
  return {
    lateInARow: sum(states, (it) => it.lateInARow) || undefined,
    stateBytes: sum(states, (it) => it.bytes),
    watermark: (instant(time) ?? heldBy) === undefined ? undefined : { time: instant(time), heldBy },
    oldestWaiting: instant(states.reduce((least, { held = Infinity }) => Math.min(least, held), Infinity)),
    notes: notes.size > 0 ? Object.fromEntries(notes) : undefined,
  };
}

const known = (figure: number): number | undefined => (Number.isNaN(figure) ? undefined : figure);

/** A watermark is at most a century before 1970, and the API server takes only years of four digits. */
function instant(ms = Infinity): string | undefined {
  return Number.isFinite(ms) ? new Date(Math.min(ms, MAX_INSTANT_MS)).toISOString() : undefined;
}
