import { expect, test } from "vitest";
import * as costly from "../support/costly.ts";
import { headersOf } from "../support/kafka-clients.ts";
import { materializedTopic, namespace } from "../support/resources.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator", "worker"]);

const CASES = [
  { name: "wide", ...costly.WIDE_ROW, limit: "bytes of memory" },
  { name: "likes", ...costly.LONG_LIKE, limit: "units of work" },
  { name: "regex", ...costly.LONG_REGEX, limit: "units of work" },
  { name: "dependent", ...costly.DEPENDENT_PRODUCT, limit: "units of work" },
  { name: "empty", ...costly.EMPTY_PRODUCT, limit: undefined },
];

/** Gives one row in each of the queries. */
const MARKER = JSON.stringify({
  id: 1,
  s: `${"ab".repeat(2000)}c`,
  n: 0,
  items: [{ none: [0] }],
  nothing: [0],
});

test("a record past its budget is one dead letter, and its pipeline and a neighbour go on", async () => {
  const topics = CASES.map(({ name }) => ({ name: `${name}_in`, partitions: 1 }));
  const pipelines = CASES.map(({ name, query }) =>
    materializedTopic(name, { namespace: "greedy", query: query.replace("FROM t", `FROM ${name}_in`) }),
  );
  const [neighbour] = await Promise.all([
    world.pipeline("neighbour"),
    world.kube.applyReady(namespace("greedy", { ingest: { enabled: false }, topics }), ...pipelines),
  ]);

  const sent: string[] = [];
  for (const { name, record } of CASES) {
    await world.kafka.produce(world.topic("greedy", `${name}_in`), JSON.stringify(record), MARKER);
    sent.push(JSON.stringify({ after: name }));
    await world.kafka.produce(neighbour.input, sent.at(-1));
    expect(await world.kafka.values(neighbour.output, sent.length)).toEqual(sent);
    expect(await world.kafka.values(world.topic("greedy", name), 1)).toHaveLength(1);
  }

  const refused = CASES.filter(({ limit }) => limit !== undefined);
  const letters = await world.kafka.received(world.topic("greedy", "dead_letters"), refused.length);
  expect(letters).toHaveLength(refused.length);
  for (const { name, record, limit } of refused) {
    const letter = letters.find(
      (it) => headersOf(it)["millrace-topic"] === world.topic("greedy", `${name}_in`),
    );
    expect(letter.value).toBe(JSON.stringify(record));
    expect(headersOf(letter)).toMatchObject({
      "millrace-reason": "TooCostly",
      "millrace-error": expect.stringContaining(limit),
    });
  }
  for (const pipeline of [...pipelines, neighbour.sub]) await world.kube.until(pipeline);
});
