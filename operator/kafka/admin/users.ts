/** SCRAM-SHA-512 credentials, and client quotas. */
import { pbkdf2, randomBytes } from "node:crypto";
import { promisify } from "node:util";
import {
  alterClientQuotasV1,
  alterUserScramCredentialsV0,
  describeClientQuotasV1,
  describeUserScramCredentialsV0,
  ScramMechanisms,
} from "@platformatic/kafka";
import type { Cluster } from "../cluster.ts";
import { checked, errorIn } from "../errors.ts";

const mechanism = ScramMechanisms.SCRAM_SHA_512;
/** Kafka's least. More would slow each login, and a random password gains nothing by it. */
const ITERATIONS = 4096;
const SHA_512_BYTES = 64;

const KEYS = { producerByteRate: "producer_byte_rate", consumerByteRate: "consumer_byte_rate" } as const;
export const RATES = Object.keys(KEYS) as (keyof typeof KEYS)[];
export type Rates = Partial<Record<keyof typeof KEYS, number>>;

export interface ClientQuotas {
  /** The lowest of those for any user, any client id, or both. */
  defaults: Rates;
  users: Map<string, Rates>;
}

/** Which mechanisms the user has a credential for: none, this module's, or only others. */
export async function credentialOf(cluster: Cluster, name: string): Promise<"none" | "SHA-512" | "other"> {
  const [result] = checked(
    await cluster.callAny("admin", describeUserScramCredentialsV0.api, [{ name }]),
  ).results;
  if (errorIn(result)?.code === "RESOURCE_NOT_FOUND") return "none";
  return checked(result).credentialInfos.some((it) => it.mechanism === mechanism) ? "SHA-512" : "other";
}

/** Kafka gets only the salted password. Without one, the credential is deleted. */
export async function setPassword(
  cluster: Cluster,
  name: string,
  password: string | undefined,
): Promise<void> {
  const salt = randomBytes(32);
  const saltedPassword =
    password && (await promisify(pbkdf2)(password, salt, ITERATIONS, SHA_512_BYTES, "sha512"));
  const { results } = await cluster.callController(
    "freely",
    ({ results }) => results,
    alterUserScramCredentialsV0.api,
    saltedPassword ? [] : [{ name, mechanism }],
    saltedPassword ? [{ name, mechanism, iterations: ITERATIONS, salt, saltedPassword }] : [],
  );
  if (saltedPassword || errorIn(results[0])?.code !== "RESOURCE_NOT_FOUND") checked(results[0]);
}

export async function listClientQuotas(cluster: Cluster): Promise<ClientQuotas> {
  const { entries } = checked(await cluster.callAny("admin", describeClientQuotasV1.api, [], false));
  const quotas: ClientQuotas = { defaults: {}, users: new Map() };
  for (const { entity, values } of entries ?? []) {
    const user = entity.length === 1 && entity[0]?.entityType === "user" ? entity[0].entityName : null;
    const isDefault = entity.every(({ entityName }) => entityName === null);
    for (const rate of RATES) {
      const value = values.find(({ key }) => key === KEYS[rate])?.value;
      if (value === undefined) continue;
      if (isDefault) quotas.defaults[rate] = Math.min(value, quotas.defaults[rate] ?? Infinity);
      else if (user) quotas.users.set(user, { ...quotas.users.get(user), [rate]: value });
    }
  }
  return quotas;
}

/** Sets each of `names` to its value in `rates`, or removes it. */
export async function setRates(cluster: Cluster, user: string, names: string[], rates: Rates): Promise<void> {
  const ops = RATES.filter((rate) => names.includes(rate)).map((rate) => {
    const [key, value] = [KEYS[rate], rates[rate]];
    return value === undefined ? { key, remove: true as const } : { key, value, remove: false as const };
  });
  if (ops.length === 0) return;
  const entities = [{ entityType: "user" as const, entityName: user }];
  checked((await cluster.callAny("admin", alterClientQuotasV1.api, [{ entities, ops }], false)).entries[0]);
}
