/** The commands that people run. Only their flags are here; each is loaded when it is asked for. */
import { Option, type Command } from "commander";
import type { DeadLettersOptions } from "./commands/dead-letters.ts";
import type { ApplyDry, DiffOptions } from "./commands/diff.ts";
import type { DoctorOptions } from "./commands/doctor.ts";
import type { ExplainOptions } from "./commands/explain.ts";
import type { GraphOptions } from "./commands/graph.ts";
import type { ImportOptions } from "./commands/import.ts";
import type { PreviewOptions } from "./commands/preview.ts";
import type { QueryOptions } from "./commands/query.ts";
import type { RowsOptions } from "./commands/rows.ts";
import type { SchemaOptions } from "./commands/schema.ts";
import type { StatusOptions } from "./commands/status.ts";
import type { TailOptions } from "./commands/tail.ts";
import type { RunDry, ValidateOptions } from "./commands/validate.ts";
import { optionOf, SETTINGS } from "./settings.ts";
import { endWithReader, faultStatusOf } from "./terminal.ts";
import * as value from "./flag-values.ts";

const RECURSIVE = ["-R, --recursive", "read sub-folders too"] as const;
const RECORDS = [
  "--records",
  'each line is {"key","value","time","headers"} rather than a bare value',
] as const;
const TABLE = ["--table", "print only the rows that stand at the end: the last of each key"] as const;
const SINCE = "--since <duration>";

