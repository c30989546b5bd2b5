/** OpenMeter's meter query, and the end of a tenant. */
import { OpenMeter } from "@openmeter/sdk";
import { beforeAll, describe, test } from "vitest";
import { cloudEvent, GatewayClient, tokenWith } from "../support/gateway-client.ts";
import { pick, seededRandom } from "../support/random.ts";
import { edited, materializedTopic, namespace } from "../support/resources.ts";
import { shopIn } from "../support/shop.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator", "worker", "gateway"], { flags: { "resync-interval": "2s" } });
const HOUR = 3_600_000;
const MARCH = Date.UTC(2026, 2, 1);

let admin: GatewayClient;
beforeAll(() => {
  admin = new GatewayClient(world.processes.get("gateway").httpAddress, world.kubernetes.token());
});

const iso = (ms) => new Date(ms).toISOString();
const ask = (namespace, topic, query, headers?) =>
  admin.served(
    `/api/v1/meters/${topic}/query?namespace=${namespace}&fresh=true&${new URLSearchParams(query)}`,
    headers,
  );

/** A meter over the topic `in`, whose records have their time in `t`. */
const meterIn = (shop, name, value, more = {}) =>
  shop.view(name, `SELECT subject, model, ${value} AS value FROM "in" GROUP BY subject, model`, {
    window: { size: "1h" },
    eventTime: { in: "t" },
    grace: "1000d",
    topic: { serve: true },
    ...more,
  });

