import {
  AclOperations,
  AclPermissionTypes,
  createAclsV3,
  deleteAclsV3,
  describeAclsV3,
} from "@platformatic/kafka";
import { ResourcePatternTypes, ResourceTypes, type Acl as WireAcl } from "@platformatic/kafka";
import type { Cluster } from "../cluster.ts";
import { checked, errorIn, type KafkaError } from "../errors.ts";

const RESOURCES = {
  Topic: ResourceTypes.TOPIC,
  Group: ResourceTypes.GROUP,
  TransactionalId: ResourceTypes.TRANSACTIONAL_ID,
};

const OPERATIONS = {
  All: AclOperations.ALL,
  Read: AclOperations.READ,
  Write: AclOperations.WRITE,
  Describe: AclOperations.DESCRIBE,
  DescribeConfigs: AclOperations.DESCRIBE_CONFIGS,
};

/** The controller takes at most 10,000 changes in one request. */
const BATCH = 2000;

/** An ACL that allows something. Millrace makes no other kind: a deny for everyone would bind the worker too. */
export interface Acl {
  resource: keyof typeof RESOURCES;
  name: string;
  prefixed: boolean;
  principal: string;
  host: string;
  operation: keyof typeof OPERATIONS;
}

export function describeAcl({ principal, operation, resource, name, prefixed, host }: Acl): string {
  return `${principal} ${operation} on ${resource} ${name}${prefixed ? " (prefixed)" : ""} from ${host}`;
}

type Unlisted = "no authorizer" | "denied";

/**
 * The cluster's ACLs of the kinds above, or why they cannot be had. Confluent Cloud lists a principal under another id
 * than it was given. So each of `principals` that the list lacks is asked for, and replaces the id that has just its ACLs.
 */
export async function listAcls(cluster: Cluster, principals = new Set<string>()): Promise<Acl[] | Unlisted> {
  const listed = await listAllowed(cluster, null);
  if (typeof listed === "string") return listed;
  const byPrincipal = Map.groupBy(ofOurKinds(listed), (it) => it.principal);
  const unlisted = principals.difference(byPrincipal);
  const strangers = [...byPrincipal.keys()].filter((it) => !principals.has(it));
  if (unlisted.size === 0 || strangers.length === 0) return [...byPrincipal.values()].flat();

  const aliases = Map.groupBy(strangers, (it) => rightsIn(byPrincipal.get(it) ?? []));
  for (const principal of unlisted) {
    const own = await listAllowed(cluster, principal);
    if (typeof own === "string") return own;
    const acls = ofOurKinds(own).map((it) => ({ ...it, principal }));
    byPrincipal.delete(aliases.get(rightsIn(acls))?.pop() ?? principal);
    byPrincipal.set(principal, acls);
  }
  return [...byPrincipal.values()].flat();
}

const ofOurKinds = (acls: (Acl | "other")[]): Acl[] => acls.filter((it) => it !== "other");

const rightsIn = (acls: Acl[]): string =>
  acls
    .map((acl) => describeAcl({ ...acl, principal: "" }))
    .sort()
    .join("\n");

/** Of one principal, or of all. One of a kind that Millrace never makes is `other`. */
export async function listAllowed(
  cluster: Cluster,
  principal: string | null,
): Promise<(Acl | "other")[] | Unlisted> {
  const reply = await cluster.callAny("admin", describeAclsV3.api, {
    resourceType: ResourceTypes.ANY,
    resourceName: null,
    resourcePatternType: ResourcePatternTypes.ANY,
    principal,
    host: null,
    operation: AclOperations.ANY,
    permissionType: AclPermissionTypes.ALLOW,
  });
  const code = errorIn(reply)?.code;
  if (code === "SECURITY_DISABLED") return "no authorizer";
  if (code === "CLUSTER_AUTHORIZATION_FAILED") return "denied";
  return checked(reply).resources.flatMap(({ resourceType, resourceName: name, resourcePatternType, acls }) =>
    acls.map(({ principal, host, operation: code }) => {
      const [resource, operation] = [nameOf(RESOURCES, resourceType), nameOf(OPERATIONS, code)];
      const prefixed = resourcePatternType === ResourcePatternTypes.PREFIXED;
      return resource && operation ? { resource, name, prefixed, principal, host, operation } : "other";
    }),
  );
}

/** Returns Kafka's refusal of each, if any. */
export function createAcls(cluster: Cluster, acls: Acl[]): Promise<(KafkaError | undefined)[]> {
  return inBatches(acls, async (batch) => {
    const { results } = await cluster.callAny("admin", createAclsV3.api, batch);
    return batch.map((_, index) => errorIn(results[index]));
  });
}

/** Deletes exactly these ACLs, and returns each one's refusal. Each filter names every field, so it can match no other. */
export function deleteAcls(cluster: Cluster, acls: Acl[]): Promise<(KafkaError | undefined)[]> {
  return inBatches(acls, async (batch) => {
    const { filterResults } = await cluster.callAny("admin", deleteAclsV3.api, batch);
    return batch.map((_, index) => {
      const result = filterResults[index];
      return errorIn(result) ?? result?.matchingAcls.map((match) => errorIn(match)).find(Boolean);
    });
  });
}

async function inBatches<Result>(
  acls: Acl[],
  send: (batch: WireAcl[]) => Promise<Result[]>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let at = 0; at < acls.length; at += BATCH)
    results.push(...(await send(acls.slice(at, at + BATCH).map(toWire))));
  return results;
}

function toWire({ resource, name, prefixed, principal, host, operation }: Acl): WireAcl {
  return {
    resourceType: RESOURCES[resource],
    resourceName: name,
    resourcePatternType: prefixed ? ResourcePatternTypes.PREFIXED : ResourcePatternTypes.LITERAL,
    principal,
    host,
    operation: OPERATIONS[operation],
    permissionType: AclPermissionTypes.ALLOW,
  };
}

function nameOf<Name extends string>(codes: Record<Name, number>, code: number): Name | undefined {
  return (Object.keys(codes) as Name[]).find((name) => codes[name] === code);
}
