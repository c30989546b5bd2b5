import type { SchemaSource } from "../../formats/part-decoder.ts";
import { RegistryClient } from "../../registry/client.ts";
import { SchemaCache } from "../../registry/schema-cache.ts";
import { registryOf, type RegistryFlags } from "../registry-settings.ts";

export interface Schemas extends SchemaSource {
  hasRegistry: boolean;
}

/** The login is the caller's own, so any subject that the registry shows will do. */
export function schemasAt(flags: RegistryFlags, fallbackUrl?: string): Schemas {
  const schemaRegistryUrl = flags.schemaRegistryUrl ?? (fallbackUrl || undefined);
  const client = new RegistryClient(registryOf({ ...flags, schemaRegistryUrl }));
  return { ...new SchemaCache(client).sourceFor(undefined), hasRegistry: client.isConfigured };
}

/** For the commands that read live topics, which take Kafka's address in the same way. */
export const liveSchemasAt = (flags: RegistryFlags): Schemas =>
  schemasAt(flags, process.env.SCHEMA_REGISTRY_URL);
