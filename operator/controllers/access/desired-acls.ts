/** The ACLs that follow from the ledger. Pure. */
import { DEAD_LETTERS, EVENTS } from "../../api/namespace.ts";
import { isWrittenByWorkers } from "../../catalog/declared-topic.ts";
import { admits, mayGrant } from "../../catalog/installation.ts";
import { isLive } from "../../catalog/resolver.ts";
import { describeAcl } from "../../kafka/admin/acls.ts";
import type { AclEntry, PipelineEntry, TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { describeTopic, type TopicRef } from "../../plan/definition.ts";
import type { InternalNames } from "../../protocol/internal-names.ts";

export interface AclPolicy {
  topicPrefix: string;
  names: InternalNames;
  /** Given only when workers log in as a principal of their own, whose rights the operator then grants. */
  workerPrincipal: string | undefined;
  /** The same, for the gateway. */
  gatewayPrincipal: string | undefined;
  allowWildcardPrincipal?: boolean;
}

type Target = Pick<AclEntry, "resource" | "name" | "prefixed">;

/** Prefixes can nest, so a topic's ACL is always literal. */
const onTopic = (name: string): Target => ({ resource: "Topic", name, prefixed: false });
const onPrefix = (resource: Target["resource"], name: string): Target => ({ resource, name, prefixed: true });

const onName = (resource: Target["resource"], name: string): Target =>
  name.endsWith("*") ? onPrefix(resource, name.slice(0, -1)) : { resource, name, prefixed: false };

/** A writer reads the topic's configs, to learn what Kafka would refuse. */
const WRITER_RIGHTS: AclEntry["operation"][] = ["Write", "DescribeConfigs"];

/** It describes every topic, writes only events, and reads only what it serves. */
function gatewayRightsOn({ role, name, serve }: TopicEntry): AclEntry["operation"][] {
  if (serve) return ["Read", "DescribeConfigs"];
  return role === "declared" && name === EVENTS ? WRITER_RIGHTS : ["Describe"];
}

/** By `describeAcl`. Read and Write each imply Describe. */
export function desiredAcls(
  ledger: LedgerState,
  { topicPrefix, names, workerPrincipal, gatewayPrincipal, allowWildcardPrincipal }: AclPolicy,
): Map<string, AclEntry> {
  const acls = new Map<string, AclEntry>();
  const allow = (
    principal: string,
    operation: AclEntry["operation"],
    target: Target,
    ...namespaces: string[]
  ): void => {
    const acl = { ...target, principal, operation, host: "*", namespaces: [...new Set(namespaces)] };
    acls.set(describeAcl(acl), acl);
  };

  const tenants = [...ledger.table("namespace").values()]
    .filter(({ state, access }) => state === "active" && access.length > 0)
    .map(({ name, access }) => ({
      name,
      access: access.filter(
        ({ principal, user }) =>
          mayGrant({ allowWildcardPrincipal }, principal) &&
          (user === undefined || ledger.user({ namespace: name, name: user })),
      ),
    }));
  for (const { name, access } of tenants) {
    for (const { principal, role, groups, transactionalIds } of access) {
      const own = [`${topicPrefix}${name}.*`];
      for (const group of groups ?? (role === "Write" ? [] : own))
        allow(principal, "Read", onName("Group", group), name);
      for (const id of transactionalIds ?? own)
        allow(principal, "Write", onName("TransactionalId", id), name);
    }
  }

  const isOurs = (topic: TopicEntry | undefined): topic is TopicEntry =>
    isLive(ledger, topic) && topic.role !== "external";
  for (const topic of ledger.table("topic").values().filter(isOurs)) {
    const target = onTopic(topic.kafkaName);
    for (const { name, access } of tenants.filter(
      ({ name }) => name === topic.namespace || admits(topic.shareWith, name),
    )) {
      const isHome = name === topic.namespace;
      for (const { principal, role, topics } of access) {
        if (topics && !topics.includes(describeTopic(topic)) && !(isHome && topics.includes(topic.name)))
          continue;
        const writes = role !== "Read" && isHome && !isWrittenByWorkers(topic);
        if (role !== "Write") allow(principal, "Read", target, name, topic.namespace);
        if (role !== "Write" || writes) allow(principal, "DescribeConfigs", target, name, topic.namespace);
        if (writes) allow(principal, "Write", target, name);
      }
    }
    if (workerPrincipal && isWrittenByWorkers(topic))
      for (const right of WRITER_RIGHTS) allow(workerPrincipal, right, target, topic.namespace);
    if (gatewayPrincipal)
      for (const right of gatewayRightsOn(topic)) allow(gatewayPrincipal, right, target, topic.namespace);
  }

  if (workerPrincipal === undefined) return acls;
  allow(workerPrincipal, "Read", onTopic(names.checkpoints));
  allow(workerPrincipal, "Write", onTopic(names.checkpoints));
  allow(workerPrincipal, "Read", onPrefix("Topic", names.statePrefix));
  allow(workerPrincipal, "Write", onPrefix("Topic", names.statePrefix));
  allow(workerPrincipal, "Read", onPrefix("Group", names.prefix));
  allow(workerPrincipal, "Write", onPrefix("TransactionalId", names.workerTransactionPrefix));
  for (const pipeline of ledger.table("pipeline").values()) {
    const sources = topicsReadFor(pipeline)
      .map((source) => ledger.topic(source))
      .filter(isOurs);
    for (const { kafkaName } of sources)
      allow(workerPrincipal, "Read", onTopic(kafkaName), pipeline.namespace);
  }
  return acls;
}

/** A difference reads the table itself, and a replay the dead letters. */
function topicsReadFor({ namespace, name, state, run, replacement, replay }: PipelineEntry): TopicRef[] {
  if (state === "retained") return [];
  return [
    ...run.sources,
    ...(replacement ? [...replacement.run.sources, { namespace, name }] : []),
    ...(replay ? [{ namespace, name: DEAD_LETTERS }] : []),
  ];
}
