/** Each way to an empty topic is named by one command, and each remedy that it names fills the topic. */
import { describe, expect, test } from "vitest";
import { millrace } from "../support/command-line.ts";
import { edited, materializedTopic, namespace, subscription } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["all"]);

const run = (...args) => millrace([...args, "--kubeconfig", world.kubernetes.kubeconfig()]);
const explain = async (name) => (await run("explain", name)).stdout;
const T0 = Date.now() - 3_600_000 - (Date.now() % 60_000);

/** A tenant with the topics `a` and `b`, which have these records, and a resource that fills `out`. */
async function tenant(name, spec, { a = [], b = [] }, partitions = 1) {
  const topics = ["a", "b"].map((it) => ({ name: it, partitions }));
  await world.kube.applyReady(namespace(name, { ingest: { enabled: false }, topics }));
  const send = (topic, values) =>
    world.kafka.produce(
      world.topic(name, topic),
      ...values.map((it) => ({ partition: 0, value: JSON.stringify(it) })),
    );
  if (a.length > 0) await send("a", a);
  if (b.length > 0) await send("b", b);
  const kind = "query" in spec ? materializedTopic : subscription;
  const resource = kind(name, { namespace: name, topic: { name: "out" }, ...spec });
  await world.kube.applyReady(resource);
  const status = async () => (await world.kube.get(resource)).status;
  return {
    send,
    status,
    resource,
    /** The status is polled rather than the command, which is slow to start. */
    async says(text, when) {
      await expect.poll(status).toMatchObject({ lag: 0, ...when });
      await expect.poll(async () => (await explain(name)).split("\n")[0]).toMatch(text);
    },
    async mended(fields, out) {
      await world.kube.applyReady(edited(resource, fields));
      await expect.poll(status).toMatchObject({ lag: 0, records: { out } });
    },
  };
}

const joining = (on, more = {}) => ({
  query: `SELECT a.id, b.n FROM a JOIN b ON ${on}`,
  join: { after: "1m" },
  eventTime: { a: "t", b: "t" },
  ...more,
});
const counting = { query: "SELECT count(*) AS n FROM a", eventTime: { a: "t" }, grace: "0s" };

