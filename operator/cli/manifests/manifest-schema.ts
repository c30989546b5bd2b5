/** What the API server checks of a whole resource, and how to tell Millrace's from the others in a file. */
import { distance } from "fastest-levenshtein";
import * as z from "zod";
import { DNS_LABEL, label } from "../../api/fields.ts";
import { API_VERSION, GROUP, KINDS, NAMESPACE, type Kind } from "../../api/kinds.ts";
import { RESERVED_NAMESPACE, type NamespaceSpec } from "../../api/namespace.ts";
import { isObject } from "../../runtime/json.ts";
import { either, nearest } from "../../runtime/suggest.ts";
import { checkFields, type FieldFault } from "./field-checks.ts";

const LABEL = DNS_LABEL.source.slice(1, -1);
const subdomain = z
  .string()
  .max(253)
  .regex(new RegExp(`^${LABEL}(\\.${LABEL})*$`));
const texts = z.record(z.string(), z.string()).optional();

/** As in the output of `kubectl get -o yaml`, which may be applied again. */
const SERVERS_METADATA = [
  ...["generateName", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"],
  ...["deletionGracePeriodSeconds", "ownerReferences", "finalizers", "managedFields", "selfLink"],
];

function schemaOf(kind: Kind): z.ZodType<{ metadata: { name: string; namespace?: string }; spec: unknown }> {
  return z.object({
    apiVersion: z.literal(API_VERSION),
    kind: z.literal(kind.kind),
    metadata: z.object({
      ...Object.fromEntries(SERVERS_METADATA.map((name) => [name, z.unknown().optional()])),
      name: kind === NAMESPACE ? label : subdomain,
      namespace: label.optional(),
      labels: texts,
      annotations: texts,
    }),
    spec: kind.spec,
    status: z.unknown().optional(),
  });
}

const SCHEMAS = new Map(KINDS.map((kind) => [kind, schemaOf(kind)]));
const KIND_NAMES = KINDS.map(({ kind }) => kind);

export type Checked =
  { kind: Kind; metadata: { name: string; namespace?: string }; spec: unknown } | { faults: FieldFault[] };

/** Nothing for an object that is not Millrace's. */
export function checkResource(object: Record<string, unknown>): Checked | undefined {
  if (Array.isArray(object)) {
    const message =
      "kubectl takes no bare list; put --- between the resources, or make them the items of a kind: List.";
    return object.filter(isObject).some(checkResource) ? { faults: [{ path: [], message }] } : undefined;
  }
  // A slip in either of these two would otherwise pass the whole resource off as someone else's.
  const textOf = (field: string): string | undefined => {
    const value = object[field] ?? object[nearest(field, Object.keys(object)) ?? field];
    return typeof value === "string" ? value : undefined;
  };
  const [apiVersion, kindName] = [textOf("apiVersion"), textOf("kind")];
  if (!isOurs(apiVersion, kindName, object.spec)) return undefined;

  const named = KINDS.find((it) =>
    [it.shortName, it.singular, it.plural].includes(kindName?.toLowerCase() ?? ""),
  );
  const kind = named ?? KINDS.find((it) => it.kind === nearest(kindName ?? "", KIND_NAMES));
  if (kind === undefined) {
    const fact = kindName === undefined ? "kind is missing" : `There is no kind ${kindName} in ${GROUP}`;
    return { faults: [{ path: ["kind"], message: `${fact}; write ${either(KIND_NAMES)}.` }] };
  }
  const checked = checkFields(SCHEMAS.get(kind) as ReturnType<typeof schemaOf>, object);
  if ("faults" in checked) return checked;
  const { metadata, spec } = checked.value;
  const faults = kind === NAMESPACE ? faultsInNamespace(metadata.name, spec as NamespaceSpec) : [];
  return faults.length > 0 ? { faults } : { kind, metadata, spec };
}

/** Kubernetes has a Namespace too, and Knative and OLM each a Subscription. */
function isOurs(apiVersion: string | undefined, kind: string | undefined, spec: unknown): boolean {
  if (apiVersion === undefined) return KIND_NAMES.some((name) => name === kind);
  const group = apiVersion.split("/")[0]?.toLowerCase() ?? "";
  if (group.startsWith("millrace") || distance(group, GROUP) <= 2 || kind === "MaterializedTopic")
    return true;
  // No other Subscription lacks a group, and the spec of Kubernetes' Namespace has only finalizers.
  if (apiVersion.includes("/")) return false;
  const hasOurFields = isObject(spec) && Object.keys(spec).some((name) => name !== "finalizers");
  return kind === "Subscription" || (kind === "Namespace" && hasOurFields);
}

/** The rules of the CRD that its schema does not express. */
function faultsInNamespace(name: string, spec: NamespaceSpec): FieldFault[] {
  const repeats = (["topics", "users"] as const).flatMap((list) => {
    const names = (spec[list] ?? []).map((it) => it.name);
    return names.flatMap((it, index) =>
      names.indexOf(it) < index
        ? [{ path: ["spec", list, index], message: `spec.${list} names ${it} twice; remove one.` }]
        : [],
    );
  });
  const reserved = { path: ["metadata", "name"], message: `The name ${name} is reserved; choose another.` };
  return name === RESERVED_NAMESPACE ? [reserved, ...repeats] : repeats;
}
