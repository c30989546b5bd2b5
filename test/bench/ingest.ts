/** The same requests to the gateway, which writes them to Kafka, and to a bare fastify route, in turn. */
import { randomUUID } from "node:crypto";
import { GatewayClient } from "../support/gateway-client.ts";
import type { World } from "../support/world.ts";
import { load, startBareRoute } from "./load.ts";
import { median, usageOf, verdict } from "./measure.ts";

const ROUNDS = 3;
const RUN_MS = 5000;
const WARM_UP_MS = 3000;
const BODIES = 200;
const NAMESPACE = "bench";

const SHAPES = [
  { name: "single events", events: 1, connections: 256 },
  { name: "batches of 100", events: 100, connections: 64 },
];

export async function benchIngest(world: World): Promise<void> {
  await world.launch("operator", "operator", { "status-interval": "10s" });
  const gateway = await (await world.launch("gateway")).untilReady();
  const client = new GatewayClient(gateway.httpAddress, world.kubernetes.token());
  if ((await client.create(NAMESPACE)).status !== 201) throw new Error("The Namespace was not created.");

  const bare = await startBareRoute(world);
  const contenders = {
    gateway: [gateway, client.address],
    "bare route": [bare.running, bare.address],
  } as const;

  const results = [];
  let acknowledged = 0;
  for (const { name: shape, events, connections } of SHAPES) {
    const requests = Array.from({ length: BODIES }, () => requestOf(client, events));
    for (let round = 0; round <= ROUNDS; round++) {
      for (const [server, [running, address]] of Object.entries(contenders)) {
        const before = usageOf(running.pid).cpuSeconds;
        const { answered, seconds } = await load(address, {
          requests,
          connections,
          durationMs: round ? RUN_MS : WARM_UP_MS,
          expected: /^HTTP\/1.1 204/,
        });
        if (running === gateway) acknowledged += answered * events;
        if (round === 0) continue;
        const { cpuSeconds, peakMb } = usageOf(running.pid);
        const rate = (answered * events) / seconds;
        results.push({ shape, server, rate, cpuMicros: ((cpuSeconds - before) * 1e6) / answered, peakMb });
        console.log(`${shape}, round ${round}, ${server}: ${Math.round(rate)} events a second`);
      }
    }
  }
  const written = (await world.kafka.endOffsets(world.topic(NAMESPACE, "events"))).reduce(
    (sum, end) => sum + end,
  );
  if (written !== acknowledged)
    throw new Error(`${acknowledged} events were acknowledged, and Kafka has ${written}.`);
  report(results);
}

/** Events of about 220 bytes, from a thousand subjects. */
function requestOf(client: GatewayClient, count: number): Buffer {
  const events = Array.from({ length: count }, () => ({
    specversion: "1.0",
    id: randomUUID(),
    source: "chat-service",
    type: "prompt",
    subject: `customer-${Math.floor(Math.random() * 1000)}`,
    time: new Date().toISOString(),
    data: { model: "large", tokens: Math.floor(Math.random() * 4000), cached: false },
  }));
  const body = JSON.stringify(count === 1 ? events[0] : events);
  return Buffer.from(client.head(NAMESPACE, `Content-Length: ${body.length}`) + body);
}

function report(results): void {
  const groups = Object.groupBy(results, ({ shape, server }) => `${shape}, ${server}`);
  const middle = (group, figure) => Math.round(median(groups[group].map((it) => it[figure])));
  const row = (group) => ({
    "events a second": middle(group, "rate"),
    "CPU µs a request": middle(group, "cpuMicros"),
    "peak MB": Math.round(groups[group].at(-1).peakMb),
  });
  console.table(Object.fromEntries(Object.keys(groups).map((group) => [group, row(group)])));
  for (const { name } of SHAPES) {
    const share = middle(`${name}, gateway`, "rate") / middle(`${name}, bare route`, "rate");
    verdict(
      `ingest of ${name}`,
      `${share.toFixed(2)} of the bare route's rate`,
      "a third or more",
      share >= 1 / 3,
    );
  }
  const { peakMb } = results.findLast(({ server }) => server === "gateway");
  verdict("the gateway's peak memory", `${Math.round(peakMb)} MB`, "under 200 MB", peakMb < 200);
}
