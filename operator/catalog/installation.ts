import type { QuotaSettings } from "../api/quotas.ts";

export const RIGHTS = ["Read", "Adopt", "Delete"] as const;
export type Right = (typeof RIGHTS)[number];

/** Lets some Kubernetes namespaces reach the topics under a prefix that Millrace did not make. */
export interface ForeignTopicRule {
  prefix: string;
  kubernetesNamespaces: string[];
  /** All, if absent. */
  allow?: Right[];
}

/** The settings that decide how resources map to topics. */
export interface Installation {
  name: string;
  topicPrefix: string;
  /** Where the operator runs. */
  kubernetesNamespace: string;
  foreignTopics: ForeignTopicRule[];
  quotas?: QuotaSettings;
  /** Whether `access` may name `User:*`. True if absent. */
  allowWildcardPrincipal?: boolean;
}

/** Whether a list such as `shareWith` or `allowFrom` names this, or everyone. */
export function admits(list: readonly string[], name: string): boolean {
  return list.includes(name) || list.includes("*");
}

/** Kafka's own authorizer knows only `User:*`, and others take any type. */
export function mayGrant(
  { allowWildcardPrincipal = true }: Pick<Installation, "allowWildcardPrincipal">,
  principal: string,
): boolean {
  return allowWildcardPrincipal || !/^\w+:\*$/.test(principal);
}

/** Whether resources in this Kubernetes namespace have the right to a name that is not their own. */
export function mayReach(
  installation: Installation,
  kubernetesNamespace: string,
  kafkaName: string,
  right: Right,
): boolean {
  return (
    kubernetesNamespace === installation.kubernetesNamespace ||
    installation.foreignTopics.some(
      (rule) =>
        kafkaName.startsWith(rule.prefix) &&
        admits(rule.kubernetesNamespaces, kubernetesNamespace) &&
        (rule.allow?.includes(right) ?? true),
    )
  );
}
