import { Span } from "../../../runtime/bytes.ts";
import type { SourceRecord } from "../../../runtime/record.ts";
import { inputsIn, type JoinSide, type Origin } from "../../../sql/relational/relation.ts";
import type { Frame, Row } from "../../../sql/row.ts";
import type { Fault } from "../../admission.ts";
import { compileJoinId } from "../../ids.ts";
import { clearRow, loadRows } from "../../message.ts";
import type { Route } from "../../outputs.ts";
import { compilePrecondition } from "../../precondition.ts";
import type { Task } from "../../task.ts";
import { countUnmatched } from "./unmatched.ts";

/** The rows of a frame that one side of a join fills. */
export class Side {
  /** That of its first row, and the source that a dead letter of it names. */
  readonly record: SourceRecord;
  readonly source: number;
  /** What was loaded last. */
  body = new Span();
  readonly rows: Row[];

  constructor({ rows }: Pick<JoinSide, "rows">, frame: Frame) {
    const { input, source } = rows[0] as Origin;
    this.rows = rows.map((it) => frame.row(it.input));
    this.record = frame.row(input).record;
    this.source = source;
  }

  /** Returns where its rows end. */
  load(body: Span, start = body.start): number {
    this.body = body;
    return loadRows(this.rows, body, start);
  }

  clear(): void {
    for (const row of this.rows) clearRow(row);
  }
}

/** A row goes where those with its key go, unless it is certain by itself to give none. */
export function routeOf(side: JoinSide, keepsUnmatched: boolean, frame: Frame): Route {
  const inputs = inputsIn(side.rows);
  const mayPass = compilePrecondition(side.pushedDown, (input) => inputs.includes(input), frame);
  const findId = compileJoinId(side.keys, frame);
  const id = (task: Task): Span | null | undefined => {
    if (!mayPass()) return undefined;
    const found = findId();
    if (found !== null) return found;
    task.count("nullKey");
    if (keepsUnmatched) return null;
    countUnmatched(task, true);
    return undefined;
  };
  return { rows: new Side(side, frame).rows, id };
}

/** For a join of which only the left side can be kept. */
export function route(
  { sides, keepsUnmatched }: { sides: JoinSide[]; keepsUnmatched: boolean },
  side: number,
  frame: Frame,
): Route {
  return routeOf(sides[side] as JoinSide, keepsUnmatched && side === 0, frame);
}

/** The dead letter of a pair is its left record, with a word on the right one. */
export function rejectPair(task: Task, { reason, message }: Fault, left: Side, right: Side): void {
  const { offset, partition } = right.record;
  const topic = task.context.topicOf(right.source);
  const partner = offset < 0 ? "" : ` (joined with offset ${offset} of ${topic}, partition ${partition})`;
  task.reject({ reason, message: message + partner }, left.source, left.record);
}
