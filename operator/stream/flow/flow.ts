/** Takes the rows of a relational query's stage through its operations, to the next stage or to the derived topic. */
import type { Flow } from "../../plan/graph.ts";
import { RecordContent } from "../../runtime/record.ts";
import type { Frame, Row } from "../../sql/row.ts";
import { Collector, type Destination } from "../collector.ts";
import { toOutput, toShuffle, type Outlet, type Output, type Route } from "../outputs.ts";
import { Emitter } from "./emitter.ts";
import { compileOperations, compileOrigin } from "./operations.ts";
import { recordRoute, toNextStep, toTopic } from "./table-outputs.ts";

export type Onward =
  | { route: Route; side: number; shuffle: Outlet }
  /** `row` has the records. `stampsEventTime`: they get their event times, and not their sources' timestamps. */
  | { row: Row; output: Output; stampsEventTime: boolean };

/** `skipped` is a source's row, if its tombstones are no rows. */
export function streamFlow({ operations }: Flow, frame: Frame, onward: Onward, skipped?: Row): Collector {
  const run = compileOperations(operations, frame);
  const isRow = (): boolean => skipped?.record.value.isNull !== true;
  const hasArrays = operations.some(({ kind }) => kind === "unnest");
  // Without arrays the operations visit one row at most, and it ends them.
  const passes = hasArrays ? () => true : () => isRow() && !run(() => false);
  const destination =
    "route" in onward
      ? toShuffle(passes, onward.route, onward.side, onward.shuffle)
      : toOutput(compileStreamRecord(passes, onward.row, onward.stampsEventTime), onward.row, onward.output);
  return new Collector(destination, hasArrays ? (visit) => !isRow() || run(visit) : undefined);
}

function compileStreamRecord(
  passes: () => boolean,
  { record }: Row,
  stampsEventTime: boolean,
): Destination["build"] {
  const { key, value, headers } = record;
  const built = Object.assign(new RecordContent(), { key, value, headers });
  return ({ time, now }) => {
    if (!passes()) return undefined;
    built.timestamp = stampsEventTime && typeof time === "number" ? Math.min(time, now) : record.timestamp;
    return built;
  };
}

export function tableFlow({ operations, heads }: Flow, frame: Frame, onward: Onward): Emitter {
  const [route, send] =
    "route" in onward
      ? [onward.route, toNextStep(onward.side, onward.shuffle)]
      : [recordRoute(onward.row, onward.output), toTopic(onward.output)];
  return new Emitter(compileOperations(operations, frame), route, send, compileOrigin(heads, frame));
}
