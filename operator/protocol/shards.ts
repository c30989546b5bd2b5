/** How a catalog is laid out over ConfigMaps. */
import { hash } from "node:crypto";
import * as z from "zod";
import { Format, NewerFormatError } from "../runtime/format.ts";
import { listings, origin, pipeline, plan, type Catalog, type CatalogPipeline } from "./catalog.ts";

export const CATALOG_NAME = "millrace-catalog";
export const CATALOG_LABEL = "millrace.dev/catalog";

/** A ConfigMap holds 1 MiB. */
const SHARD_BYTES = 900 * 1024;
const LISTS = ["namespaces", "topics", "pipelines", "invalid"] as const;

/**
 * The first release drops the members that it does not know, and would run a newer plan without them. So a plan that
 * requires anything is stored as `newerPlan`, in a pipeline that looks stopped.
 */
const storedPipeline = pipeline.extend({ plan: z.unknown().optional(), newerPlan: z.unknown().optional() });
const storedListings = listings.extend({ pipelines: z.array(storedPipeline) });
const format = new Format("catalog", 1, storedListings.extend({ ...origin.shape, shards: z.int() }));

type StoredPipeline = z.infer<typeof storedPipeline>;
type Listings = z.infer<typeof storedListings>;

function toStored({ plan, ...rest }: CatalogPipeline): StoredPipeline {
  return plan?.requires?.length ? { ...rest, stopped: "WorkerTooOld", newerPlan: plan } : { ...rest, plan };
}

/** A plan that cannot be read stops its own pipeline alone. */
function fromStored({ plan: usual, newerPlan, stopped, ...rest }: StoredPipeline): CatalogPipeline {
  const { data } = plan.safeParse(newerPlan ?? usual);
  return data ? { ...rest, plan: data } : { ...rest, stopped: stopped ?? "WorkerTooOld" };
}

export const shardName = (index: number): string => (index === 0 ? CATALOG_NAME : `${CATALOG_NAME}-${index}`);

/** The data of one ConfigMap. Every shard of a set carries the digest of the whole set's text. */
export type ShardData = Record<"catalog.json" | "digest", string>;

const digestOf = (texts: string[]): string => hash("sha256", texts.join("\n"));

/** The ConfigMaps' data, the root's first. */
export function encodeCatalog(catalog: Catalog): ShardData[] {
  const empty = (): Listings => ({ namespaces: [], topics: [], pipelines: [], invalid: [] });
  let part = empty();
  const parts = [part];
  let bytes = 0;
  const stored: Listings = { ...catalog, pipelines: catalog.pipelines.map(toStored) };
  for (const list of LISTS) {
    for (const entry of stored[list]) {
      const size = Buffer.byteLength(JSON.stringify(entry)) + 1;
      if ((bytes += size) > SHARD_BYTES) {
        parts.push((part = empty()));
        bytes = size;
      }
      (part[list] as unknown[]).push(entry);
    }
  }
  const texts = parts.map((it) =>
    JSON.stringify(format.stamp({ ...origin.parse(catalog), shards: parts.length, ...it })),
  );
  const digest = digestOf(texts);
  return texts.map((text) => ({ "catalog.json": text, digest }));
}

/** Reads a whole set, or nothing if it is missing, half written or edited. Throws on a newer format. */
export function decodeCatalog(read: (name: string) => Partial<ShardData> | undefined): Catalog | undefined {
  const textOf = (index: number): string => read(shardName(index))?.["catalog.json"] ?? "";
  try {
    const { shards, ...root } = format.parse(textOf(0));
    const parts: Listings[] = [root];
    while (parts.length < shards) parts.push(format.parse(textOf(parts.length)));
    if (digestOf(parts.map((_, index) => textOf(index))) !== read(CATALOG_NAME)?.digest) return undefined;
    const joined = Object.fromEntries(
      LISTS.map((list) => [list, parts.flatMap((part): unknown[] => part[list])]),
    );
    return { ...root, ...joined, pipelines: parts.flatMap((part) => part.pipelines.map(fromStored)) };
  } catch (error) {
    if (error instanceof NewerFormatError) throw error;
    return undefined;
  }
}
