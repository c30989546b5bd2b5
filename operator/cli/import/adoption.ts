/** From an inventory to the Namespaces that adopt it. Nobody gets to read or write what they could not before. Pure. */
import { MAX_NAMES_IN_GRANT, MAX_PRINCIPALS, MAX_TOPICS_PER_NAMESPACE } from "../../api/limits.ts";
import { DEAD_LETTERS, DETECTED_EVENTS, EVENTS, type Access } from "../../api/namespace.ts";
import { isInternalTopic } from "../../protocol/internal-names.ts";
import type { FoundAcl, FoundTopic, Inventory } from "./inventory.ts";

/** No topic of a Namespace can be called so without becoming a built-in one. */
const TAKEN = ["", EVENTS, DETECTED_EVENTS, DEAD_LETTERS];
/** What a role grants or implies, so that it is no loss. */
const IMPLIED = ["DESCRIBE", "DESCRIBE_CONFIGS"];

type Entry = ReturnType<typeof entryOf>;

export function adoptionOf(
  inventory: Inventory,
  name: string,
  prefix: string,
): { namespaces: object[]; leftOut: string[] } {
  const leftOut = [...inventory.leftOut];
  const byName = new Map<string, FoundTopic>();
  for (const topic of inventory.topics) {
    if (byName.has(topic.name)) throw new Error(`The topic ${topic.name} is declared twice; remove one.`);
    if (topic.name.startsWith(prefix) && !isInternalTopic(topic.name)) byName.set(topic.name, topic);
    else
      leftOut.push(
        `the topic ${topic.name}, which ${isInternalTopic(topic.name) ? "is internal" : "has another prefix"}`,
      );
  }
  if (byName.size === 0)
    throw new Error(`There is no topic that starts with "${prefix}", or none that this login may describe.`);
  const entries = [...byName.keys()]
    .sort()
    .map((it) => entryOf(byName.get(it) as FoundTopic, prefix, byName));

  const namespaces: object[] = [];
  const grants = new Grants(inventory.acls, leftOut);
  for (let at = 0; at < entries.length; at += MAX_TOPICS_PER_NAMESPACE) {
    const topics = entries.slice(at, at + MAX_TOPICS_PER_NAMESPACE);
    const access = grants.accessTo(topics, prefix);
    namespaces.push({
      apiVersion: "millrace.dev/v1alpha1",
      kind: "Namespace",
      metadata: { name: at === 0 ? name : `${name}-${namespaces.length + 1}` },
      spec: {
        prefix,
        deletionPolicy: "Release",
        ingest: { enabled: false },
        topics,
        access: access.length > 0 ? access : undefined,
      },
    });
  }
  return { namespaces, leftOut: [...new Set(leftOut)] };
}

function entryOf(
  { name: kafkaName, config, ...sizes }: FoundTopic,
  prefix: string,
  all: Map<string, FoundTopic>,
): Omit<FoundTopic, "config"> & { kafkaName?: string; adopt: true; config?: object } {
  const plain = kafkaName.slice(prefix.length);
  let name = plain;
  while (TAKEN.includes(name) || (name !== plain && all.has(prefix + name)))
    name += name ? "_topic" : "topic";
  const sorted = Object.entries(config).sort(([a], [b]) => (a < b ? -1 : 1));
  return {
    name,
    kafkaName: name === plain ? undefined : kafkaName,
    adopt: true,
    ...sizes,
    config: sorted.length > 0 ? Object.fromEntries(sorted) : undefined,
  };
}

const describe = ({ allows, principal, operation, resource, name, prefixed, host }: FoundAcl): string =>
  `the ACL that ${allows ? "allows" : "denies"} ${principal} ${operation} on ${resource} ${name}${prefixed ? "*" : ""} from ${host}`;

const isWildcard = ({ name, prefixed }: FoundAcl): boolean => name === "*" && !prefixed;
const isPlain = (acl: FoundAcl): boolean => acl.allows && acl.host === "*" && !acl.name.includes("*");
const gives = (acl: FoundAcl, operation: string): boolean =>
  isPlain(acl) && [operation, "ALL"].includes(acl.operation);

class Grants {
  readonly #byPrincipal: [string, FoundAcl[]][];
  readonly #leftOut: string[];
  /** A group or a transactional id belongs to one Namespace. */
  readonly #placed = new Set<string>();

  constructor(acls: FoundAcl[], leftOut: string[]) {
    this.#byPrincipal = [...Map.groupBy(acls, (it) => it.principal)].sort(([a], [b]) => (a < b ? -1 : 1));
    this.#leftOut = leftOut;
  }

  accessTo(topics: Entry[], prefix: string): Access[] {
    const names = new Map(topics.map(({ name, kafkaName = prefix + name }) => [kafkaName, name]));
    const reachOf = (acl: FoundAcl): string[] => {
      if (acl.resource !== "TOPIC") return [];
      if (!acl.prefixed && !isWildcard(acl)) return [names.get(acl.name) ?? []].flat();
      return [...names].filter(([it]) => isWildcard(acl) || it.startsWith(acl.name)).map(([, name]) => name);
    };
    const access = this.#byPrincipal.flatMap(([principal, acls]) => this.#accessOf(principal, acls, reachOf));
    for (const { principal, role } of access.splice(MAX_PRINCIPALS))
      this.#leftOut.push(`${role} for ${principal}, since access takes ${MAX_PRINCIPALS} entries`);
    return access;
  }

  #accessOf(principal: string, acls: FoundAcl[], reachOf: (acl: FoundAcl) => string[]): Access[] {
    const [read = [], written = []] = ["READ", "WRITE"].map((operation) =>
      [...new Set(acls.filter((it) => gives(it, operation)).flatMap(reachOf))].sort(),
    );
    const hasRole = read.length + written.length > 0;
    for (const acl of acls) {
      const carried = [
        acl.resource === "TRANSACTIONAL_ID" ? [] : "READ",
        acl.resource === "GROUP" ? [] : "WRITE",
        IMPLIED,
      ].flat();
      const isConcerned = acl.resource === "TOPIC" ? reachOf(acl).length > 0 : hasRole;
      const isCarried =
        hasRole && isPlain(acl) && acl.resource !== "CLUSTER" && carried.includes(acl.operation);
      if (isConcerned && !isCarried)
        this.#leftOut.push(
          `${isPlain(acl) && acl.operation === "ALL" ? "what is beyond Read and Write in " : ""}${describe(acl)}`,
        );
    }
    if (!hasRole) return [];
    const isFirst = !this.#placed.has(principal);
    this.#placed.add(principal);
    const [groups, transactionalIds] = [
      ["GROUP", "READ"],
      ["TRANSACTIONAL_ID", "WRITE"],
    ].map(([resource, operation = ""]) => {
      const own = isFirst ? acls.filter((it) => it.resource === resource && gives(it, operation)) : [];
      this.#leftOut.push(...own.splice(MAX_NAMES_IN_GRANT).map(describe));
      return [...new Set(own.map(({ name, prefixed }) => name + (prefixed ? "*" : "")))].sort();
    });
    const roles: Pick<Access, "role" | "topics">[] =
      String(read) === String(written)
        ? [{ role: "ReadWrite", topics: read }]
        : [
            { role: "Read", topics: read },
            { role: "Write", topics: written },
          ];
    return roles
      .filter(({ topics }) => topics?.length)
      .map((role, at) => ({
        principal,
        ...role,
        ...(at === 0 ? { groups, transactionalIds } : { groups: [], transactionalIds: [] }),
      }));
  }
}
