/**
 * Joins each row of a stream with the versions of a table's rows that were in force at its event time.
 *
 * State: for each of the table's rows, by id and row id, the time of its earliest version if the first load began with
 * that; and its versions, the newest first, with an empty one for a deletion. The stream's rows, by offset. A timer for
 * each of those, and for each version that follows another.
 * A stream's row: it waits. A table's row: it adds a version.
 * Time: once the watermark has passed a row, the table has been read further than that, and the row is joined. Once it
 * has passed a version, the earlier ones are forgotten.
 */
import { isSame, Span } from "../../runtime/bytes.ts";
import { slice } from "../../runtime/slice.ts";
import type { LookupOperator } from "../../sql/relational/relation.ts";
import { Change, NONE } from "../flow/change.ts";
import type { Message } from "../message.ts";
import { idIn, Key, memberOf, NUMBER_BYTES, numberAt } from "../state/keys.ts";
import { firstMember, membersAfter } from "../state/members.ts";
import { Summary } from "../state/summary.ts";
import { TimerQueue } from "../state/timer-queue.ts";
import type { StepTask } from "../step-task.ts";
import { PAUSE } from "../task.ts";
import { decodeProbe, encodeProbe, Lookups, type Probe } from "./join/pairs.ts";
import { route } from "./join/side.ts";
import { late, type Step, type StepType } from "./step.ts";

const [ROWS, VERSIONS, WAITING] = ["r", "v", "w"];
const EMPTY = Span.of(Buffer.alloc(0));
const WORK_PER_VERSION = 1500;

export const asOf: StepType<LookupOperator> = {
  holdsRows: true,
  stampsEventTime: true,
  loadedSide: 1,
  route,
  compile(plan, { frame, collector }) {
    const pairs = new Lookups(plan, frame, collector());
    return (task) => new AsOf(pairs, task);
  },
};

class AsOf implements Step {
  readonly timers: [waiting: TimerQueue, versions: TimerQueue];
  readonly #pairs: Lookups;
  readonly #task: StepTask;
  readonly #summary: Summary<{ isLoaded: boolean }>;
  readonly #change = new Change();
  readonly #key = new Key();
  readonly #rows = new Key();
  readonly #versions = new Key();

  constructor(pairs: Lookups, task: StepTask) {
    this.#pairs = pairs;
    this.#task = task;
    this.#summary = new Summary(task.store, { isLoaded: false });
    this.timers = [new TimerQueue(task.store, "W"), new TimerQueue(task.store, "V")];
  }

  get held(): number {
    return this.timers[0].earliest;
  }

  get wantsBarrier(): boolean {
    return !this.#summary.value.isLoaded;
  }

  accept(message: Message): void {
    const [{ id, side, time, body }, task, pairs] = [message, this.#task, this.#pairs];
    if (side === 1) {
      this.#addVersion(id ?? NONE, this.#change.read(message, true), time);
      return;
    }
    pairs.left.load(body);
    if (id === null) {
      pairs.emitAlone(task, time);
    } else if (time < task.watermark(0)) {
      task.reject(
        late(task.watermark(0) - time, "its version may be gone"),
        pairs.left.source,
        pairs.left.record,
      );
    } else {
      const key = this.#key.group(WAITING).number(task.position);
      task.store.insert(key, encodeProbe({ id, time, after: NONE, hasMet: false, body }));
      this.timers[0].add(time, key);
    }
  }

  #addVersion(id: Span, { rowId, after, isFirst }: Change, time: number): void {
    const { store } = this.#task;
    const row = this.#rows.group(ROWS, id).append(rowId);
    const known = store.get(row);
    const isEarliest =
      known === undefined ? isFirst : known.length > 0 && time < numberAt(known.bytes, known.start);
    const reachesBack = isEarliest && !this.#summary.value.isLoaded;
    if (reachesBack || known === undefined)
      store.put(row, reachesBack ? new Key(NUMBER_BYTES).number(time) : EMPTY, known !== undefined);

    const key = this.#key.group(VERSIONS, id).append(rowId).number(-time);
    const isReplaced = store.get(key) !== undefined;
    store.put(key, after.isNull ? EMPTY : after, isReplaced);
    // A version that replaces another at its time may need a timer too, so the offset tells the two apart.
    if (known !== undefined) this.timers[1].add(time, key.number(this.#task.position));
  }

  advance(): boolean {
    const [task, summary] = [this.#task, this.#summary.value];
    const hasLoaded = !summary.isLoaded && task.hasPassedBarrier;
    summary.isLoaded ||= hasLoaded;
    return (
      this.timers[0].fire(task.watermark(0), this.#join) ||
      this.timers[1].fire(task.outputWatermark, this.#expire) ||
      hasLoaded
    );
  }

  readonly #join = (key: Span): void => {
    const task = this.#task;
    const probe = decodeProbe(task.store.get(key) as Span);
    const rows = membersAfter(task.store, this.#rows.group(ROWS, probe.id), probe.after);
    this.#pairs.probe(
      task,
      key,
      probe,
      rows.map(([row, earliest]) => [row, this.#versionAt(probe, row, earliest)]),
    );
    if (!probe.hasMet) this.#pairs.emitAlone(task, probe.time);
    task.store.delete(key);
  };

  #versionAt({ id, time }: Probe, row: Span, earliest: Span): Span | undefined {
    const versions = this.#versions.group(VERSIONS, id).append(memberOf(row));
    const at = earliest.length > 0 ? Math.max(time, numberAt(earliest.bytes, earliest.start)) : time;
    const [, version] = firstMember(this.#task.store, versions, this.#key.from(versions).number(-at)) ?? [];
    return version?.length ? version : undefined;
  }

  readonly #expire = ({ bytes, start, end }: Span): void => {
    const { store } = this.#task;
    const key = new Span().set(bytes, start, end - NUMBER_BYTES);
    const versions = new Span().set(bytes, start, key.end - NUMBER_BYTES);
    for (const [earlier] of membersAfter(store, versions, key)) {
      store.delete(earlier);
      if (slice.spend(WORK_PER_VERSION)) throw PAUSE;
    }
    const [newest, version] = firstMember(store, versions) ?? [];
    if (newest === undefined || version?.length !== 0 || !isSame(newest, key)) return;
    store.delete(key);
    store.delete(this.#rows.group(ROWS, idIn(versions)).append(memberOf(versions)));
  };

  seal(): boolean {
    this.#summary.save();
    return true;
  }
}
