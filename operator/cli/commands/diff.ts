import type { DerivedSpec } from "../../api/derived.ts";
import { EFFECTS, type Effect } from "../../api/effects.ts";
import { API_VERSION, describeRef, KINDS, refOf, type Resource, type ResourceRef } from "../../api/kinds.ts";
import { DEFAULT_NAMESPACE, type NamespaceSpec } from "../../api/namespace.ts";
import type { Status } from "../../api/status.ts";
import type { ForeignTopicRule, Installation } from "../../catalog/installation.ts";
import { ClusterView, type KubeOptions } from "../cluster-view.ts";
import { findManifests } from "../manifests/manifest-files.ts";
import { readManifests, withoutRepeats, type Manifest } from "../manifests/manifests.ts";
import { describeFault, type Fault } from "../manifests/yaml-file.ts";
import { complain, counted, faultStatusOf, markdownTable, print, printJson, table } from "../terminal.ts";

export interface DiffOptions extends KubeOptions {
  filename: string[];
  recursive?: boolean;
  output: "text" | "markdown" | "json";
  operatorNamespace: string;
  topicPrefix: string;
  foreignTopics: ForeignTopicRule[];
}

interface Live {
  ref: ResourceRef;
  generation: number;
  spec: NamespaceSpec | DerivedSpec;
  status?: Status;
}

/** What the operator would do if these manifests were applied to that cluster, and what it would refuse in them. */
export type ApplyDry = (
  manifests: Manifest[],
  cluster: { live: Live[]; isWhole: boolean; installation: Installation },
) => Promise<{ effects: Effect[]; faults: Fault[] }>;

/** With fewer rights than it has, the operator would be said to refuse what it will in fact erase. */
const EVERY_GRANT = [{ prefix: "", kubernetesNamespaces: ["*"] }];

export async function diff(options: DiffOptions, dryApply: ApplyDry): Promise<void> {
  const view = new ClusterView(options);
  const { files, notes } = await findManifests(options.filename, options.recursive ?? false);
  const read = await readManifests(files, view.kubernetesNamespace ?? "default");
  const { manifests, faults: repeats } = withoutRepeats(read.manifests);
  notes.forEach(complain);
  const unreadable = [...read.faults, ...repeats];
  if (unreadable.length > 0) throw new Error(unreadable.map(describeFault).join("\n"));
  if (manifests.length === 0)
    throw new Error(
      `There is no resource with apiVersion: ${API_VERSION} in ${options.filename.join(", ")}.`,
    );

  const { resources, isWhole } = await view.listWidest(manifests.map(({ ref }) => ref.kubernetesNamespace));
  const live = resources.flatMap(liveOf);
  const installation = {
    name: "default",
    kubernetesNamespace: options.operatorNamespace,
    topicPrefix: topicPrefixIn(live) ?? options.topicPrefix,
    foreignTopics: options.foreignTopics.length > 0 ? options.foreignTopics : EVERY_GRANT,
  };
  const { effects, faults } = await dryApply(manifests, { live, isWhole, installation });
  process.exitCode = faults.length > 0 ? faultStatusOf("diff") : Number(effects.length > 0);
  if (options.output === "json") return printJson({ effects, faults, seesAllReaders: isWhole });
  if (faults.length > 0) complain(faults.map(describeFault).join("\n"));
  if (effects.length === 0) return;
  const rows = [["Effect", "Resource", "Topic", "Detail", "Readers"], ...effects.map(rowOf)];
  const lines = options.output === "markdown" ? markdownTable(rows) : table(rows);
  const caveat = isWhole ? "" : " Readers in other Kubernetes namespaces are out of your sight.";
  return print([...lines, "", summaryOf(effects) + caveat]);
}

function liveOf(resource: Resource): Live[] {
  const [ref, { metadata, status }] = [refOf(resource), resource];
  const spec = KINDS.find(({ kind }) => kind === ref.kind)?.spec.safeParse(resource.spec).data as
    Live["spec"] | undefined;
  if (status?.lag !== undefined && status.fingerprint === undefined)
    throw new Error(
      `The status of ${describeRef(ref)} has no fingerprint; upgrade the operator and the CRDs.`,
    );
  return spec ? [{ ref, generation: metadata.generation ?? 0, spec, status }] : [];
}

/** A Namespace that sets no prefix shows the installation's. */
function topicPrefixIn(live: Live[]): string | undefined {
  const standard = live.find(({ spec, status }) => status?.prefix !== undefined && !("prefix" in spec));
  const { name = "" } = standard?.ref ?? {};
  return standard?.status?.prefix?.slice(0, name === DEFAULT_NAMESPACE ? undefined : -name.length - 1);
}

function rowOf({ effect, resource, topic = "", detail, readers }: Effect): string[] {
  return [effect, describeRef(resource), topic, detail, readers.map(describeRef).join(", ")];
}

function summaryOf(effects: Effect[]): string {
  const counts = EFFECTS.map(
    (name) => [effects.filter(({ effect }) => effect === name).length, name] as const,
  );
  const erased = new Set(effects.filter(({ erases }) => erases).map(({ topic }) => topic)).size;
  const loss = erased === 0 ? "No record is erased." : `Records of ${counted(erased, "topic")} are erased.`;
  return `${counts.flatMap(([count, name]) => (count > 0 ? `${count} ${name}` : [])).join(", ")}. ${loss}`;
}
