import type { DerivedSpec } from "../../api/derived.ts";
import { describeRef, type ResourceRef } from "../../api/kinds.ts";
import type { NamespaceSpec } from "../../api/namespace.ts";
import { isObject } from "../../runtime/json.ts";
import { checkResource } from "./manifest-schema.ts";
import {
  describeFault,
  readYamlFile,
  type Fault,
  type Path,
  type Place,
  type YamlDocument,
} from "./yaml-file.ts";

/** A resource that the API server would take, with its defaults. */
export interface Manifest<Spec = NamespaceSpec | DerivedSpec> {
  ref: ResourceRef;
  spec: Spec;
  placeOf: (path: Path, textLine?: number) => Place;
}

export interface Manifests {
  manifests: Manifest[];
  faults: Fault[];
}

export const isDerived = (manifest: Manifest): manifest is Manifest<DerivedSpec> =>
  manifest.ref.kind !== "Namespace";

/** Millrace's resources in YAML or JSON files. Other kinds are passed over. */
export async function readManifests(files: string[], kubernetesNamespace: string): Promise<Manifests> {
  const read: Manifests = { manifests: [], faults: [] };
  const add = (document: YamlDocument, object: unknown, at: Path): void => {
    if (!isObject(object)) return;
    if (typeof object.kind === "string" && object.kind.endsWith("List") && Array.isArray(object.items)) {
      object.items.forEach((item, index) => add(document, item, [...at, "items", index]));
      return;
    }
    const checked = checkResource(object);
    if (checked === undefined) return;

    const placeOf: Manifest["placeOf"] = (path, textLine) => document.placeOf([...at, ...path], textLine);
    if ("faults" in checked) {
      const words = [object.kind, isObject(object.metadata) && object.metadata.name];
      const resource = words.filter((word) => typeof word === "string").join(" ") || undefined;
      for (const { path, message } of checked.faults)
        read.faults.push({ ...placeOf(path), resource, reason: "InvalidField", message });
    } else {
      const { name, namespace = kubernetesNamespace } = checked.metadata;
      const ref = { kind: checked.kind.kind, kubernetesNamespace: namespace, name };
      read.manifests.push({ ref, spec: checked.spec as Manifest["spec"], placeOf });
    }
  };
  for (const file of files) {
    const { documents, faults } = await readYamlFile(file);
    read.faults.push(...faults);
    for (const document of documents) add(document, document.value, []);
  }
  return read;
}

/** As `readManifests`, but any fault is an error. */
export async function requireManifests(files: string[], kubernetesNamespace: string): Promise<Manifest[]> {
  const { manifests, faults } = await readManifests(files, kubernetesNamespace);
  if (faults.length > 0) throw new Error(faults.map(describeFault).join("\n"));
  return manifests;
}

/** Places one of the operator's problems: at `path` if given, or else at the field that its message names first. */
export function faultOf(
  { ref, placeOf }: Manifest,
  { reason, message }: Pick<Fault, "reason" | "message">,
  path?: Path,
  textLine?: number,
): Fault {
  const [, field = "spec", line] = /\b(spec(?:\.\w+|\[\d+\])+)(?:, line (\d+))?/.exec(message) ?? [];
  const named = (field.match(/\w+/g) ?? []).map((step) => (/^\d+$/.test(step) ? Number(step) : step));
  const place = path
    ? placeOf(path, textLine)
    : placeOf(named, line === undefined ? undefined : Number(line));
  return { ...place, resource: `${ref.kind} ${ref.name}`, reason, message };
}

/** kubectl would apply both, and the second would silently replace the first. */
export function withoutRepeats(all: Manifest[]): { manifests: Manifest[]; faults: Fault[] } {
  const firsts = new Map<string, Manifest>();
  const faults: Fault[] = [];
  for (const manifest of all) {
    const { ref, placeOf } = manifest;
    const first = firsts.get(describeRef(ref))?.placeOf(["metadata", "name"]);
    if (first === undefined) firsts.set(describeRef(ref), manifest);
    else
      faults.push({
        ...placeOf(["metadata", "name"]),
        resource: `${ref.kind} ${ref.name}`,
        reason: "Duplicate",
        message: `It is also at ${first.file}:${first.line}, and would replace that one; rename or remove one.`,
      });
  }
  return { manifests: [...firsts.values()], faults };
}