export function addTools(
  program: Command,
  { dryRun, dryApply }: { dryRun: RunDry; dryApply: ApplyDry },
): void {
  const tool = (usage: string, description: string, formats = ["text", "json"]): Command =>
    program
      .command(usage)
      .description(description)
      .addOption(new Option("-o, --output <format>", "how to print").choices(formats).default(formats[0]))
      .hook("preAction", (command) => endWithReader(faultStatusOf(command.name())));

  const validate = tool("validate", "check manifests offline, with their queries and references")
    .argument("<path...>", "files or folders; - for standard input")
    .option(...RECURSIVE)
    .option(
      "--partial",
      "take a Namespace that the files do not declare to exist, and to share what they read",
    )
    .option("--strict", "let a warning give status 1 too")
    .option(
      "-n, --namespace <name>",
      "the Kubernetes namespace of resources that name none (default: the operator's)",
      value.dnsLabel,
    )
    .optionsGroup("The operator's settings:")
    .addOption(operatorNamespace())
    .action(async (paths: string[], options: ValidateOptions) =>
      (await import("./commands/validate.ts")).validate(paths, options, dryRun),
    );
  addSettings(
    validate,
    /^--(topic-prefix|default-namespace|foreign-topics|quotas|allow-wildcard-principal) /,
  );

  const diff = tool("diff", "say what applying manifests would make, change, stop or erase", [
    "text",
    "markdown",
    "json",
  ])
    .requiredOption(
      "-f, --filename <path>",
      "a file or a folder, or - for standard input; may be repeated",
      collect,
    )
    .option(...RECURSIVE)
    .exitOverride(({ exitCode }) => process.exit(exitCode && faultStatusOf("diff")))
    .action(async (options: DiffOptions) => (await import("./commands/diff.ts")).diff(options, dryApply));
  addSettings(
    diff.optionsGroup("The operator's settings:").addOption(operatorNamespace()),
    /^--(topic-prefix|foreign-topics) /,
  );

  const onSamples = (command: Command): Command =>
    command
      .argument("<path...>", "files or folders of manifests; - for standard input")
      .option(...RECURSIVE)
      .option("--resource <name>", "which of several to show; those that fill its sources are run first")
      .option(
        "--input <topic=file>",
        "a source's records, as JSON Lines or a JSON array; - for standard input; once for each source",
        collect,
      )
      .option(...RECORDS);

  const preview = onSamples(
    tool("preview", "run a MaterializedTopic or Subscription on sample records, offline", ["json"]),
  )
    .option(...TABLE)
    .option("--expect <file>", "compare the rows with this file's, in any order; a difference gives status 1")
    .action(async (paths: string[], options: PreviewOptions) =>
      (await import("./commands/preview.ts")).preview(paths, options),
    );

  const formats = ["avro", "protobuf", "json-schema", "connect"];
  const schema = onSamples(
    tool("schema", "propose a schema for a derived topic, from sample records", formats),
  )
    .option("--key", "for its keys, and not its values")
    .action(async (paths: string[], options: SchemaOptions) =>
      (await import("./commands/schema.ts")).schema(paths, options),
    );

  const query = tool("query", "run a SELECT on live topics, and create nothing", ["json"])
    .argument("<namespace>", "the Millrace Namespace whose topics need no prefix", value.dnsLabel)
    .argument("<sql>", "as in a MaterializedTopic's query")
    .option("--spec <yaml>", "its other fields, such as 'window: {size: 1h}'")
    .option(SINCE, "only the records of this long, such as 10m", value.ageMs)
    .addOption(new Option("-f, --follow", "go on as records are committed").conflicts("table"))
    .option(...RECORDS)
    .option(...TABLE)
    .option("--topic <source=name>", "a source's name in Kafka, so that Kubernetes is not asked", collect)
    .option("--max-memory <MiB>", "how much state the query may hold", value.count, 1024)
    .action(async (namespace: string, sql: string, options: QueryOptions) =>
      (await import("./commands/query.ts")).query(namespace, sql, options),
    );

  const status = tool("status", "list the resources, with their readiness, lag and dead letters")
    .argument("[name...]", "only these resources; a Namespace brings its own with it")
    .action(async (names: string[], options: StatusOptions) =>
      (await import("./commands/status.ts")).status(names, options),
    );

  const explain = tool("explain", "say what a derived topic waits for, and show its stages")
    .argument("<name>", "a MaterializedTopic or a Subscription, or the topic that it fills")
    .action(async (name: string, options: ExplainOptions) =>
      (await import("./commands/explain.ts")).explain(name, options),
    );

  const graph = tool("graph", "show which topic is filled from which", ["text", "mermaid", "json"])
    .argument("[path...]", "files or folders to read in place of the cluster")
    .option(...RECURSIVE)
    .action(async (paths: string[], options: GraphOptions) =>
      (await import("./commands/graph.ts")).graph(paths, options),
    );

  const tail = tool("tail", "print a topic's newest committed records")
    .argument("<topic>", "om_shop_orders, shop.orders, orders, or the resource that fills it")
    .option("--last <n>", "how many records", value.amount, 10)
    .addOption(new Option("--from-beginning", "every record").conflicts(["last", "since"]))
    .addOption(
      new Option(SINCE, "the records of this long, such as 10m").argParser(value.ageMs).conflicts("last"),
    )
    .option("-f, --follow", "go on printing records as they are committed")
    .option("--headers", "print the headers too; JSON always has them")
    .action(async (topic: string, options: TailOptions) =>
      (await import("./commands/tail.ts")).tail(topic, options),
    );

  tool("rows", "print a served table's rows, from the gateway")
    .argument("<topic>", "shop.orders, or orders for the default Namespace's")
    .addOption(new Option("--key <text>", "only the row with this key").conflicts("prefix"))
    .option("--prefix <array>", 'only the rows whose keys begin with these values, such as ["DE"]')
    .option("--limit <n>", "at most this many rows", value.count)
    .option("--fresh", "have the gateway read the topic to its end first")
    .optionsGroup("The gateway:")
    .addOption(
      new Option("--url <url>", "its address").env("MILLRACE_URL").argParser(value.url).makeOptionMandatory(),
    )
    .option("--token-file <file>", "a Kubernetes token (default: the value of MILLRACE_TOKEN)")
    .action(async (topic: string, options: RowsOptions) =>
      (await import("./commands/rows.ts")).rows(topic, options),
    );

  const deadLetters = tool(
    "dead-letters",
    "group a Namespace's dead letters by resource and reason, with samples",
  )
    .argument("<namespace>", "a Millrace Namespace")
    .option("--samples <n>", "how many of each group's newest to show", value.amount, 3)
    .option(SINCE, "only those of this long, such as 1h", value.ageMs)
    .action(async (namespace: string, options: DeadLettersOptions) =>
      (await import("./commands/dead-letters.ts")).deadLetters(namespace, options),
    );

  const doctor = tool("doctor", "check that a Kafka will do, and say what to change if not").action(
    async (options: DoctorOptions) => (await import("./commands/doctor.ts")).doctor(options),
  );
  addSettings(
    doctor.optionsGroup("The operator's settings:"),
    /^--(installation|topic-prefix|internal-replication-factor) /,
  );

  const importing = tool("import", "print the Namespace that adopts existing topics", ["yaml", "json"])
    .argument("[path...]", "Strimzi's KafkaTopics and KafkaUsers, in place of a live cluster")
    .option(...RECURSIVE)
    .option("--prefix <text>", "what the topics' names start with", value.topicPrefix)
    .option("--name <name>", "the Namespace's name", value.dnsLabel, "imported")
    .action(async (paths: string[], options: ImportOptions) =>
      (await import("./commands/import.ts")).importTopics(paths, options),
    );

  for (const command of [diff, query, status, explain, graph, tail, deadLetters]) addKubectlFlags(command);
  for (const command of [query, tail, deadLetters, doctor, importing])
    addSettings(command.optionsGroup("Kafka:"), /^--kafka-/);
  for (const command of [preview, schema, query, tail, deadLetters, doctor])
    addSettings(command.optionsGroup("Schema registry:"), /^--schema-registry-/);
}

function operatorNamespace(): Option {
  return new Option("--operator-namespace <name>", "The operator's Kubernetes namespace.")
    .env("MILLRACE_NAMESPACE")
    .argParser(value.dnsLabel)
    .default("millrace");
}

function addKubectlFlags(command: Command): void {
  command
    .optionsGroup("Kubernetes:")
    .option("-n, --namespace <name>", "the Kubernetes namespace (default: the context's)", value.dnsLabel)
    .option("-A, --all-namespaces", "every Kubernetes namespace")
    .option("--context <name>", "the kubeconfig's context (default: its current one)")
    .option("--kubeconfig <file>", "(default: KUBECONFIG, or ~/.kube/config)");
}

function addSettings(command: Command, flags: RegExp): void {
  for (const setting of SETTINGS) if (flags.test(setting.flag)) command.addOption(optionOf(setting));
}

function collect(given: string, earlier: string[] = []): string[] {
  return [...earlier, given];
}
