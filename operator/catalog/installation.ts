import type { QuotaSettings } from "../api/quotas.ts";

/** Lets some Kubernetes namespaces reach the topics under a prefix that Millrace did not make. */
export interface ForeignTopicRule {
  prefix: string;
  kubernetesNamespaces: string[];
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

/** Whether resources in this Kubernetes namespace may use `prefix`, `external` or `adopt` on this name. */
export function mayReach(
  installation: Installation,
  kubernetesNamespace: string,
  kafkaName: string,
): boolean {
  return (
    kubernetesNamespace === installation.kubernetesNamespace ||
    installation.foreignTopics.some(
      (rule) => kafkaName.startsWith(rule.prefix) && admits(rule.kubernetesNamespaces, kubernetesNamespace),
    )
  );
}
