import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Refusal } from "../../operator/gateway/http/refusal.ts";
import { faultOf } from "../../operator/gateway/ingest/cloud-event.ts";
import { deviationOf, Deviations } from "../../operator/gateway/ingest/conformance.ts";
import { modeOf, structuredForm } from "../../operator/gateway/ingest/http-binding.ts";
import { readEvents } from "../../operator/gateway/ingest/read-events.ts";
import { parseInstant } from "../../operator/runtime/time.ts";
import { cloudEvent } from "../support/gateway-client.ts";

const NOW = "2026-03-04T05:06:07.008Z";
const LIMITS = { maxMessageBytes: 4000, compacted: false };
const json = (more?: object) => JSON.stringify(cloudEvent("a", more));
const ATTRIBUTES = { "ce-specversion": "1.0", "ce-id": "a", "ce-source": "s", "ce-type": "t" };

/** The records as [key, value], or the problem. */
function take(
  body,
  headers: Record<string, string> = { "content-type": "application/json" },
  limits = LIMITS,
  deviations: Deviations | null = new Deviations(),
) {
  try {
    const mode = modeOf(headers);
    const records = readEvents(
      structuredForm(mode, headers, Buffer.from(body)),
      mode.expects,
      {
        limits,
        now: Date.parse(NOW),
      },
      deviations ?? undefined,
    );
    return records.map(({ key, value }) => [key.view()?.toString() ?? null, value.view().toString()]);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return JSON.parse(error.body.toString());
  }
}

describe("an event is stored as sent", () => {
  const head = '{"specversion":"1.0","id":"a","source":"s","type":"t"';
  test.each([
    [`${head},"time":"${NOW}","data":{"n":228930314431312345,"p":10.0,"e":1e2}}`, null],
    [`${head},\n  "time" : "${NOW}" , "subject" : "é\\u00e9\\/" , "data" : [ ] }`, "éé/"],
    [`${head},"time":"${NOW}","subject":"first","subject":"last"}`, "last"],
    [`${head},"t\\u0069me":"${NOW}","s\\u0075bject":"x","ext1":7,"ext2":true}`, "x"],
    [`${head},"time":"${NOW}","subject":null,"data_base64":"AAE="}`, null],
  ])("%s", (text, key) => expect(take(` ${text}\n`)).toEqual([[key, text]]));

  test("the time of receipt is added where there is none, and replaces a null", () => {
    expect(take(`[${head}},${head},"time":null,"data":1.50}]`)).toEqual([
      [null, `${head},"time":"${NOW}"}`],
      [null, `${head},"time":"${NOW}","data":1.50}`],
    ]);
  });

  test("an empty batch is no fault", () => expect(take("[ ]")).toEqual([]));
});

test.each([
  "2026-01-01t00:00:00z",
  "2026-01-01 00:00:00Z",
  "2026-01-01T00:00:00.000000000Z",
  "2026-01-01T05:30:00+05:30",
  "2025-12-31T16:00:00-08:00",
  "2026-01-01T00:00:00-00:00",
  "2025-12-31T23:59:60Z",
])("%s is taken, and is the same instant to a meter", (time) => {
  expect(take(json({ time }))).toEqual([["customer-1", json({ time })]]);
  expect(parseInstant(time)).toBe(Date.UTC(2026, 0, 1));
});

test("a time is taken only on a day that exists", () => {
  const days = ["2024-02-29", "2000-02-29", "2026-12-31", "2026-02-29", "1900-02-29", "2026-04-31"];
  expect(days.map((day) => take(json({ time: `${day}T00:00:00Z` })).field)).toEqual([
    ...Array(3),
    ...Array(3).fill("time"),
  ]);
});

test.each([
  [json({ id: undefined }), "id", "is missing"],
  [json({ id: "" }), "id", "is empty"],
  [json({ id: 7 }), "id", "must be a string"],
  [json({ id: "\ud800" }), "id", "half a surrogate pair"],
  [json({ source: null }), "source", "must be a string"],
  [json({ type: undefined }), "type", "is missing"],
  [json({ specversion: "0.3" }), "specversion", '"1.0"'],
  [json({ specversion: 1 }), "specversion", '"1.0"'],
  [json({ subject: "a\nb" }), "subject", "control character"],
  [json({ time: "2026-01-01T00:00:00" }), "time", "RFC 3339"],
  [json({ time: 1767225600000 }), "time", "RFC 3339"],
  [json({ userId: "u" }), "userId", "lower-case"],
  [json({ ["__proto__"]: "u" }), "__proto__", "lower-case"],
  [json({ user: {} }), "user", "move it into data"],
  [json({ data: 1, data_base64: "AA==" }), "data_base64", "give one"],
  [json({ data_base64: "not base 64" }), "data_base64", "Base64"],
  [json({ data: 0 }).replace(":0}", ':{"n":01}}'), "data", "goes wrong at byte"],
  [json({ data: 0 }).replace(":0}", `:${"[".repeat(256)}${"]".repeat(256)}}`), "data", "deeper than 256"],
  ['"text"', undefined, "must be a JSON object"],
  ["[]", undefined, "must be a JSON object"],
  ["", undefined, "goes wrong at byte"],
])("a faulty event is named, with its field: %#", (bad, field, detail) => {
  const problem = take(`[${json()},${bad}]`);
  expect([problem.status, problem.event, problem.field]).toEqual([400, 1, field]);
  expect(problem.detail).toContain(detail);
});

