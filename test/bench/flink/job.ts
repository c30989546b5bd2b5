/** How one JVM runs a query in Flink: exactly once, with a parallelism of one, and on loopback. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { HOST } from "../../stack/ports.ts";
import { BIN, ROOT, run } from "../../stack/tools.ts";
import type { Arena } from "../arena.ts";
import type { FlinkQuery } from "./queries.ts";

export const BACK_ENDS = ["hashmap", "rocksdb"];
const JARS = join(ROOT, ".tools/flink/*");

export interface Job extends FlinkQuery {
  backEnd: string;
  /** Its group's and its transactions'. */
  name: string;
  topic: string;
  folder: string;
}

const settingsOf = ({ backEnd, folder, settings }: Job) => ({
  "parallelism.default": 1,
  "pipeline.object-reuse": true,
  "execution.checkpointing.interval": "1 s",
  "execution.checkpointing.incremental": true,
  "execution.checkpointing.dir": `file://${folder}/checkpoints`,
  "state.backend.type": backEnd,
  "taskmanager.memory.managed.size": "1 gb",
  "taskmanager.network.memory.buffer-debloat.enabled": true,
  "restart-strategy.type": "none",
  "io.tmp.dirs": folder,
  ...{ "jobmanager.bind-host": HOST, "taskmanager.bind-host": HOST, "rest.bind-address": HOST },
  ...settings,
});

function statementsOf({ world, inputs: topics }: Arena, job: Job): string[] {
  const { inputs, output, query, format = "json", name, topic } = job;
  const table = (table: string, columns: string, options: object) => {
    const isTable = columns.includes("PRIMARY KEY");
    const hasKey = columns.includes("record_key");
    const all = {
      connector: isTable ? "upsert-kafka" : "kafka",
      "properties.bootstrap.servers": world.kafka.bootstrap,
      "value.format": format,
      ...((isTable || hasKey) && { "key.format": /PRIMARY KEY \([^)]*,/.test(columns) ? "json" : "raw" }),
      ...(hasKey && { "value.fields-include": "EXCEPT_KEY" }),
      ...(hasKey && !isTable && { "key.fields": "record_key" }),
      ...(table !== "output" && !isTable && { "scan.startup.mode": "earliest-offset" }),
    };
    const pairs = Object.entries({ ...all, ...options }).map(([option, value]) => `'${option}' = '${value}'`);
    return `CREATE TABLE ${table} (${columns}) WITH (${pairs.join(", ")})`;
  };
  return [
    ...inputs.map((columns, at) =>
      table("ab"[at], columns, {
        topic: topics[at],
        "properties.group.id": name,
        "properties.max.poll.records": 10_000,
      }),
    ),
    table("output", output, {
      topic,
      "sink.delivery-guarantee": "exactly-once",
      "sink.transactional-id-prefix": name,
      "sink.transaction-naming-strategy": "POOLING",
      "properties.transaction.timeout.ms": 600_000,
      "properties.batch.size": 256 * 1024,
      "properties.linger.ms": 100,
      ...(format === "json" && { "value.json.encode.decimal-as-plain-number": true }),
    }),
    `INSERT INTO output ${query}`,
  ];
}

/** The arguments of `java`. */
export async function flinkArgs(arena: Arena, job: Job): Promise<string[]> {
  const classes = join(arena.world.folder, "flink");
  if (!existsSync(classes))
    await run(join(BIN, "../lib/jvm/bin/javac"), [
      "-proc:none",
      "-cp",
      JARS,
      "-d",
      classes,
      join(import.meta.dirname, "Flink.java"),
    ]);
  return [
    ...["-Xmx8g", `-Djava.io.tmpdir=${job.folder}`, "--add-opens=java.base/java.util=ALL-UNNAMED"],
    ...["-cp", `${JARS}:${classes}`, "Flink"],
    ...Object.entries(settingsOf(job)).map(([name, value]) => `${name}=${value}`),
    "--",
    ...statementsOf(arena, job),
  ];
}
