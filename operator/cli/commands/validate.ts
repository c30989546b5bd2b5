import { API_VERSION } from "../../api/kinds.ts";
import type { ForeignTopicRule, Installation } from "../../catalog/installation.ts";
import { findManifests } from "../manifests/manifest-files.ts";
import { readManifests, withoutRepeats, type Manifest } from "../manifests/manifests.ts";
import { describeFault, type Fault } from "../manifests/yaml-file.ts";
import { complain, counted, print, printJson } from "../terminal.ts";

export interface ValidateOptions extends Pick<Installation, "quotas" | "allowWildcardPrincipal"> {
  recursive?: boolean;
  partial?: boolean;
  strict?: boolean;
  namespace?: string;
  output: "text" | "json";
  operatorNamespace: string;
  topicPrefix: string;
  defaultNamespace: boolean;
  foreignTopics: ForeignTopicRule[];
}

export interface Stage {
  installation: Installation;
  defaultNamespace: boolean;
  /** Whether a Namespace that the manifests do not declare is taken to exist, with whatever they ask of it. */
  partial: boolean;
}

export interface Verdict {
  faults: Fault[];
  warnings: Fault[];
}

/** What the operator would refuse, and warn of, if it were given these resources and no others. */
export type RunDry = (manifests: Manifest[], stage: Stage) => Promise<Verdict>;

const NOT_FOUND = ["NamespaceNotFound", "SourceNotFound"];

export async function validate(paths: string[], options: ValidateOptions, dryRun: RunDry): Promise<void> {
  const {
    operatorNamespace: kubernetesNamespace,
    topicPrefix,
    foreignTopics,
    defaultNamespace,
    quotas,
    allowWildcardPrincipal,
    partial = false,
  } = options;
  const { files, notes } = await findManifests(paths, options.recursive ?? false);
  const read = await readManifests(files, options.namespace ?? kubernetesNamespace);
  const { manifests, faults: repeats } = withoutRepeats(read.manifests);
  const installation = {
    name: "default",
    topicPrefix,
    kubernetesNamespace,
    foreignTopics,
    quotas,
    allowWildcardPrincipal,
  };
  const { faults: refused, warnings } = await dryRun(manifests, { installation, defaultNamespace, partial });

  // What seems to be missing may be in a resource that could not be read.
  const certain = refused.filter(({ reason }) => read.faults.length === 0 || !NOT_FOUND.includes(reason));
  const faults = [...read.faults, ...repeats, ...certain].sort(
    (a, b) => files.indexOf(a.file) - files.indexOf(b.file) || a.line - b.line,
  );
  notes.forEach(complain);
  if (manifests.length + faults.length === 0)
    throw new Error(`There is no resource with apiVersion: ${API_VERSION} in ${paths.join(", ")}.`);

  const valid = faults.length === 0 && !(options.strict && warnings.length > 0);
  if (!valid) process.exitCode = 1;
  if (options.output === "json")
    return printJson({
      valid,
      files: files.length,
      resources: manifests.length,
      faults,
      warnings,
    });
  for (const warning of warnings)
    complain(describeFault({ ...warning, reason: `warning: ${warning.reason}` }));
  if (faults.length > 0) complain(faults.map(describeFault).join("\n"));
  if (!valid) return;
  const found = warnings.length > 0 ? `no faults, ${counted(warnings.length, "warning")}` : "no faults";
  return print([`${counted(manifests.length, "resource")} in ${counted(files.length, "file")}: ${found}.`]);
}