describe.concurrent("a meter", () => {
  test("takes events from OpenMeter's SDK, and answers it", async ({ expect }) => {
    await admin.create("sdk");
    await world.kube.applyReady(
      materializedTopic("tokens", {
        namespace: "sdk",
        query:
          "SELECT subject, data.model AS model, sum(data.tokens) AS value FROM detected_events GROUP BY 1, 2",
        window: { size: "1m" },
        eventTime: { detected_events: "time" },
        grace: "1000d",
        topic: { serve: true },
      }),
    );
    const sdk = new OpenMeter({
      baseUrl: `http://${admin.address}`,
      apiKey: admin.token,
      headers: { "OM-Namespace": "sdk" },
    });
    const event = (id, subject, hours, model, tokens) => ({
      id,
      type: "prompt",
      subject,
      time: new Date(MARCH + hours * HOUR),
      data: { model, tokens },
    });
    await sdk.events.ingest([
      event("1", "ann", 1, "big", 10),
      event("2", "ann", 30, "big", 20),
      event("3", "ann", 2, "small", 1),
    ]);
    await sdk.events.ingest(event("1", "ann", 1, "big", 10));
    await sdk.events.ingest([event("4", "bob", 1, "big", 7), event("5", "ann", 48, "big", 100)]);

    const [from, middle, to] = [0, 24, 48].map((hours) => new Date(MARCH + hours * HOUR));
    const query = {
      from,
      to,
      windowSize: "DAY" as const,
      subject: ["ann"],
      groupBy: ["model"],
      filterGroupBy: { model: "big" },
    };
    const common = { subject: "ann", groupBy: { model: "big" } };
    await expect
      .poll(() => sdk.meters.query("tokens", query))
      .toEqual({
        ...{ from, to, windowSize: "DAY" },
        data: [
          { value: 10, windowStart: from, windowEnd: middle, ...common },
          { value: 20, windowStart: middle, windowEnd: to, ...common },
        ],
      });
    await expect
      .poll(async () => (await sdk.meters.query("tokens")).data)
      .toMatchObject([{ value: 138, subject: null }]);
    await expect(sdk.meters.query("tokens", { groupBy: ["colour"] })).rejects.toThrow(
      "it has subject, model",
    );
  });

  test("rolls up as the events themselves do, for random queries", async ({ expect }) => {
    const [random, shop] = [seededRandom(1), await shopIn(world, "random", { name: "in", partitions: 2 })];
    const events = Array.from({ length: 400 }, () => ({
      subject: pick(random, ["a", "b", "ab", 7]),
      model: pick(random, ["x", "y", null]),
      n: random(2000) - 1000,
      t: MARCH + random(24 * 70) * HOUR + random(HOUR),
    }));
    await shop.send("in", ...events.map((it, at) => [null, it, { partition: at % 2 }]));
    const oracles = {
      sum: (all) => all.reduce((a, b) => a + b),
      count: (all) => all.length,
      min: (all) => Math.min(...all),
      max: (all) => Math.max(...all),
    };
    const names = Object.keys(oracles);
    await world.kube.applyReady(...names.map((name) => meterIn(shop, name, `${name}(n)`)));
    for (const name of names) await world.drain(shop.topic(name));

    for (let round = 0; round < 80; round++) {
      const [name, timeZone] = [
        pick(random, names),
        pick(random, ["UTC", "Europe/Berlin", "America/New_York"]),
      ];
      const from = MARCH + random(24 * 30) * HOUR;
      const to = from + (1 + random(24 * 50)) * HOUR;
      const [windowSize, subject, model] = [
        pick(random, [undefined, "DAY", "MONTH"]),
        pick(random, [undefined, "a", "7"]),
        pick(random, [undefined, "x"]),
      ];
      const byModel = random(2) === 0;
      const query = {
        from: iso(from),
        to: iso(to),
        windowSize,
        windowTimeZone: timeZone,
        subject,
        "filterGroupBy[model]": model,
        groupBy: byModel ? "model" : undefined,
      };
      const { data } = (await ask("random", name, JSON.parse(JSON.stringify(query)))).body;

      const period = (t) =>
        new Date(t).toLocaleDateString("sv", { timeZone }).slice(0, { DAY: 10, MONTH: 7 }[windowSize] ?? 0);
      const kept = events.filter(
        (it) =>
          it.t >= from &&
          it.t < to &&
          (subject ?? `${it.subject}`) === `${it.subject}` &&
          (model ?? it.model) === it.model,
      );
      const groups = Map.groupBy(kept, (it) => `${period(it.t)} ${byModel && it.model}`);
      const expected = Array.from(groups, ([key, all]) => `${key} ${oracles[name](all.map(({ n }) => n))}`);
      const actual = data.map((it) => `${period(it.windowStart)} ${byModel && it.groupBy.model} ${it.value}`);
      expect(actual.sort(), JSON.stringify({ name, query })).toEqual(expected.sort());
    }
  });

  test("refuses what its windows cannot answer exactly, and says why", async ({ expect }) => {
    const shop = await shopIn(world, "exact", { name: "in" });
    await shop.send("in", [null, { subject: "a", model: "x", n: 1, t: MARCH + 18.5 * HOUR }]);
    const others = {
      mean: [meterIn(shop, "mean", "avg(n)"), "cannot be combined"],
      unique: [meterIn(shop, "unique", "count(DISTINCT n)"), "cannot be combined"],
      scaled: [meterIn(shop, "scaled", "sum(n) / 2"), "just an aggregate"],
      hops: [meterIn(shop, "hops", "sum(n)", { window: { size: "2h", advance: "1h" } }), "overlap"],
      keyed: [meterIn(shop, "keyed", "sum(n)", { key: "subject" }), "default key"],
    };
    const [hours, words] = [meterIn(shop, "hours", "sum(n)"), meterIn(shop, "words", "max(model)")];
    const days = meterIn(shop, "days", "sum(n)", { window: { calendar: "Day", timeZone: "Europe/Berlin" } });
    await world.kube.applyReady(hours, days, words, ...Object.values(others).map(([manifest]) => manifest));
    for (const [name, [, why]] of Object.entries(others))
      expect((await ask("exact", name, {})).body).toMatchObject({
        status: 400,
        detail: expect.stringContaining(why),
      });
    expect((await ask("exact", "words", {})).status).toBe(409);

    const faults = [
      [
        "hours",
        { from: "2026-03-01T00:30:00Z" },
        "from",
        "give 2026-03-01T00:00:00.000Z or 2026-03-01T01:00:00.000Z",
      ],
      ["hours", { to: "yesterday" }, "to", "RFC 3339"],
      ["hours", { from: iso(MARCH), to: iso(MARCH) }, "to", "later than from"],
      ["hours", { windowSize: "MINUTE" }, "windowSize", "no single MINUTE"],
      ["hours", { windowSize: "WEEK" }, "windowSize", "must be MINUTE"],
      [
        "hours",
        { windowSize: "DAY", windowTimeZone: "Asia/Kolkata" },
        "windowSize",
        "no single DAY of Asia/Kolkata",
      ],
      ["hours", { windowTimeZone: "Mars" }, "windowTimeZone", "must be UTC"],
      ["hours", { "filterGroupBy[colour]": "red" }, "filterGroupBy", "it has subject, model"],
      ["hours", { filterCustomerId: "1" }, "filterCustomerId", "not known"],
      ["days", { windowSize: "MONTH" }, "windowSize", "no single MONTH of UTC"],
    ] as const;
    for (const [name, query, field, why] of faults)
      expect((await ask("exact", name, query)).body).toMatchObject({
        status: 400,
        field,
        detail: expect.stringContaining(why),
      });
    expect(
      (await ask("exact", "days", { windowSize: "MONTH", windowTimeZone: "Europe/Berlin" })).body.data,
    ).toMatchObject([{ value: 1, windowStart: "2026-02-28T23:00:00Z", windowEnd: "2026-03-31T22:00:00Z" }]);
  });

  test("keeps every digit, and in CSV keeps text as text", async ({ expect }) => {
    const shop = await shopIn(world, "csv", { name: "in" });
    const record = (subject, model, n, hours) => [
      null,
      Buffer.from(`${JSON.stringify({ subject, model, t: MARCH + hours * HOUR }).slice(0, -1)},"n":${n}}`),
    ];
    await shop.send(
      "in",
      record("=1+1", 'a,"b"\n', "9007199254740993", 0),
      record("=1+1", 'a,"b"\n', "0.1", 1),
      record("@x", null, "-2", 0),
    );
    await world.kube.applyReady(meterIn(shop, "sums", "sum(n)"));
    await world.drain(shop.topic("sums"));
    const query = [
      ["groupBy", "subject"],
      ["groupBy", "model"],
      ["windowSize", "DAY"],
    ];
    expect((await ask("csv", "sums", query)).text).toContain('"value":9007199254740993.1,');
    const { text, headers } = await ask("csv", "sums", query, { accept: "text/csv" });
    expect(headers["content-type"]).toBe("text/csv; charset=utf-8");
    expect(text.split("\r\n")).toEqual([
      "window_start,window_end,subject,model,value",
      `2026-03-01T00:00:00Z,2026-03-02T00:00:00Z,'=1+1,"a,""b""\n",9007199254740993.1`,
      "2026-03-01T00:00:00Z,2026-03-02T00:00:00Z,'@x,,-2",
      "",
    ]);
  });

  test("gives the old answer or the new one throughout a Replace, and never a mixture", async ({
    expect,
  }) => {
    const shop = await shopIn(world, "swap", { name: "in" });
    const events = Array.from({ length: 20_000 }, (_, at) => [
      null,
      { subject: `s${at}`, model: "x", n: 1, t: MARCH },
    ]);
    for (let at = 0; at < events.length; at += 5000) await shop.send("in", ...events.slice(at, at + 5000));
    const sums = meterIn(shop, "sums", "sum(n)", { updateStrategy: "Replace" });
    await world.kube.applyReady(sums);
    expect((await ask("swap", "sums", {})).body.data).toMatchObject([{ value: 20_000 }]);

    await world.kube.apply(
      edited(sums, { query: 'SELECT subject, sum(n * 3) AS value FROM "in" GROUP BY subject' }),
    );
    const seen = new Set();
    const total = async () => {
      const { body } = await admin.get("/api/v1/meters/sums/query?namespace=swap");
      seen.add(body.data?.[0]?.value ?? body);
      return [...seen].at(-1);
    };
    await expect.poll(total, { interval: 20, timeout: 120_000 }).toBe(60_000);
    expect([...seen]).toEqual([20_000, 60_000]);
  });
});

