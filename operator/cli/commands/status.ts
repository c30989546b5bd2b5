import { describeRef, refOf, type Resource, type ResourceRef } from "../../api/kinds.ts";
import { ClusterView, derivedSpecOf, healthOf, type Health, type KubeOptions } from "../cluster-view.ts";
import { complain, oneLine, print, printJson, table } from "../terminal.ts";

export interface StatusOptions extends KubeOptions {
  output: "text" | "json";
}

interface Row extends ResourceRef, Health {
  namespace: string | null;
  topic: string | null;
  lag: number | null;
  deadLetters: number | null;
  lostRecords: number | null;
  warnings: { reason: string; message: string }[];
  /** By Kafka name. */
  retainedTopics?: string[];
}

export async function status(names: string[], options: StatusOptions): Promise<void> {
  const view = new ClusterView(options);
  const all = (await view.list()).map(rowOf);
  const isNamed = (row: Row, name: string): boolean => row.name === name || row.namespace === name;
  const unknown = names.find((name) => !all.some((row) => isNamed(row, name)));
  if (unknown !== undefined)
    throw new Error(`There is no resource ${unknown} in ${view.scope}; correct the name, or use -n or -A.`);
  const rows = all.filter((row) => names.length === 0 || names.some((name) => isNamed(row, name)));
  // Each Namespace is followed by its own resources.
  const order = (row: Row): string =>
    [row.kubernetesNamespace, row.namespace, row.kind === "Namespace" ? "" : row.name].join(" ");
  rows.sort((a, b) => Number(order(a) > order(b)) - Number(order(a) < order(b)));

  if (options.output === "json") return printJson({ resources: rows });
  if (rows.length === 0) {
    complain(`There are no Millrace resources in ${view.scope}.`);
    return;
  }
  const head = [
    "KUBERNETES-NAMESPACE",
    "NAMESPACE",
    "KIND",
    "NAME",
    "READY",
    "REASON",
    "TOPIC",
    "LAG",
    "DEAD-LETTERS",
  ];
  const body = rows.map((it) =>
    [
      it.kubernetesNamespace,
      it.namespace,
      it.kind,
      it.name,
      it.ready,
      it.reason,
      it.topic,
      it.lag,
      it.deadLetters,
    ].map((cell) => String(cell ?? "-")),
  );
  const notes = rows.flatMap((row) =>
    [
      ...(row.ready !== "True" || row.lostRecords ? [row.message] : []),
      ...row.warnings.map(({ reason, message }) => `Warning ${reason}: ${message}`),
      ...(row.retainedTopics ? [`It retains ${row.retainedTopics.join(", ")}.`] : []),
    ].map((note) => `${describeRef(row)}: ${oneLine(note)}`),
  );
  return print([
    ...table([head, ...body].map((row) => (options.allNamespaces ? row : row.slice(1)))),
    ...(notes.length > 0 ? ["", ...notes] : []),
  ]);
}

function rowOf(resource: Resource): Row {
  const { topic, lag = null, deadLetters = null, lostRecords = null, warnings = [] } = resource.status ?? {};
  const namespace =
    resource.kind === "Namespace" ? resource.metadata.name : derivedSpecOf(resource)?.namespace;
  return {
    ...refOf(resource),
    namespace: namespace ?? null,
    ...healthOf(resource),
    topic: topic?.kafkaName ?? null,
    lag,
    deadLetters,
    lostRecords,
    warnings,
    retainedTopics: resource.status?.retainedTopics?.map(({ kafkaName }) => kafkaName),
  };
}