test.each([
  ["", "application/json", 400, "is empty"],
  [`${json()} {}`, "application/json", 400, "The body is not JSON"],
  [`[${json()}`, "application/json", 400, "ends too early"],
  [Buffer.from(json({ data: "é" }), "latin1"), "application/json", 400, "UTF-8"],
  [`[${json()}]`, "application/cloudevents+json", 400, "cloudevents-batch+json"],
  [json(), "application/cloudevents-batch+json", 400, "cloudevents+json"],
  [json(), "application/json; charset=klingon", 415, "klingon"],
  [json(), "application/cloudevents+avro", 415, "not supported"],
  [json(), "application/x-www-form-urlencoded", 415, "not supported"],
  [json({ data: "x".repeat(4000) }), "application/json", 413, "max.message.bytes"],
  [`[${Array(10_001).fill(json())}]`, "application/json", 413, "over 10000 events"],
])("a faulty body is refused: %#", (body, type, status, detail) => {
  expect(take(body, { "content-type": type })).toMatchObject({
    status,
    detail: expect.stringContaining(detail),
  });
});

test("the limits themselves are allowed", () => {
  expect(take(`[${Array(10_000).fill(json())}]`)).toHaveLength(10_000);
  expect(take(json({ data: 0 }).replace(":0}", `:${"[".repeat(255)}${"]".repeat(255)}}`))).toHaveLength(1);
});

test("a compacted topic takes no event without a subject", () => {
  const problem = take(json({ subject: undefined }), undefined, { ...LIMITS, compacted: true });
  expect(problem).toMatchObject({ status: 400, field: "subject" });
});

