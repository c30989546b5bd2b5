/**
 * UNION ALL.
 *
 * State: none for streams. For tables, a receipt for each row of each side.
 * A row: it is passed on as it comes.
 */
import type { UnionOperator } from "../../sql/relational/relation.ts";
import type { Row } from "../../sql/row.ts";
import type { Collector } from "../collector.ts";
import { Change, NONE } from "../flow/change.ts";
import type { Emitter } from "../flow/emitter.ts";
import { loadRow, type Message } from "../message.ts";
import { Key } from "../state/keys.ts";
import type { StepTask } from "../step-task.ts";
import type { Step, StepType } from "./step.ts";

const RECEIPTS = "u";

export const union: StepType<UnionOperator> = {
  holdsRows: false,
  stampsEventTime: true,
  mergesSides: true,
  route: ({ input }, _side, frame) => ({ rows: [frame.row(input)], id: () => null }),
  compile({ input, sources, overTable }, { frame, collector, emitter }) {
    const row = frame.row(input);
    const accept = overTable ? ofTables(row, sources, emitter()) : ofStreams(row, sources, collector());
    return (task): Step => ({
      timers: [],
      held: Infinity,
      accept: (message) => accept(task, message),
      advance: () => false,
    });
  },
};

type Accept = (task: StepTask, message: Message) => void;

function ofStreams(row: Row, sources: number[], collector: Collector): Accept {
  return (task, { side, time, body }) => {
    loadRow(row, body);
    task.time = time;
    const fault = collector.collect(task);
    if (fault !== undefined) task.rejectWhole(fault, sources[side] ?? 0, row.record);
  };
}

function ofTables(row: Row, sources: number[], emitter: Emitter): Accept {
  const [change, key] = [new Change(), new Key()];
  return (task, message) => {
    const { rowId, after } = change.read(message, true);
    const { side, time } = message;
    if (!after.isNull) loadRow(row, after);
    const fault = after.isNull ? undefined : emitter.gather(task, time);
    if (fault !== undefined) task.reject(fault, sources[side] ?? 0, row.record);
    const stored = task.store.get(key.group(RECEIPTS, rowId).byte(side));
    const receipt = emitter.replace(task, key, stored ?? NONE, time);
    task.store.put(key, receipt.isNull ? null : receipt, stored !== undefined);
  };
}
