/** `millrace query`, on live topics. */
import { beforeAll, describe, test } from "vitest";
import { CONTROL, inBackground, jsonLines, millrace } from "../support/command-line.ts";
import { eventually } from "../support/kube-api.ts";
import { namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator"]);
const env = () => ({ KUBECONFIG: world.kubernetes.kubeconfig(), KAFKA_BOOTSTRAP: world.kafka.bootstrap });
const query = (sql, ...flags) => millrace(["query", "shop", sql, ...flags], { env: env() });
const rows = async (sql, ...flags) => {
  const { code, stdout, stderr } = await query(sql, ...flags);
  if (code !== 0 || stderr !== "") throw new Error(stderr);
  return jsonLines(stdout)
    .map((row) => Object.values(row).join(" "))
    .sort();
};
const produce = (name, ...records) => world.kafka.produce(world.topic("shop", name), ...records);

const HOUR = 3_600_000;
const START = Math.floor(Date.now() / HOUR) * HOUR - 5 * HOUR;
const at = (partition, minutes, value) => ({
  partition,
  timestamp: String(START + minutes * 60_000),
  value: JSON.stringify(value),
});
const HOSTILE = "\x1b]0;title\x07\u009b2J\u202e";
const BY_COUNTRY = "SELECT country, sum(total) AS total FROM orders GROUP BY country";

beforeAll(async () => {
  const topics = ["orders", "payments", "odd", "live", "ticks", "large", "audit.log"].map((name) => ({
    name,
    partitions: 2,
  }));
  await world.kube.applyReady(namespace("shop", { ingest: { enabled: false }, topics }));
  await produce(
    "orders",
    at(0, 1, { id: 1, country: "DE", total: 10 }),
    at(0, 200, { id: 1, country: "DE", total: 20 }),
    at(1, 2, { id: 2, country: "DE", total: 40 }),
    at(1, 3, { id: 3, country: "FR", total: 80 }),
    at(1, 4, { id: 3, country: "FR", total: 80 }),
  );
  await produce("payments", at(0, 5, { order: 2 }), at(1, 100, { order: 3 }));
});

describe.concurrent("query", () => {
  test("filters a topic to its end, or from a time on", async ({ expect }) => {
    expect(await rows("SELECT id, total FROM orders WHERE country = 'DE'")).toEqual(["1 10", "1 20", "2 40"]);
    expect(await rows("SELECT id, total FROM orders", "--since", "4h")).toEqual(["1 20"]);
  });

  test("groups without a window are totals of the whole topic", async ({ expect }) => {
    expect(await rows(BY_COUNTRY, "--table")).toEqual(["DE 70", "FR 160"]);
  });

  test("a window counts every partition's backlog, whichever is read first", async ({ expect }) => {
    expect(await rows(BY_COUNTRY, "--spec", "window: {size: 1h, emit: Final}")).toEqual([
      "DE 20",
      "DE 50",
      "FR 160",
    ]);
    expect(await rows(BY_COUNTRY, "--spec", "window: {size: 1h, emit: Updates}", "--table")).toEqual([
      "DE 20",
      "DE 50",
      "FR 160",
    ]);
  });

  test("a join keeps to its bounds, and deduplication to its time", async ({ expect }) => {
    const join = `SELECT o.id, p.order FROM orders o LEFT JOIN payments p ON p.order = o.id`;
    expect(await rows(join, "--spec", "join: {before: 0s, after: 1h}")).toEqual([
      "1 ",
      "1 ",
      "2 2",
      "3 ",
      "3 ",
    ]);
    expect(
      await rows("SELECT id, total FROM orders", "--spec", "deduplicate: {by: [id], within: 1h}"),
    ).toEqual(["1 10", "1 20", "2 40", "3 80"]);
  });

  test("passes no terminal escape through, in a row or a dead letter", async ({ expect }) => {
    await produce("odd", JSON.stringify({ n: 1, text: HOSTILE }), { key: HOSTILE, value: `{"n":${HOSTILE}` });
    const { code, stdout, stderr } = await query("SELECT text FROM odd WHERE n = 1");
    expect([code, jsonLines(stdout), JSON.parse(stderr).key]).toEqual([0, [{ text: HOSTILE }], HOSTILE]);
    expect(stdout + stderr + (await query(`SELECT "${HOSTILE}"() FROM odd`)).stderr).not.toMatch(CONTROL);
  });

  test("--follow prints each new record once", async ({ expect, onTestFinished }) => {
    await produce("live", '{"n":1}');
    const running = inBackground(["query", "shop", "SELECT n FROM live WHERE n <> 2", "-f"], env());
    onTestFinished(running.stop);
    await eventually(() => expect(running.stdout).toBe('{"n":1}\n'));
    await produce("live", ...[2, 3, 4].map((n) => at(0, 0, { n })));
    await eventually(() => expect(jsonLines(running.stdout)).toEqual([{ n: 1 }, { n: 3 }, { n: 4 }]));
  });

  test("--follow closes a window once every partition has passed it", async ({ expect, onTestFinished }) => {
    await produce("ticks", at(0, 1, { n: 1 }), at(1, 2, { n: 2 }), at(0, 70, { n: 100 }));
    const spec = "{window: {size: 1h, emit: Final}, idleAfter: Never}";
    const running = inBackground(
      ["query", "shop", "SELECT sum(n) AS n FROM ticks", "-f", "--spec", spec],
      env(),
    );
    onTestFinished(running.stop);
    await produce("ticks", at(1, 3, { n: 4 }), at(1, 71, { n: 100 }));
    await eventually(() => expect(jsonLines(running.stdout)).toMatchObject([{ n: 7 }]));
  });

  test("past --max-memory it ends, and more memory lets it finish", async ({ expect }) => {
    await produce(
      "large",
      ...Array.from({ length: 2000 }, (_, n) => ({
        key: `${n}`,
        value: JSON.stringify({ n, pad: "x".repeat(200) }),
      })),
    );
    const widened = ["SELECT n, repeat(pad, 5) AS pad FROM large", "--table", "--max-memory"];
    expect(await query(...widened, "1")).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("raise --max-memory"),
    });
    expect(await rows(...widened, "8")).toHaveLength(2000);
  });

  test("what each refusal says to write, works", async ({ expect }) => {
    await produce("audit.log", '{"n":1}');
    const advice = async (pattern, ...args) => pattern.exec((await query(...args)).stderr)[1];
    const quoted = await advice(/write (\S+) with the quotes/, "SELECT n FROM audit.log");
    expect(await rows(`SELECT n FROM ${quoted}`)).toEqual(["1"]);
    expect(
      await rows(`SELECT id FROM ${await advice(/did you mean (\S+)\?/, "SELECT id FROM ordres")}`),
    ).toHaveLength(5);
    const windowed = "SELECT window_start, country, count(*) FROM orders GROUP BY country";
    const size = await advice(/add spec.window, such as (\{.*\}).* go in --spec/s, windowed);
    expect(await rows(windowed, "--spec", `window: ${size}`, "--table")).toHaveLength(5);
    expect(
      await rows(BY_COUNTRY, "--spec", await advice(/such as '(.*)'/, BY_COUNTRY, "--spec", "1h")),
    ).toHaveLength(3);
    expect(await advice(/did you mean (\S+)\?/, BY_COUNTRY, "--spec", "windw: {size: 1h}")).toBe(
      "spec.window",
    );

    const alone = (...flags) =>
      millrace(["query", "shop", "SELECT id FROM orders", ...flags], {
        env: { KAFKA_BOOTSTRAP: world.kafka.bootstrap },
      });
    const [flag] = /--topic \w+=NAME/.exec((await alone()).stderr);
    const { stdout } = await alone(...flag.replace("NAME", world.topic("shop", "orders")).split(" "));
    expect(jsonLines(stdout)).toHaveLength(5);
  });
});

test("query makes no topic, even for a name that Kafka lacks", async ({ expect }) => {
  const own = (names) => names.filter((name) => name.includes(world.topic("shop", ""))).sort();
  const before = own(await world.kafka.topics());
  expect(await rows(BY_COUNTRY, "--spec", "window: {size: 1h}")).toHaveLength(3);
  const absent = world.topic("shop", "absent");
  expect(await query("SELECT * FROM absent", "--topic", `absent=${absent}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(absent),
  });
  expect(own(await world.kafka.topics())).toEqual(before);
});
