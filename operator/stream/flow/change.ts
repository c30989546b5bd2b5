/**
 * A change of one of a table's rows, as a message's body has it: whether the row's key is new, the row's id, the row
 * that is retracted, and the row that is inserted. Where a step knows rows by their ids, the retracted one is left out.
 *
 * One task owns each id and sends all its changes, so they arrive in order. Changes of different ids may pass each other.
 */
import { hash } from "node:crypto";
import { ByteReader, Span, type ByteWriter } from "../../runtime/bytes.ts";
import type { Message } from "../message.ts";

/** A longer id is hashed. Two of them fit a key beside a join's id. */
const MAX_ROW_ID_BYTES = 40;
const DIGEST_BYTES = 20;
const HASHED = MAX_ROW_ID_BYTES + 1;

export const NONE = new Span();
const reader = new ByteReader();

export class Change {
  isFirst = false;
  readonly rowId = new Span();
  readonly before = new Span();
  readonly after = new Span();

  /** A stream's row is an insertion, and has no id. */
  read({ body }: Message, isTable: boolean): this {
    if (!isTable) {
      this.after.set(body.bytes, body.start, body.end);
      return this;
    }
    reader.bytes = body.bytes;
    reader.position = body.start;
    this.isFirst = reader.varint() === 1;
    reader.sized(this.rowId);
    reader.sized(this.before);
    reader.sized(this.after);
    return this;
  }
}

export function writeChange(out: ByteWriter, isFirst: boolean, rowId: Span, before: Span, after: Span): void {
  out.varint(Number(isFirst));
  out.sized(rowId);
  out.sized(before);
  out.sized(after);
}

/** The id of a row, from its place among those that a piece of state gives and that state's key. None begins with another. */
export function rowIdOf(out: ByteWriter, index: number, owner: Span): Span {
  out.reset();
  out.byte(0);
  out.varint(index);
  out.copy(owner.bytes, owner.start, owner.end);
  out.bytes[0] = out.length - 1;
  if (out.length - 1 > MAX_ROW_ID_BYTES) {
    const digest = hash("sha256", out.view().subarray(1), "buffer");
    out.length = 0;
    out.byte(HASHED);
    out.copy(digest, 0, DIGEST_BYTES);
  }
  return out.span();
}
