import { API_VERSION, NAMESPACE, refOf } from "../../api/kinds.ts";
import { loadParser } from "../../sql/parse.ts";
import type { KubeOptions } from "../cluster-view.ts";
import { drawMermaid, drawTrees, lineageOf, type Declaration } from "../lineage.ts";
import { findManifests } from "../manifests/manifest-files.ts";
import { requireManifests } from "../manifests/manifests.ts";
import { complain, print, printJson } from "../terminal.ts";

export interface GraphOptions extends KubeOptions {
  recursive?: boolean;
  output: "text" | "mermaid" | "json";
}

/** The lineage of the resources in these files or, with none, in the cluster. */
export async function graph(paths: string[], options: GraphOptions): Promise<void> {
  const [declarations] = await Promise.all([
    paths.length > 0 ? fromFiles(paths, options) : fromCluster(options),
    loadParser(),
  ]);
  const topics = lineageOf(declarations);
  if (options.output === "json") return printJson({ topics });
  return print(options.output === "mermaid" ? drawMermaid(topics) : drawTrees(topics));
}

async function fromFiles(
  paths: string[],
  { recursive = false, namespace = "default" }: GraphOptions,
): Promise<Declaration[]> {
  const { files, notes } = await findManifests(paths, recursive);
  notes.forEach(complain);
  const manifests = await requireManifests(files, namespace);
  if (manifests.length > 0) return manifests;
  throw new Error(`There is no resource with apiVersion: ${API_VERSION} in ${paths.join(", ")}.`);
}

async function fromCluster(options: KubeOptions): Promise<Declaration[]> {
  const { ClusterView, derivedSpecOf, healthOf } = await import("../cluster-view.ts");
  const view = new ClusterView(options);
  const resources = await view.list();
  if (resources.length === 0) complain(`There are no Millrace resources in ${view.scope}.`);
  return resources.flatMap((resource) => {
    const spec =
      resource.kind === NAMESPACE.kind
        ? NAMESPACE.spec.safeParse(resource.spec).data
        : derivedSpecOf(resource);
    return spec
      ? [{ ref: refOf(resource), spec, reason: healthOf(resource).reason, lag: resource.status?.lag }]
      : [];
  });
}