test("a charset or a byte-order mark changes nothing", () => {
  const text = json({ subject: "Zoë" });
  const forms: [string, Buffer][] = [
    ['Application/CloudEvents+JSON; Charset="UTF-8"', Buffer.from(text)],
    ["application/json;charset=utf8", Buffer.from(`\ufeff${text}`)],
    ["application/json; charset=iso-8859-1", Buffer.from(text, "latin1")],
    ["application/json; charset=utf-16", Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
    ["application/json", Buffer.from(`\ufeff${text}`, "utf16le")],
  ];
  for (const [type, body] of forms)
    expect(take(body, { "content-type": type }), type).toEqual([["Zoë", text]]);
});

describe("binary mode", () => {
  const stored = (body, headers) => take(body, { ...ATTRIBUTES, ...headers })[0][1];

  test.each([
    [
      "application/json; charset=utf-8",
      '\ufeff {"n":10.0}\n',
      '"datacontenttype":"application/json; charset=utf-8","data":{"n":10.0}',
    ],
    [
      "Text/CSV;header=present; charset=UTF-8",
      "a",
      '"datacontenttype":"Text/CSV;header=present; charset=UTF-8","data":"a"',
    ],
    ["x/y; charset=latin1", Buffer.of(0xe9), '"datacontenttype":"x/y; charset=latin1","data_base64":"6Q=="'],
    ["text/plain; charset=latin1", Buffer.of(0xe9, 0x22), '"datacontenttype":"text/plain","data":"é\\""'],
    ["image/png", Buffer.of(0, 255), '"datacontenttype":"image/png","data_base64":"AP8="'],
    ["application/json", "", '"datacontenttype":"application/json"'],
  ])("carries %s", (type, body, members) => {
    expect(stored(body, { "content-type": type })).toBe(
      `{"specversion":"1.0","id":"a","source":"s","type":"t",${members},"time":"${NOW}"}`,
    );
  });

  test.each([
    ["Euro%20%E2%82%AC", "Euro €"],
    ['"a \\"b\\""', 'a "b"'],
    ["100%", "100%"],
    ["%2541", "%41"],
    ["Zoë", "Zoë"],
    ['x","id":"b', 'x","id":"b'],
  ])("reads the header %s", (header, subject) => {
    expect(JSON.parse(stored("", { "ce-subject": header }))).toMatchObject({ id: "a", subject });
  });

  test.each([
    [{ "content-type": "application/json" }, '1,"id":"b"', "data"],
    [{ "ce-subject": "%C0%A0" }, "", "subject"],
    [{ "ce-data": "1" }, "", "data"],
    [{ "ce-my-extension": "1" }, "", "my-extension"],
    [{ "ce-id": "" }, "", "id"],
  ])("refuses %j", (headers, body, field) => {
    expect(take(body, { ...ATTRIBUTES, ...headers })).toMatchObject({ status: 400, event: 0, field });
  });
});

describe("an event that breaks the specification", () => {
  const outcomes = (body) => {
    const deviations = new Deviations();
    const [lenient, strict] = [deviations, null].map((it) => take(body, undefined, LIMITS, it));
    return { lenient, strict, deviations };
  };

  test.each([
    ["source", "my service", "my%20service"],
    ["source", "100%", "100%25"],
    ["source", "1st:x", "1st%3Ax"],
    ["source", "http://a:b/", "http://a:80/"],
    ["source", "a#b#c", "a#b%23c"],
    ["source", "caf\u00e9", "caf%C3%A9"],
    ["dataschema", "/schemas/1", "https://example.com/schemas/1"],
    ["datacontenttype", "json", "application/json"],
    ["data_base64", "AA", "AA=="],
    ["ratio", 1.5, "1.5"],
    ["big", 2 ** 31, 2 ** 31 - 1],
    ["note", "a\nb", "ab"],
  ])("in %s: %j is reported or refused, and %j is neither", (field, wrong, right) => {
    const { lenient, strict, deviations } = outcomes(`[${json()},${json({ [field]: wrong })}]`);
    expect(JSON.parse(lenient[1][1])[field]).toEqual(wrong);
    expect(strict).toMatchObject({ status: 400, event: 1, field });
    expect(deviations.warning).toMatch(
      /^299 millrace "1 event breaks CloudEvents 1.0. In event 1, [ -!#-~]+"$/,
    );
    expect(outcomes(json({ [field]: right }))).toMatchObject({
      strict: [expect.anything()],
      deviations: { count: 0 },
    });
  });

  test.each(["urn:uuid:6e8b", "mailto:a@b.c", "/a/b:c", "//u:p@[::1]:8/x?y=/#z", "1-555-123", "a/b"])(
    "%s is a source",
    (source) => expect(outcomes(json({ source })).deviations.count).toBe(0),
  );

  test.each([{ subject: "" }, { data_base64: "no base64!" }])("%j is refused under either setting", (more) =>
    expect(outcomes(json(more))).toMatchObject({ lenient: { status: 400 }, strict: { status: 400 } }),
  );

  test("a source of any length is judged", () => {
    for (const source of ["a".repeat(4e6), `//${"a".repeat(4e6)}`, `//${":".repeat(4e6)}`])
      expect(deviationOf({ source: `${source} ` })).toMatchObject({ field: "source" });
  });
});

test("the one-pass reader takes exactly what JSON.parse and the schema take", async () => {
  const names = [
    "specversion",
    "id",
    "source",
    "type",
    "subject",
    "time",
    "data",
    "data_base64",
    "dataschema",
    "x",
    "X",
    "",
  ];
  const value = fc.oneof(
    fc.constantFrom("1.0", "", NOW, "AA==", null),
    fc.string({ unit: "binary" }),
    fc.jsonValue({ maxDepth: 2 }),
  );
  const damage = fc.option(fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom(...'",:{}[]\\ 0e-', "")), {
    freq: 2,
  });
  const seen = new Set();
  await fc.assert(
    fc.property(
      fc.dictionary(fc.constantFrom(...names), value, { maxKeys: 2 }),
      fc.nat(1),
      damage,
      (more, indent, edit) => {
        const whole = JSON.stringify(cloudEvent("a", more), null, indent);
        const text = edit ? [...whole].toSpliced(edit[0] % whole.length, edit[1], edit[2]).join("") : whole;
        let event;
        try {
          event = JSON.parse(text);
        } catch {
          event = undefined;
        }
        const isValid = event !== undefined && faultOf(event) === undefined;
        const result = take(
          text,
          { "content-type": "application/cloudevents+json" },
          { ...LIMITS, maxMessageBytes: 1e6 },
        );
        seen.add(isValid);
        if (!isValid) return void expect(result.status).toBe(400);
        expect([result[0][0], JSON.parse(result[0][1])]).toEqual([
          event.subject ?? null,
          { ...event, time: event.time ?? NOW },
        ]);
      },
    ),
    { seed: 6, numRuns: 5000 },
  );
  expect(seen.size).toBe(2);
});
