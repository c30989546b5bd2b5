/** Reading rows and meters from the gateway, as the tables behind them grow. */
import { setTimeout as sleep } from "node:timers/promises";
import { GatewayClient } from "../support/gateway-client.ts";
import { materializedTopic } from "../support/resources.ts";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { load, startBareRoute, type Load } from "./load.ts";
import { alternate, anonymousMbOf, seconds, usageOf, verdict } from "./measure.ts";

const ROWS = Number(process.env.BENCH_ROWS ?? 1_000_000);
/** More than a run gets through, so that it asks for no key twice. */
const KEYS = 300_000;
const HOURS = 720;
const DIGITS = { rate: 0, cpuMicros: 0 };

async function startGateway(world: World) {
  const running = await (await world.launch("gateway")).untilReady();
  return {
    running,
    address: running.httpAddress,
    client: new GatewayClient(running.httpAddress, world.kubernetes.token()),
  };
}

async function untilServed(client: GatewayClient, path: string) {
  for (; ; await sleep(200)) {
    const { status, body, text } = await client.get(`${path}&fresh=true`);
    if (status === 200) return body;
    if (![404, 503].includes(status)) throw new Error(text);
  }
}

const requestOf = ({ token }: GatewayClient, path: string) =>
  Buffer.from(`GET ${path} HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer ${token}\r\n\r\n`);

const reading = (server, shape: Omit<Load, "durationMs">) => async () => {
  await load(server.address, { ...shape, durationMs: 1000 });
  const before = usageOf(server.running.pid).cpuSeconds;
  const { answered, seconds } = await load(server.address, { ...shape, durationMs: 4000 });
  const cpuMicros = ((usageOf(server.running.pid).cpuSeconds - before) * 1e6) / answered;
  return { rate: answered / seconds, cpuMicros };
};

export async function benchRows(world: World): Promise<void> {
  const arenas = [];
  for (const size of [ROWS, 10 * ROWS])
    arenas.push(
      await Arena.fill(world, { name: "rows", size, topics: ["rows"], topic: { table: true, serve: true } }),
    );
  const [gateway, bare] = [await startGateway(world), await startBareRoute(world)];
  const pathOf = ({ name, data }: Arena) =>
    `/api/topics/rows/rows?namespace=${name}&key=c-${Math.floor(Math.random() * data.size)}`;
  const loading = await seconds(() =>
    Promise.all(arenas.map((it) => untilServed(gateway.client, pathOf(it)))),
  );
  console.log(`The gateway has loaded both after ${loading.toFixed(0)} s.`);

  const [small, large] = arenas.map((arena) => ({
    requests: Array.from({ length: KEYS }, () => requestOf(gateway.client, pathOf(arena))),
    connections: 64,
    expected: /^HTTP\/1.1 200[^]*"rows":\[\{"key":"c-/,
  }));
  const { medians } = await alternate(
    {
      "bare route": reading(bare, small),
      [`${ROWS} rows`]: reading(gateway, small),
      [`${10 * ROWS} rows`]: reading(gateway, large),
    },
    DIGITS,
  );
  const [yardstick, few, many] = medians;
  const [share, growth] = [few.rate / yardstick.rate, many.cpuMicros / few.cpuMicros];
  verdict("a row by key", `${share.toFixed(2)} of the bare route's rate`, "a third or more", share >= 1 / 3);
  verdict("its CPU at ten times the rows", `${growth.toFixed(2)} times`, "1.5 or less", growth <= 1.5);
  console.log(`The gateway has ${anonymousMbOf(gateway.running.pid).toFixed(0)} MB, without mapped files.`);
}

/** Each subject has an event in each hour of 30 days, and so as many windows. */
export async function benchMeter(world: World): Promise<void> {
  const arenas = [];
  for (const subjects of [10, 2000])
    arenas.push(await Arena.fill(world, { name: "usage", size: subjects * HOURS, topics: ["usage"] }));
  await world.launch("worker");
  const gateway = await startGateway(world);
  const runs = {};
  for (const { name, data } of arenas) {
    await world.kube.applyReady(
      materializedTopic(name, {
        namespace: name,
        query: "SELECT subject, sum(n) AS value FROM usage GROUP BY subject",
        window: { size: "1h" },
        eventTime: { usage: "t" },
        grace: "31d",
        topic: { name: "meter", serve: true },
      }),
    );
    const path = `/api/v1/meters/meter/query?namespace=${name}&subject=s5&from=2026-06-01T00:00:00Z&to=2026-07-01T00:00:00Z`;
    while ((await untilServed(gateway.client, path)).data[0]?.value !== HOURS);
    await world.drain(world.topic(name, "meter"));
    runs[`${data.size / HOURS} subjects`] = reading(gateway, {
      requests: [requestOf(gateway.client, path)],
      connections: 8,
      expected: new RegExp(`"value":${HOURS},`),
    });
  }
  const [few, many] = (await alternate(runs, DIGITS)).medians;
  const growth = many.cpuMicros / few.cpuMicros;
  verdict(
    "one subject's month, beside 200 times the subjects",
    `${growth.toFixed(2)} times the CPU`,
    "the same, which is under 1.25",
    growth < 1.25,
  );
}
