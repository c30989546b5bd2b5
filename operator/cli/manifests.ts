import { isUtf8 } from "node:buffer";
import { parseAllDocuments } from "yaml";
import { z } from "zod";
import { API_VERSION, describeSpecError, GROUP, type Kind, type ResourceRef } from "../api/kinds.ts";
import { isObject } from "../runtime/json.ts";
import { readTextFile } from "./text-file.ts";

const envelope = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string().optional(), namespace: z.string().optional() }).optional(),
});

export interface Manifest<Spec> {
  ref: ResourceRef;
  spec: Spec;
}

/** The resources of the given kinds in a YAML or JSON file, with their defaults. Other kinds are passed over. */
export async function readManifests<Spec>(path: string, kinds: Kind<Spec>[]): Promise<Manifest<Spec>[]> {
  const bytes = await readTextFile(path);
  if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8 text; save it as UTF-8.`);
  const objects = parseAllDocuments(bytes.toString(), { merge: true }).flatMap((document) => {
    const [error] = document.errors;
    if (error !== undefined)
      throw new Error(`${path} is not valid YAML: ${error.message.split(":\n")[0] ?? ""}.`);
    return unwrap(withoutNulls(document.toJS()));
  });

  return objects.flatMap(({ apiVersion, kind: kindName, metadata, spec }) => {
    const kind = kinds.find((it) => it.kind === kindName);
    if (kind === undefined || !apiVersion.startsWith(`${GROUP}/`)) return [];
    const refuse = (message: string): Error =>
      new Error(`${path}: ${kindName} ${metadata?.name ?? "without a name"}: ${message}`);
    if (apiVersion !== API_VERSION) throw refuse(`this release knows only apiVersion: ${API_VERSION}.`);
    if (metadata?.name === undefined) throw refuse("give it a metadata.name.");
    const parsed = kind.spec.safeParse(spec);
    if (!parsed.success) throw refuse(describeSpecError(parsed.error));
    const unknown = unknownField(spec, parsed.data, "spec");
    if (unknown !== undefined)
      throw refuse(`there is no field ${unknown}; see kubectl explain ${kind.shortName}.spec.`);
    return [
      {
        ref: { kind: kind.kind, kubernetesNamespace: metadata.namespace ?? "default", name: metadata.name },
        spec: parsed.data,
      },
    ];
  });
}

function unwrap(document: unknown): z.infer<typeof envelope>[] {
  const object = envelope.safeParse(document).data;
  if (object === undefined) return [];
  return object.kind.endsWith("List") && Array.isArray(object.items)
    ? object.items.flatMap(unwrap)
    : [object];
}

/** The API server takes a field with no value, such as `filter:`, for an absent one. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, it]) => (it === null ? [] : [[key, withoutNulls(it)]])),
  );
}

/** The first field that parsing has dropped. */
function unknownField(given: unknown, kept: unknown, path: string): string | undefined {
  if (!isObject(given) || !isObject(kept)) return undefined;
  const faults = Object.keys(given).map((key) =>
    key in kept ? unknownField(given[key], kept[key], `${path}.${key}`) : `${path}.${key}`,
  );
  return faults.find((fault) => fault !== undefined);
}
