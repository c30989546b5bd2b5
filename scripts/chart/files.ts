/** The chart's generated files, and those that are rendered from the chart. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { parseAllDocuments, stringify } from "yaml";
import { customResourceDefinition } from "../../operator/api/crd.ts";
import { GROUP, KINDS } from "../../operator/api/kinds.ts";
import { REASONS, type Phase } from "../../operator/api/reasons.ts";
import { dashboard } from "./dashboard.ts";
import { valuesSchema } from "./values-schema.ts";

const CHART = "charts/millrace";
const HOME = "millrace";

interface Manifest {
  kind: string;
  metadata: { name: string; labels?: object };
}

/** Kubernetes reads YAML 1.1, in which more words need quotes. */
export const toYaml = (value: unknown): string =>
  stringify(value, { aliasDuplicateObjects: false, lineWidth: 0, version: "1.1" });

const toDocuments = (values: unknown[]): string => values.map(toYaml).join("---\n");
const toJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

export function chartFiles(notice: string): Map<string, string> {
  // Deleting a CRD deletes every resource of its kind.
  const annotations = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
  };
  const crds = KINDS.map((kind) => customResourceDefinition(kind) as Manifest).map((crd) => ({
    ...crd,
    metadata: { ...crd.metadata, annotations },
  }));
  const reasonsOf = (wanted: Phase): string[] =>
    Object.entries(REASONS).flatMap(([reason, { phase }]) => (phase === wanted ? [reason] : []));
  const reasons = { stalled: reasonsOf("stalled"), waiting: reasonsOf("waiting") };
  return new Map([
    [`${CHART}/files/crds.yaml`, `# ${notice}\n${toDocuments(crds)}`],
    [`${CHART}/files/reasons.yaml`, `# ${notice}\n${toYaml(reasons)}`],
    [`${CHART}/files/dashboard.json`, toJson(dashboard())],
    [`${CHART}/values.schema.json`, toJson({ $comment: notice, ...valuesSchema() })],
  ]);
}

export function renderedFiles(notice: string): Map<string, string> {
  const manifests = render();
  const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: HOME } };
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  const check = readFileSync("deploy/argocd/health.lua", "utf8");
  const checks = KINDS.map(({ kind }) => [`resource.customizations.health.${GROUP}_${kind}`, check]);
  const argocdCm = {
    ...{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "argocd-cm" } },
    data: Object.fromEntries(checks),
  };
  const file = (path: string, purpose: string, documents: unknown[]): [string, string] => [
    path,
    `# ${notice}\n# ${purpose}\n${toDocuments(documents)}`,
  ];
  return new Map([
    file(
      "deploy/millrace.yaml",
      "The chart with its defaults. Replace kafka.invalid:9092 and the image, as docs/install.md shows.",
      [{ ...home, metadata: { ...home.metadata, labels } }, ...manifests],
    ),
    file(
      "deploy/argocd/argocd-cm.yaml",
      "A patch for Argo CD's ConfigMap. Merge it: applied whole, it would drop Argo CD's other settings.",
      [argocdCm],
    ),
    file(
      "test/stack/rbac.yaml",
      "The chart's rights for each role, given to groups. Millrace runs with these and no more in every test.",
      [home, ...rightsOfGroups(render(`--set=users.namespaces={${HOME}}`))],
    ),
  ]);
}

function render(...more: string[]): Manifest[] {
  const args = [
    "template",
    "millrace",
    CHART,
    "--namespace",
    HOME,
    "--set=kafka.bootstrap=kafka.invalid:9092",
    ...more,
  ];
  const text = execFileSync(".tools/env/bin/helm", args, { encoding: "utf8" });
  const withoutHelm = text.replaceAll(/^ *app\.kubernetes\.io\/managed-by: Helm\n/gm, "");
  return parseAllDocuments(withoutHelm).flatMap((document) => (document.toJS() as Manifest | null) ?? []);
}

function rightsOfGroups(manifests: Manifest[]): object[] {
  const isRole = ({ kind, metadata }: Manifest): boolean =>
    kind.includes("Role") && /-(operator|worker|gateway|users)$/.test(metadata.name);
  return manifests.filter(isRole).map((manifest) => ({
    ...manifest,
    metadata: { ...manifest.metadata, labels: undefined },
    ...(manifest.kind.endsWith("Binding") && {
      subjects: [
        {
          apiGroup: "rbac.authorization.k8s.io",
          kind: "Group",
          name: manifest.metadata.name.replace(/users$/, "operator"),
        },
      ],
    }),
  }));
}
