/** Consuming through the Metadata listener, and importing a large cluster, each against doing it directly. */
import kafkajs from "kafkajs";
import { MillraceProcess, PROGRAM } from "../stack/millrace.ts";
import { javaTool, run, tool } from "../stack/tools.ts";
import type { World } from "../support/world.ts";
import { Arena } from "./arena.ts";
import { alternate, seconds, usageOf, verdict } from "./measure.ts";
import { WORKLOADS } from "./workloads.ts";

const RECORDS = 10_000_000;
const TOPICS = 5000;
const BATCH = 1000;

export async function benchListener(world: World): Promise<void> {
  const arena = await Arena.fill(world, { ...WORKLOADS.filter.data, size: RECORDS });
  const gateway = await world.launch("gateway", "gateway", {
    ...(await new MillraceProcess(world.folder, "gateway").advertiseFlags(1)),
    "metadata-upstream": world.kafka.bootstrap,
  });
  await gateway.untilReady();
  const consume = (address: string) => async () => {
    const args = [
      "--bootstrap-server",
      address,
      "--topic",
      arena.inputs[0],
      "--num-records",
      String(RECORDS),
    ];
    const tuned = javaTool("org.apache.kafka.tools.ConsumerPerformance", args).filter(
      (it) => !it.includes("Tiered"),
    );
    const before = usageOf(gateway.pid).cpuSeconds;
    const [names, values] = (await run(tool("java"), tuned))
      .trim()
      .split("\n")
      .slice(-2)
      .map((it) => it.split(", "));
    const figure = (name: string) => Number(values[names.indexOf(name)]);
    if (figure("data.consumed.in.nMsg") !== RECORDS) throw new Error(`The consumer says ${values}.`);
    const { cpuSeconds, peakMb } = usageOf(gateway.pid);
    return {
      "MB a second": figure("fetch.MB.sec"),
      "gateway's CPU seconds": cpuSeconds - before,
      "gateway's peak MB": peakMb,
    };
  };
  const runs = { direct: consume(world.kafka.bootstrap), listener: consume(gateway.metadataAddress) };
  await runs.direct();
  const { medians } = await alternate(runs, {
    "MB a second": 0,
    "gateway's CPU seconds": 1,
    "gateway's peak MB": 0,
  });
  const share = medians[1]["MB a second"] / medians[0]["MB a second"];
  verdict(
    "consuming through the listener",
    `${share.toFixed(2)} of the direct rate`,
    "0.7 or more",
    share >= 0.7,
  );
}

/** The least that a program must do to learn as much. */
const DESCRIBE = `
  const admin = new (require("kafkajs").Kafka)({ brokers: [process.argv[1]], logLevel: 0 }).admin();
  (async () => {
    await admin.connect();
    const { topics } = await admin.fetchTopicMetadata();
    let count = 0;
    for (let at = 0; at < topics.length; at += ${BATCH}) {
      const resources = topics.slice(at, at + ${BATCH}).map(({ name }) => ({ type: ${kafkajs.ConfigResourceTypes.TOPIC}, name }));
      count += (await admin.describeConfigs({ includeSynonyms: false, resources })).resources.length;
    }
    await admin.describeAcls({ resourceType: 1, resourcePatternType: 1, operation: 1, permissionType: 1 });
    console.log(count);
    await admin.disconnect();
  })();`;

export async function benchImport(world: World): Promise<void> {
  const { bootstrap } = world.kafka;
  const configEntries = [{ name: "retention.ms", value: "86400000" }];
  for (let at = 0; at < TOPICS; at += 100) {
    const topics = Array.from({ length: 100 }, (_, index) => ({
      topic: `estate.t${at + index}`,
      numPartitions: 1,
      configEntries,
    }));
    await world.kafka.admin((admin) =>
      admin.createTopics({ topics, waitForLeaders: false, timeout: 60_000 }),
    );
    await world.kafka.produce(topics.at(-1).topic, "x");
  }
  const timed = (args: string[], countIn: (printed: string) => number) => async () => {
    let printed: string;
    const taken = await seconds(async () => (printed = await run(tool("node"), args)));
    if (countIn(printed) !== TOPICS) throw new Error(`It found ${countIn(printed)} topics.`);
    return { seconds: taken };
  };
  const runs = {
    direct: timed(["--eval", DESCRIBE, bootstrap], Number),
    import: timed(
      [PROGRAM, "import", "--prefix", "estate.", "--name", "estate", "--kafka-bootstrap", bootstrap],
      (printed) => printed.match(/adopt: true/g).length,
    ),
  };
  await runs.direct();
  const { medians } = await alternate(runs, { seconds: 2 });
  const times = medians[1].seconds / medians[0].seconds;
  verdict(
    `importing ${TOPICS} topics`,
    `${times.toFixed(2)} times as long as describing them`,
    "2 times or less",
    times <= 2,
  );
}
