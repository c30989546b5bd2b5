/** From a body in CloudEvents' JSON format to Kafka records, by the Kafka binding's structured mode. */
import type { TopicLimits } from "../../protocol/topics.ts";
import { Span } from "../../runtime/bytes.ts";
import { encodeHeaders, type RecordContent } from "../../runtime/record.ts";
import { decodeString } from "../../sql/json/text.ts";
import { CLOSE_ARRAY, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE, skipSpace } from "../../sql/json/tokens.ts";
import { fits } from "../../stream/admission.ts";
import { abridged, Refusal } from "../http/refusal.ts";
import { MAX_EVENTS_PER_BATCH } from "../limits.ts";
import { faultOf } from "./cloud-event.ts";
import { deviationOf, type Deviations } from "./conformance.ts";
import { Envelope, SUBJECT, TIME } from "./envelope.ts";
import { expectEnd, JsonFault, skipMark, skipString, skipValue } from "./json-walk.ts";

export type Expected = "event" | "batch" | "either";

/** What the topic takes, and the time of receipt. */
export interface Admission {
  limits: TopicLimits;
  now: number;
}

const HEADERS = encodeHeaders([
  [Buffer.from("content-type"), Buffer.from("application/cloudevents+json; charset=UTF-8")],
]);
const NO_KEY = new Span();
const envelope = new Envelope();

/** Every event, or a refusal for the first fault. The records point into `body`. Without `deviations`, each is a fault. */
export function readEvents(
  body: Buffer,
  expected: Expected,
  admission: Admission,
  deviations?: Deviations,
): RecordContent[] {
  const reader = new EventReader(body, admission, deviations);
  const start = skipSpace(body, 0);
  const isBatch = body[start] === OPEN_ARRAY;
  if (start === body.length) throw new Refusal(400, "The body is empty; send an event, or an array of them.");
  if (expected === (isBatch ? "event" : "batch")) {
    const [found, type] = isBatch ? ["an array", "cloudevents-batch"] : ["no array", "cloudevents"];
    throw new Refusal(400, `The body is ${found}; send it as application/${type}+json.`);
  }
  try {
    expectEnd(body, isBatch ? reader.batch(start) : reader.event(start));
  } catch (error) {
    throw error instanceof JsonFault ? new Refusal(400, `The body ${error.message}.`) : error;
  }
  return reader.records;
}

class EventReader {
  readonly records: RecordContent[] = [];
  readonly #body: Buffer;
  readonly #admission: Admission;
  readonly #deviations: Deviations | undefined;
  #receivedAt: string | undefined;

  constructor(body: Buffer, admission: Admission, deviations: Deviations | undefined) {
    this.#deviations = deviations;
    this.#body = body;
    this.#admission = admission;
  }

  batch(start: number): number {
    const body = this.#body;
    let at = skipSpace(body, start + 1);
    if (body[at] === CLOSE_ARRAY) return at + 1;
    while (body[(at = skipSpace(body, this.event(at)))] !== CLOSE_ARRAY) {
      at = skipMark(body, at, COMMA);
      if (this.records.length === MAX_EVENTS_PER_BATCH)
        throw new Refusal(413, `The batch has over ${MAX_EVENTS_PER_BATCH} events; send fewer at a time.`);
    }
    return at + 1;
  }

  event(start: number): number {
    const { limits, now } = this.#admission;
    const end = this.#walk(start);
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- the constructor makes a buffer
    const record: RecordContent = {
      key: NO_KEY,
      value: new Span().set(this.#body, start, end),
      headers: HEADERS,
      timestamp: now,
    };
    // The size comes first, as the schema needs the event as an object, which may take far more memory.
    this.#checkSize(record);
    if (!envelope.isPlain) this.#judge(JSON.parse(this.#body.toString("utf8", start, end)) as object);

    if (this.#isString(SUBJECT)) record.key = this.#subject();
    else if (limits.compacted)
      throw this.#refusal(400, "is missing, and the topic is compacted; add it", "subject");
    if (!this.#isString(TIME)) record.value = this.#withTime(start, end);
    this.#checkSize(record);
    this.records.push(record);
    return end;
  }

  #judge(event: object): void {
    const fault = faultOf(event);
    if (fault !== undefined) throw this.#refusal(400, fault.message, fault.field);
    const deviation = deviationOf(event);
    if (deviation === undefined) return;
    if (this.#deviations === undefined)
      throw this.#refusal(400, deviation.message, abridged(deviation.field));
    this.#deviations.add(this.records.length, deviation);
  }

  #walk(start: number): number {
    const body = this.#body;
    envelope.reading = -1;
    try {
      if (body[start] === OPEN_OBJECT) return envelope.read(body, start);
      skipValue(body, start, 0);
    } catch (error) {
      if (!(error instanceof JsonFault)) throw error;
      const { reading } = envelope;
      const field =
        reading < 0 ? undefined : abridged(decodeString(body, reading, skipString(body, reading)));
      throw this.#refusal(400, error.message, field);
    }
    throw this.#refusal(400, "must be a JSON object");
  }

  #checkSize(record: RecordContent): void {
    const { limits } = this.#admission;
    if (!fits(record, limits))
      throw this.#refusal(
        413,
        `is too large for the topic, whose max.message.bytes allows ${limits.maxMessageBytes}; send less data`,
      );
  }

  /** Otherwise the attribute is absent, or null, which CloudEvents counts as the same. */
  #isString(slot: number): boolean {
    return envelope.has(slot) && this.#body[envelope.starts[slot] ?? 0] === QUOTE;
  }

  #subject(): Span {
    const [start, end] = [envelope.starts[SUBJECT] ?? 0, envelope.ends[SUBJECT] ?? 0];
    return envelope.isPlain
      ? new Span().set(this.#body, start + 1, end - 1)
      : Span.of(Buffer.from(decodeString(this.#body, start, end)));
  }

  /** The event with the time of receipt in place of a null, or else as its last member. */
  #withTime(start: number, end: number): Span {
    const time = (this.#receivedAt ??= JSON.stringify(new Date(this.#admission.now)));
    const isNull = envelope.has(TIME);
    const from = isNull ? (envelope.starts[TIME] ?? 0) : end - 1;
    const to = isNull ? (envelope.ends[TIME] ?? 0) : from;
    const added = isNull ? time : `,"time":${time}`;
    const out = Buffer.allocUnsafe(from - start + added.length + end - to);
    const at = this.#body.copy(out, 0, start, from);
    this.#body.copy(out, at + out.write(added, at, "latin1"), to, end);
    return Span.of(out);
  }

  #refusal(status: number, message: string, field?: string): Refusal {
    const event = this.records.length;
    const subject = field === undefined ? `Event ${event}` : `In event ${event}, ${field}`;
    return new Refusal(status, `${subject} ${message}. Nothing was written.`, { event, field });
  }
}
