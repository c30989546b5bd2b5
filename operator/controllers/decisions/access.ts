/** What a Namespace's `access` may name. Whoever has a group or a transactional id can move its offsets or fence its producer. */
import type { ResourceRef } from "../../api/kinds.ts";
import { Problem } from "../../api/reasons.ts";
import type { Warning } from "../../api/warnings.ts";
import type { DeclaredUser } from "../../catalog/declare-namespace.ts";
import { admits, mayReach, type Installation } from "../../catalog/installation.ts";
import type { Grant, TopicEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import type { TopicRef } from "../../plan/definition.ts";
import { INTERNAL_PREFIX } from "../../protocol/internal-names.ts";
import { namedAfter } from "./grants.ts";

const FIELDS = ["groups", "transactionalIds"] as const;

const stemOf = (name: string): string => name.replace(/\*$/, "");
const covers = (pattern: string, name: string): boolean =>
  pattern.endsWith("*") ? name.startsWith(stemOf(pattern)) : name === pattern;
const overlap = (a: string, b: string): boolean => covers(a, b) || covers(b, a);

/** Leaves out each name that is refused, and tells of the first. */
export function admittedAccess(
  { name: own, kubernetesNamespace }: Omit<ResourceRef, "kind">,
  given: Grant[],
  installation: Installation,
  ledger: LedgerState,
): { access: Grant[]; problem: Problem | undefined } {
  const { topicPrefix } = installation;
  const others = [...ledger.table("namespace").values()].filter(({ name }) => name !== own);
  const refusalOf = (field: (typeof FIELDS)[number], name: string): string | undefined => {
    if (name.startsWith(`${topicPrefix}${own}.`)) return undefined;
    // A prefix that ends before a Namespace's name does would cover one that comes later.
    const isOpenEnded =
      name.endsWith("*") &&
      (topicPrefix.startsWith(stemOf(name)) ||
        (topicPrefix !== "" &&
          name.startsWith(topicPrefix) &&
          !name.slice(topicPrefix.length).includes(".")));
    if (overlap(name, `${INTERNAL_PREFIX}*`) || isOpenEnded || namedAfter(name, ".", installation, ledger))
      return "is kept for Millrace or for another Namespace; choose another";
    if (!mayReach(installation, kubernetesNamespace, stemOf(name), "Adopt"))
      return `does not start with ${topicPrefix}${own}.; rename it, or have the operator's setting foreignTopics allow it, with Adopt`;
    const holder = others.find(
      ({ name: other, state, access }) =>
        overlap(name, `${topicPrefix}${other}.*`) ||
        (state === "active" && access.some((it) => it[field]?.some((held) => overlap(held, name)))),
    );
    return holder && `belongs to the Namespace ${holder.name}; choose another, or have that remove it`;
  };

  let problem: Problem | undefined;
  const access = given.map((entry, index) => {
    const place = entry.user === undefined ? `spec.access[${index}]` : `spec.users[${entry.user}]`;
    const [groups, transactionalIds] = FIELDS.map((field) =>
      entry[field]?.filter((name) => {
        const why = refusalOf(field, name);
        if (why !== undefined) problem ??= new Problem("NotAllowed", `${name} in ${place}.${field} ${why}.`);
        return why === undefined;
      }),
    );
    return { ...entry, groups, transactionalIds };
  });
  return { access, problem };
}

/** A topic's own name may hold a dot, so a name with one can be read in two ways. */
function readingsOf(own: string, name: string): TopicRef[] {
  const [namespace = "", ...rest] = name.split(".");
  return [{ namespace: own, name }, ...(rest.length > 0 ? [{ namespace, name: rest.join(".") }] : [])];
}

const namesIn = (access: Grant[]): string[] => [...new Set(access.flatMap(({ topics = [] }) => topics))];

export const topicsNamedIn = (own: string, access: Grant[]): TopicRef[] =>
  namesIn(access).flatMap((name) => readingsOf(own, name));

function grantedTo(own: string, topic: TopicEntry | undefined): topic is TopicEntry {
  if (topic === undefined || topic.state === "retained" || topic.role === "external") return false;
  return topic.namespace === own || admits(topic.shareWith, own);
}

/** The topics that a user names, or else its Namespace's own. */
export function kafkaNamesFor({ namespace, topics }: DeclaredUser, ledger: LedgerState): string[] {
  const named = topics?.flatMap((name) => readingsOf(namespace, name)).map((ref) => ledger.topic(ref));
  const granted = (named ?? ledger.topicsOf(namespace)).filter((topic) => grantedTo(namespace, topic));
  return [...new Set(granted.map(({ kafkaName }) => kafkaName))].sort();
}

export function unknownTopicWarning(own: string, access: Grant[], ledger: LedgerState): Warning | undefined {
  const isGranted = (ref: TopicRef): boolean => grantedTo(own, ledger.topic(ref));
  const unknown = namesIn(access).find((name) => !readingsOf(own, name).some(isGranted));
  if (unknown === undefined) return undefined;
  const field = access.find(({ topics }) => topics?.includes(unknown))?.user ? "spec.users" : "spec.access";
  return {
    reason: "UnknownTopic",
    message: `${field} names the topic ${unknown}, which this Namespace neither owns nor has been shared; correct the name.`,
  };
}