describe.concurrent("deleting a tenant", () => {
  const remove = (name, client = admin) => client.call("DELETE", `/api/namespaces/${name}`);
  const exists = async (name) => (await world.kafka.topics()).includes(world.topic(name, "events"));

  test("retains its topics, and nobody signs up into them", async ({ expect }) => {
    await admin.create("left");
    await admin.ingest("left", cloudEvent("1"));
    expect((await remove("left")).status).toBe(204);
    expect([(await admin.ingest("left", cloudEvent("2"))).status, (await remove("left")).status]).toEqual([
      404, 404,
    ]);
    expect((await admin.create("left")).status).toBe(409);
    await world.kube.untilGone(namespace("left"));
    expect(await world.kafka.values(world.topic("left", "events"))).toHaveLength(1);

    for (const topic of ["events", "detected_events", "dead_letters"])
      await world.kafka.deleteTopic(world.topic("left", topic));
    await expect.poll(async () => (await admin.create("left")).status).toBe(201);
    expect(await world.kafka.values(world.topic("left", "events"))).toEqual([]);
  });

  test("follows deletionPolicy: Delete, and leaves a way back through kubectl", async ({ expect }) => {
    await Promise.all(["erased", "back"].map((name) => admin.create(name)));
    await world.kube.patch(namespace("erased"), { spec: { deletionPolicy: "Delete" } });
    await admin.ingest("back", cloudEvent("1"));
    expect([(await remove("erased")).status, (await remove("back")).status]).toEqual([204, 204]);
    expect([await exists("erased"), (await admin.create("erased")).status]).toEqual([false, 201]);
    await world.kube.applyReady(namespace("back", {}));
    expect(await world.kafka.values(world.topic("back", "events"))).toHaveLength(1);
  });

  test("needs delete on that very name, and spares default and what is declared elsewhere", async ({
    expect,
  }) => {
    await world.kube.addKubernetesNamespaces("elsewhere");
    await world.kube.applyReady(namespace("declared", {}, { namespace: "elsewhere" }));
    await Promise.all(["own", "other"].map((name) => admin.create(name)));
    const rule = { verbs: ["delete"], resources: ["kafkanamespaces"], resourceNames: ["own"] };
    const owner = new GatewayClient(
      admin.address,
      await tokenWith(world.kube, "owner", { millrace: [rule] }),
    );
    const answers = [
      remove("other", owner),
      remove("declared", owner),
      remove("own", owner),
      remove("default"),
      remove("declared"),
      remove("No_name"),
      remove("other?force=1"),
    ];
    expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([
      403, 403, 204, 400, 409, 400, 400,
    ]);
    expect(await admin.get("/api/namespaces/other")).toMatchObject({
      status: 405,
      headers: { allow: "DELETE" },
    });
  });
});
