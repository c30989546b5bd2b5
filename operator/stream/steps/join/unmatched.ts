/** What a join tells the status of the records that find no partner. */
import type { JoinOperator } from "../../../sql/relational/relation.ts";
import { ByteWriter, Span } from "../../../runtime/bytes.ts";
import type { Message } from "../../message.ts";
import { Key, timeIn } from "../../state/keys.ts";
import type { StepTask } from "../../step-task.ts";
import type { Task } from "../../task.ts";

/** Each look is one more scan. */
const MAX_LOOKS = 10_000;

const [fromKey, toKey] = [new Key(), new Key()];
const [out, marked] = [new ByteWriter(), new Span()];

/** `isDropped`: whether the record is counted as dropped too. */
export function countUnmatched(task: Task, isDropped: boolean): void {
  task.count("unmatched");
  if (isDropped) task.count("unmatchedDropped");
}

/**
 * A left record's body and a byte, which the first release does not read. Its partners may have expired by the time
 * that it closes, so only a mark can tell whether it had any. Valid until the next call.
 */
export function markedAlone({ bytes, start, end }: Span): Span {
  out.reset();
  out.copy(bytes, start, end);
  out.byte(0);
  return out.span(marked);
}

/** Until there has been a pair: notes whether two records have had one key, and how far outside the bounds. */
export function noteNearMiss(
  { store, notes, received }: StepTask,
  { beforeMs, afterMs }: Pick<JoinOperator, "beforeMs" | "afterMs">,
  { id, side, time }: Message,
  others: string,
): void {
  if (id === null || (received[side] ?? 0) >= MAX_LOOKS) return;
  store.scan(fromKey.group(others, id).number(-Infinity), toKey.group(others, id).number(Infinity), (key) => {
    const gapMs = side === 0 ? timeIn(key) - time : time - timeIn(key);
    if (gapMs > afterMs) notes.rightLaterMs = Math.max(notes.rightLaterMs ?? 0, gapMs);
    if (-gapMs > beforeMs) notes.rightEarlierMs = Math.max(notes.rightEarlierMs ?? 0, -gapMs);
    if (gapMs <= afterMs && -gapMs <= beforeMs) notes.keysMet = 1;
    return false;
  });
}