describe("an empty topic", () => {
  test("a misspelt field", async () => {
    const a = [{ status: "paid" }, { status: "open" }];
    const it = await tenant("typo", { query: "SELECT * FROM a WHERE stauts = 'paid'" }, { a });
    await it.says(
      /has passed WHERE, of 2 so far, and none .* of typo.a has the field stauts.*did you mean status\?$/,
      {
        records: { in: 2, out: 0, filtered: 2, unmatched: 0, late: 0 },
      },
    );
    await it.mended({ query: "SELECT * FROM a WHERE status = 'paid'", rebuild: 1 }, 1);
    expect((await it.status()).warnings).toBeUndefined();
  });

  test("a filter that nothing passes", async () => {
    const spec = { source: { topic: "a" }, filter: "status = 'PAID'" };
    const it = await tenant("dry", spec, { a: [{ status: "paid" }] });
    await it.says(/^No record of \w+_dry_a has passed spec.filter, of 1 so far; compare/, {
      records: { in: 1 },
    });
    await it.mended({ filter: "status = 'paid'", rebuild: 1 }, 1);
    await it.says("It has written 1 record, and waits only for new input.", {});
  });

  test("a join whose keys never meet", async () => {
    const records = { a: [1, 2].map((id) => ({ id, t: T0 })), b: [{ id: 7, ref: 1, n: 5, t: T0 + 5 }] };
    const it = await tenant(
      "apart",
      joining("a.id = b.id", { join: { after: "1s" }, grace: "0s", idleAfter: "1s" }),
      records,
    );
    await it.says(/^The join's keys never meet .* 2 records of \w+_a and 1 record of \w+_b/, {
      records: { in: 3, unmatched: 2, filtered: 0 },
    });
    await it.mended({ query: joining("a.id = b.ref").query, rebuild: 1 }, 1);
    await expect.poll(it.status).toMatchObject({ records: { unmatched: 1 } });
  });

  test("a join whose keys meet outside its bounds", async () => {
    const records = { a: [{ id: 1, t: T0 }], b: [{ id: 1, n: 5, t: T0 + 300_000 }] };
    const it = await tenant("bounds", joining("a.id = b.id", { grace: "1h" }), records);
    await it.says(/a right record was 5m after its left one; set spec.join.after to 5m or more/, {});
    await it.mended({ join: { after: "5m" }, rebuild: 1 }, 1);
  });

  test("a join with nothing on one side", async () => {
    const it = await tenant("lonely", joining("a.id = b.id"), { a: [{ id: 1, t: Date.now() }] });
    await it.says(/^\w+_lonely_b has had no record; check that its producers/, { records: { in: 1 } });
    await it.send("b", [{ id: 1, n: 5, t: Date.now() }]);
    await expect.poll(it.status).toMatchObject({ records: { out: 1 } });
  });

  test("a partition that holds the watermark", async () => {
    const spec = { ...counting, window: { size: "1m", emit: "Final" }, idleAfter: "Never" };
    const it = await tenant("held", spec, { a: [{ t: T0 }, { t: T0 + 120_000 }] }, 2);
    const heldBy = `partition 1 of ${world.topic("held", "a")}`;
    const due = new Date(T0 + 60_000).toISOString();
    await it.says(`watermark to reach ${due}, and ${heldBy} holds it back;`, { watermark: { heldBy } });
    const table = (await explain("held.out")).split("\n").slice(2, 5);
    expect(table.map((line) => line.split(/ {3,}/).slice(0, 5))).toEqual([
      ["STAGE", "READS", "LAG", "IN", "OUT"],
      ["0 source", world.topic("held", "a"), "0", "2", "2"],
      ["1 window", "0", "0", "2", "0"],
    ]);
    await it.mended({ idleAfter: "1s" }, 1);
  });

  test("every record late", async () => {
    const it = await tenant("late", { ...counting, window: { size: "1m" } }, { a: [{ t: T0 + 600_000 }] });
    await expect.poll(it.status).toMatchObject({ records: { out: 1 } });
    await it.send("a", [{ t: T0 }, { t: T0 + 1 }, { t: T0 + 2 }]);
    await it.says(/^The last 3 records were late for the window, whose watermark has reached 20/, {
      records: { late: 3 },
    });
    await it.mended({ grace: "1h", rebuild: 1 }, 2);
    expect((await it.status()).records.late).toBe(0);
  });

  test("every record a dead letter", async () => {
    const it = await tenant("dead", { query: "SELECT n + 1 AS m FROM a" }, { a: [{ n: "x" }] });
    await it.says(/is a dead letter, 1 in all; millrace dead-letters dead says why/, { deadLetters: 1 });
  });

  test("a HAVING that no group passes", async () => {
    const spec = { ...counting, query: `${counting.query} HAVING count(*) > 5`, window: { size: "1m" } };
    const it = await tenant("having", spec, { a: [{ t: T0 }] });
    await it.says(/^No group has passed HAVING/, { records: { in: 1 } });
  });

  test("a start after the last record", async () => {
    const it = await tenant("latest", { query: "SELECT n FROM a", startFrom: "Latest" }, { a: [{ n: 1 }] });
    await it.says(/since startFrom: Latest; for the older ones, set startFrom: Earliest/, {});
    await it.mended({ startFrom: "Earliest", rebuild: 1 }, 1);
  });

  test("a source that is empty, and then suspended", async () => {
    const it = await tenant("upstream", { query: "SELECT n FROM a" }, {});
    const reader = materializedTopic("downstream", { namespace: "upstream", query: "SELECT n FROM out" });
    await world.kube.applyReady(reader);
    expect(await explain("downstream")).toMatch(
      /_out has had no record; run millrace explain upstream, which fills it/,
    );
    await world.kube.applyUntil(edited(it.resource, { suspend: true }), "Suspended");
    await expect
      .poll(() => explain("downstream"))
      .toMatch(/upstream, which fills upstream.out, is Suspended; mend or resume it/);
    await it.send("a", [{ n: 1 }]);
    await world.kube.applyReady(it.resource);
    await expect.poll(() => explain("downstream")).toMatch(/^It has written 1 record/);
  });
});

test("a field's name cannot drive the terminal, and JSON has the same facts", async () => {
  const it = await tenant("escape", { query: "SELECT colour FROM a" }, { a: [{ "colour\u001b": 1 }] });
  await it.says('did you mean "colour\\u001b"?', { records: { out: 1 } });
  const { stdout } = await run("explain", "escape", "-o", "json");
  expect(stdout).not.toContain("\u001b");
  expect(JSON.parse(stdout)).toMatchObject({ name: "escape", ready: "True", stages: [{ kind: "source" }] });
});

test("a name that is wrong gets the nearest", async () => {
  expect(await run("explain", "escpae")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("did you mean escape?"),
  });
  expect((await run("explain", "default")).stderr).toContain("default is a Namespace, which has no query");
});
