/** Takes stock of Strimzi's KafkaTopics and KafkaUsers. */
import * as z from "zod";
import { findManifests } from "../manifests/manifest-files.ts";
import { describeFault, readYamlFile, type YamlDocument } from "../manifests/yaml-file.ts";
import type { FoundAcl, Inventory } from "./inventory.ts";

const metadata = z.object({ name: z.string() });
const anything = z.object({
  kind: z.string(),
  metadata: metadata.partial().nullish(),
  items: z.array(z.unknown()).nullish(),
});

const kafkaTopic = z.object({
  metadata,
  spec: z
    .object({
      topicName: z.string().nullish(),
      partitions: z.int().nullish(),
      replicas: z.int().nullish(),
      config: z.record(z.string(), z.unknown()).nullish(),
    })
    .nullish(),
});

const aclRule = z.object({
  type: z.enum(["allow", "deny"]).default("allow"),
  host: z.string().default("*"),
  resource: z.object({
    type: z.string(),
    name: z.string().default("kafka-cluster"),
    patternType: z.enum(["literal", "prefix"]).default("literal"),
  }),
  operation: z.string().optional(),
  operations: z.array(z.string()).default([]),
});

const kafkaUser = z.object({
  metadata,
  spec: z
    .object({
      authentication: z.object({ type: z.string() }).nullish(),
      authorization: z.object({ acls: z.array(aclRule).nullish() }).nullish(),
      quotas: z.unknown().optional(),
    })
    .nullish(),
});

const inKafkaSpelling = (name: string): string => name.replace(/(?<=[a-z])(?=[A-Z])/g, "_").toUpperCase();

export async function inventoryOfFiles(paths: string[], recursive: boolean): Promise<Inventory> {
  const { files, notes } = await findManifests(paths, recursive);
  const inventory: Inventory = { topics: [], acls: [], leftOut: notes };
  for (const file of files) {
    const { documents, faults } = await readYamlFile(file);
    if (faults[0] !== undefined) throw new Error(describeFault(faults[0]));
    for (const document of documents)
      if (document.value !== null) add(inventory, document, document.value, []);
  }
  if (inventory.topics.length === 0) {
    const others = inventory.leftOut.slice(0, 3).map((it) => ` Passed over: ${it}.`);
    throw new Error(`The files have no document with kind: KafkaTopic.${others.join("")}`);
  }
  return inventory;
}

function add(inventory: Inventory, document: YamlDocument, value: unknown, path: PropertyKey[]): void {
  const read = <Shape>(shape: z.ZodType<Shape>): Shape => {
    const { data, error } = shape.safeParse(value);
    const [issue] = error?.issues ?? [];
    if (issue === undefined) return data as Shape;
    const message = `${issue.path.join(".") || "The document"}: ${issue.message}.`;
    throw new Error(
      describeFault({ ...document.placeOf([...path, ...issue.path]), reason: "InvalidField", message }),
    );
  };
  const { kind, metadata: named, items } = read(anything);
  if (kind.endsWith("List")) {
    items?.forEach((item, at) => add(inventory, document, item, [...path, "items", at]));
  } else if (kind.toLowerCase() === "kafkatopic") {
    const {
      metadata: { name },
      spec,
    } = read(kafkaTopic);
    inventory.topics.push({
      name: spec?.topicName ?? name,
      partitions: spec?.partitions ?? undefined,
      replicationFactor: spec?.replicas ?? undefined,
      config: spec?.config ?? {},
    });
  } else if (kind.toLowerCase() === "kafkauser") {
    const user = read(kafkaUser);
    inventory.acls.push(...aclsOf(user));
    const parts = [user.spec?.authentication && "credentials", user.spec?.quotas && "quotas"].filter(Boolean);
    if (parts.length > 0)
      inventory.leftOut.push(`the ${parts.join(" and ")} of the KafkaUser ${user.metadata.name}`);
  } else inventory.leftOut.push(`the ${kind} ${named?.name ?? ""}`);
}

function aclsOf({ metadata: { name }, spec }: z.infer<typeof kafkaUser>): FoundAcl[] {
  const principal = `User:${spec?.authentication?.type.startsWith("tls") ? "CN=" : ""}${name}`;
  return (spec?.authorization?.acls ?? []).flatMap(({ type, host, resource, operation, operations }) =>
    operations.concat(operation ?? []).map((it) => ({
      principal,
      host,
      allows: type === "allow",
      operation: inKafkaSpelling(it),
      resource: inKafkaSpelling(resource.type),
      name: resource.name,
      prefixed: resource.patternType === "prefix",
    })),
  );
}
