/** Each parser with good inputs to damage, and the one error by which it may refuse. `run` says whether it took one. */
import assert from "node:assert/strict";
import { parseDuration } from "../../../operator/api/duration.ts";
import { Refusal } from "../../../operator/gateway/http/refusal.ts";
import { readEvents } from "../../../operator/gateway/ingest/read-events.ts";
import { decodeMetadataRequest, decodeRelayedReply } from "../../../operator/kafka/relay/metadata.ts";
import { IN_THE_PATH, offerVersions } from "../../../operator/kafka/relay/api-versions.ts";
import { decodeProduce, encodeProduce } from "../../../operator/kafka/relay/produce.ts";
import { MalformedFrame } from "../../../operator/kafka/network/wire.ts";
import { UnreadableBatchError } from "../../../operator/kafka/records/batch-reader.ts";
import { parseInstant } from "../../../operator/runtime/time.ts";
import { Row } from "../../../operator/sql/row.ts";
import { drain, taskFor } from "../../support/offline.ts";
import { readReplies } from "../../support/replies.ts";
import { BATCHES, readAll, repaired } from "./batches.ts";

const texts = (...samples: string[]) => samples.map((it) => Buffer.from(it));
const hex = (...samples: string[]) => samples.map((it) => Buffer.from(it.replaceAll(" ", ""), "hex"));
const ID = "00112233445566778899aabbccddeeff";
const EVENT =
  '{"specversion":"1.0","id":"a","source":"s","type":"t","time":"2026-01-01T00:00:00Z","data":{"n":[1.5]}}';

/** Whether the value gives a row, which must be JSON. It may only give a dead letter instead. */
function through(select: string): (value: Buffer) => boolean {
  const row = new Row();
  const task = taskFor({ select }, row);
  return (value) => {
    task.position = 0;
    drain([value], row, [task]);
    const [written, rejected] = [task.written.splice(0), task.rejected.splice(0)];
    assert.equal(written.length + rejected.length, 1);
    return written.length > 0 && JSON.parse(written[0].value) !== null;
  };
}

const isWholeOrNothing = (result?: number) => (
  assert(result === undefined || Number.isSafeInteger(result)),
  result !== undefined
);

export const TARGETS = {
  "record batches": {
    samples: BATCHES,
    refusal: UnreadableBatchError,
    run: (bytes) => readAll(bytes.length % 8 === 0 ? bytes : repaired(bytes)) > 0,
  },
  JSON: {
    samples: texts(
      '{"a":{"b":[1,-2.50,{"c":"é\\u00e9\\n"}]}, "n" : 1e2,"s":"x","t":true,"z":null}',
      '{"n":228930314431312345,"a":[[]]}',
    ),
    run: through("*, a.b[2].c AS c, n + 1 AS m, a = a AS same, a #>> '{b,1}' AS deep, a @> a AS has"),
  },
  events: {
    samples: texts(EVENT, `[${EVENT}, ${EVENT.replace('"time"', '"subject"')}]`),
    refusal: Refusal,
    run(bytes) {
      const records = readEvents(bytes, "either", {
        limits: { maxMessageBytes: 1e6, compacted: false },
        now: 0,
      });
      return records.map(({ value }) => JSON.parse(String(value.view()))).length > 0;
    },
  },
  "Metadata requests": {
    samples: hex(
      "0003 0000 00000001 0001 63 00000002 0001 61 0002 6263",
      "0003 0008 00000001 ffff ffffffff 01 01 01",
      `0003 000c 00000001 0001 63 01 00 01 ff 03 ${ID} 00 00 ${ID} 02 61 00 01 00 00`,
    ),
    refusal: MalformedFrame,
    run: (bytes) => decodeMetadataRequest(bytes, 10_000).version <= 12,
  },
  "Produce requests": {
    samples: hex(
      "0000 0002 00000001 0001 63 0001 00002710 00000001 0001 74 00000001 00000000 00000002 abcd",
      "0000 0009 00000001 0001 63 00 02 74 ffff 00002710 02 02 74 02 00000000 03 abcd 00 00 00",
      `0000 000d 00000001 ffff 00 00 ffff 00002710 02 ${ID} 03 00000000 00 00 00000001 01 00 00 00`,
    ),
    refusal: MalformedFrame,
    run(bytes) {
      if (bytes.length < 4) return false;
      const request = decodeProduce(bytes, 100);
      assert.deepEqual(decodeProduce(encodeProduce(request), 100), request);
      return true;
    },
  },
  "Metadata replies": {
    samples: hex(
      `00000001 00 00000000 02 00000000 02 68 00002384 00 00 02 63 00000000 02 0000 02 74 ${ID} 00` +
        "02 0000 00000000 00000000 00000000 02 00000000 02 00000000 01 00 80000000 00 80000000 00",
    ),
    refusal: MalformedFrame,
    run: (bytes) => decodeRelayedReply(bytes).topics.length > 0,
  },
  "ApiVersions replies": {
    samples: hex("00000001 0000 03 0000 0000 000d 00 0003 0000 000d 00 00000000 00"),
    refusal: MalformedFrame,
    run: (bytes) => offerVersions(Buffer.from("00120003", "hex"), bytes, IN_THE_PATH).length > 0,
  },
  "a broker's stream of replies": {
    samples: hex("00000005 00000001 00 00000000 00000006 00000002 0102"),
    run(bytes) {
      const [cut, whole] = [readReplies(bytes, [1, 3, 2]), readReplies(bytes, [bytes.length])];
      assert.deepEqual(cut, whole);
      return whole.failure === undefined;
    },
  },
  durations: {
    samples: texts("500ms", "1h30m", "32d", "1d2h3m4s5ms"),
    run: (bytes) => isWholeOrNothing(parseDuration(String(bytes))),
  },
  times: {
    samples: texts("2026-01-01T00:00:00.000Z", "2026-02-28 23:59:60.123456+05:30", "2026-01-01"),
    run: (bytes) => isWholeOrNothing(parseInstant(String(bytes))),
  },
  intervals: {
    samples: texts("1 year 2 mons -3.5 days 04:05:06.789", "P1Y2M3DT4H5M6S", "90 minutes ago"),
    run: through("_time + _value::text::interval AS later"),
  },
};
