/**
 * Joins two tables.
 *
 * State: each side's rows, by id and row id. A row has its time, the number of its partners, and the receipt of what it
 * gives by itself. Each pair that meets ON has a receipt too.
 * A change: it goes through the other side's rows of its id, and brings each pair up to date, and then the row of each
 * that stands alone. Any of that can be done again without harm, so it may stop after any partner.
 */
import { ByteReader, ByteWriter, isSame, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import { budget } from "../../sql/budget.ts";
import type { JoinSide, TableJoinOperator } from "../../sql/relational/relation.ts";
import type { Row } from "../../sql/row.ts";
import { Change, NONE } from "../flow/change.ts";
import type { Emitter } from "../flow/emitter.ts";
import { clearRow, type Message } from "../message.ts";
import { Key, memberOf } from "../state/keys.ts";
import { membersAfter } from "../state/members.ts";
import type { StepTask } from "../step-task.ts";
import { PAUSE } from "../task.ts";
import { Pairs } from "./join/pairs.ts";
import { rejectPair, routeOf, type Side } from "./join/side.ts";
import type { Step, StepType } from "./step.ts";

const [LEFTS, RIGHTS, PAIRS] = ["l", "r", "p"];
const TRUE = Buffer.from("true");
const NO_ROWS = Span.of(Buffer.alloc(0));
const WORK_PER_PARTNER = 3000;
/** What a row gives by itself. A row is `STALE` from its change until that has been found out. */
const [NOTHING, ALONE, MARKED, STALE] = [0, 1, 2, 3];

export const tableJoin: StepType<TableJoinOperator> = {
  holdsRows: false,
  stampsEventTime: true,
  route: ({ sides, keeps }, side, frame) => routeOf(sides[side] as JoinSide, keeps[side] === true, frame),
  compile(plan, { frame, emitter }) {
    const marker = plan.marker === undefined ? undefined : frame.row(plan.marker);
    const compiled = { keeps: plan.keeps, marker, pairs: new Pairs(plan, frame), emitter: emitter() };
    return (task) => new TableJoin(compiled, task);
  },
};

interface TableJoinPlan {
  keeps: boolean[];
  marker: Row | undefined;
  pairs: Pairs;
  emitter: Emitter;
}

interface Entry {
  time: number;
  /** Counted only on a side that is kept. */
  partners: number;
  gives: number;
  receipt: Span;
  /** Null once the row has gone. */
  body: Span;
}

class TableJoin implements Step {
  readonly held = Infinity;
  readonly timers = [];
  readonly #plan: TableJoinPlan;
  readonly #task: StepTask;
  readonly #sides: [Side, Side];
  readonly #change = new Change();
  readonly #ownKey = new Key();
  readonly #others = new Key();
  readonly #pairKey = new Key();
  readonly #out = new ByteWriter();

  constructor(plan: TableJoinPlan, task: StepTask) {
    this.#plan = plan;
    this.#task = task;
    this.#sides = [plan.pairs.left, plan.pairs.right];
  }

  accept(message: Message): void {
    const [task, { time }, id] = [this.#task, message, message.id ?? NONE];
    const [side, other] = message.side === 0 ? ([0, 1] as const) : ([1, 0] as const);
    const { rowId, after } = this.#change.read(message, true);
    const key = this.#ownKey.group(side === 0 ? LEFTS : RIGHTS, id).append(rowId);
    const stored = task.store.get(key);
    const { partners = 0, receipt = NONE } = stored ? decode(stored) : {};
    const own: Entry = { time, partners, gives: STALE, receipt, body: after };
    try {
      let hasBegun = false;
      const others = this.#others.group(side === 0 ? RIGHTS : LEFTS, id);
      for (const [partnerKey, value] of membersAfter(task.store, others, task.resumeAfter)) {
        if (hasBegun && slice.spend(WORK_PER_PARTNER)) throw PAUSE;
        const partner = decode(value);
        const pairKey = this.#pairKey.group(PAIRS, id);
        if (side === 0) this.#pair(pairKey.append(rowId).append(memberOf(partnerKey)), own, partner);
        else this.#pair(pairKey.append(memberOf(partnerKey)).append(rowId), partner, own);
        this.#settlePartner(other, partnerKey, partner, value, time);
        task.resumeAfter = partnerKey;
        hasBegun = true;
      }
      this.#settle(side, key, own, time);
      task.resumeAfter = undefined;
    } finally {
      const isGone = after.isNull && own.gives === NOTHING;
      task.store.put(key, isGone ? null : this.#encode(own), stored !== undefined);
    }
  }

  #pair(key: Span, left: Entry, right: Entry): void {
    const [{ pairs, emitter, keeps, marker }, task] = [this.#plan, this.#task];
    const stored = task.store.get(key);
    const areThere = !left.body.isNull && !right.body.isNull;
    if (areThere) pairs.left.load(left.body);
    if (areThere) pairs.right.load(right.body);
    const meet = areThere && pairs.meet(task);
    if (!meet && stored === undefined) return;

    const time = Math.max(left.time, right.time);
    const fault = meet && marker === undefined ? emitter.gather(task, time) : undefined;
    if (fault !== undefined) rejectPair(task, fault, pairs.left, pairs.right);
    const receipt = emitter.replace(task, key, stored?.length ? stored : NONE, time);
    task.store.put(key, !meet ? null : receipt.isNull ? NO_ROWS : receipt, stored !== undefined);
    const gained = Number(meet) - Number(stored !== undefined);
    if (keeps[0]) left.partners += gained;
    if (keeps[1]) right.partners += gained;
  }

  /** Its count must be stored even if its own row halts the pipeline. */
  #settlePartner(side: 0 | 1, key: Span, partner: Entry, stored: Span, time: number): void {
    if (!this.#plan.keeps[side]) return;
    try {
      this.#settle(side, key, partner, time);
    } finally {
      const value = this.#encode(partner);
      if (!isSame(value, stored)) this.#task.store.update(key, value);
    }
  }

  /** Brings what the row gives by itself up to date. `time` is that of the change. */
  #settle(side: 0 | 1, key: Span, entry: Entry, time: number): void {
    const [{ emitter, keeps, marker }, task] = [this.#plan, this.#task];
    const isKept = keeps[side] && !entry.body.isNull;
    const gives = !isKept ? NOTHING : entry.partners === 0 ? ALONE : marker ? MARKED : NOTHING;
    if (gives !== entry.gives && keeps[side]) {
      if (gives !== NOTHING) this.#sides[side].load(entry.body);
      this.#sides[side === 0 ? 1 : 0].clear();
      if (marker) clearRow(marker);
      if (gives === MARKED) marker?.record.value.wrap(TRUE);
      if (gives === ALONE && !marker) task.count("unmatched");
      budget.renew();
      entry.receipt = emitter.update(
        task,
        key,
        entry.receipt,
        gives === NOTHING ? time : entry.time,
        gives !== NOTHING,
      );
    }
    entry.gives = gives;
  }

  advance(): boolean {
    return false;
  }

  #encode({ time, partners, gives, receipt, body }: Entry): Span {
    const out = this.#out;
    out.reset();
    for (const number of [time, partners, gives]) out.varint(number);
    out.sized(receipt);
    out.sized(body);
    return out.span();
  }
}

function decode({ bytes, start }: Span): Entry {
  const reader = new ByteReader(bytes, start);
  const [time, partners, gives] = [reader.varint(), reader.varint(), reader.varint()];
  return { time, partners, gives, receipt: reader.sized(new Span()), body: reader.sized(new Span()) };
}
