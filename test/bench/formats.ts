/** The filter over the same orders in JSON, Avro and Protobuf, and beside Kafka Streams over Avro. */
import assert from "node:assert";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LocalRegistry } from "../stack/registry.ts";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { kafkaStreams, millrace } from "./contenders.ts";
import { contest, time } from "./contest.ts";
import { verdict } from "./measure.ts";
import { WORKLOADS } from "./workloads.ts";

const SIZE = Number(process.env.BENCH_ROWS ?? 4_000_000);
const schemaIn = (file: string) => readFileSync(join(import.meta.dirname, "formats", file), "utf8");

export async function benchFormats(world: World): Promise<void> {
  const registry = await new LocalRegistry(world.folder).launch();
  const arenas: Arena[] = [];
  for (const format of ["Json", "Avro", "Protobuf"]) {
    const data = {
      name: format.toLowerCase(),
      size: SIZE,
      topics: ["orders"],
      writer: "Encoded",
      topic: { format },
    };
    const arena = await Arena.fill(world, data);
    arena.flags = { "schema-registry-url": registry.url };
    arenas.push(arena);
  }
  const [json, avro, protobuf] = arenas;
  const ids = [
    await registry.register(`${avro.inputs[0]}-value`, schemaIn("order.avsc")),
    await registry.register(`${protobuf.inputs[0]}-value`, schemaIn("order.proto"), {
      schemaType: "PROTOBUF",
    }),
  ];
  assert.deepEqual(ids, [1, 2]);

  const ours = (arena: Arena) => async () =>
    time(arena, await millrace(arena, WORKLOADS.filter.specs), arena.rows.filter, "values");
  const [plain, overAvro, overProtobuf, theirs] = await contest({
    JSON: ours(json),
    Avro: ours(avro),
    Protobuf: ours(protobuf),
    "Kafka Streams, Avro": async () =>
      time(avro, await kafkaStreams(avro, "avro-filter"), avro.rows.filter, "values"),
  });
  for (const [name, { warmRate }] of Object.entries({ Avro: overAvro, Protobuf: overProtobuf })) {
    const [share, ratio] = [warmRate / plain.warmRate, warmRate / theirs.warmRate];
    verdict(`${name} against JSON`, `${share.toFixed(2)} of the rate`, "0.8 or more", share >= 0.8);
    verdict(`${name} against Kafka Streams`, `${ratio.toFixed(2)} times the rate`, "3 or more", ratio >= 3);
  }
}
