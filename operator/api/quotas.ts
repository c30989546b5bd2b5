/** The operator's setting `quotas`. */
import * as z from "zod";
import { label } from "./fields.ts";

const UNLIMITED = "Unlimited";
const UNITS = { k: 1e3, M: 1e6, G: 1e9, T: 1e12, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 };
const SIZE = new RegExp(`^([0-9]+(?:\\.[0-9]+)?)(${Object.keys(UNITS).join("|")})$`);

const whole = (error: string): z.ZodInt => z.int({ error }).min(0, { error });

const COUNT = `expected a whole number from 0, or ${UNLIMITED}`;
const count = z.union([whole(COUNT), z.literal(UNLIMITED)], { error: COUNT });

const BYTES = `expected a number of bytes, a size such as 500Mi or 10Gi, or ${UNLIMITED}`;
const bytes = z.union([whole(BYTES), z.literal(UNLIMITED), z.string().regex(SIZE, { error: BYTES })], {
  error: BYTES,
});

const limits = z
  .strictObject({
    namespaces: count,
    topics: count,
    partitions: count,
    pipelines: count,
    acls: count,
    stateBytes: bytes,
    users: count,
    /** These two hold for each user. */
    producerByteRate: bytes,
    consumerByteRate: bytes,
  })
  .partial();

export const quotaSettings = z.strictObject({
  defaults: limits.optional(),
  /** By Kubernetes namespace. A limit that one leaves out is the default's. */
  overrides: z.record(label, limits).optional(),
});

export type QuotaSettings = z.infer<typeof quotaSettings>;
export type QuotaName = keyof z.infer<typeof limits>;

/** Infinity if there is none. */
export function limitOf(
  { defaults, overrides = {} }: QuotaSettings,
  kubernetesNamespace: string,
  name: QuotaName,
): number {
  const limit = overrides[kubernetesNamespace]?.[name] ?? defaults?.[name] ?? UNLIMITED;
  if (typeof limit === "number") return limit;
  const [, amount, unit] = SIZE.exec(limit) ?? [];
  return unit === undefined ? Infinity : Math.floor(Number(amount) * UNITS[unit as keyof typeof UNITS]);
}
