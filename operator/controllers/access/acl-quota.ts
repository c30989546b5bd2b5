/** Which of the desired ACLs the quotas have no room for. Pure. */
import type { Problem } from "../../api/reasons.ts";
import type { AclEntry } from "../../ledger/entries.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { quotaExceeded, type Quotas } from "../quotas.ts";

export interface OverQuota {
  /** By `describeAcl`. */
  keys: Set<string>;
  /** By Namespace. */
  problems: Map<string, Problem>;
}

/** A Namespace gets all of its new ACLs or none, and keeps those that it has. */
export function aclsOverQuota(
  ledger: LedgerState,
  desired: Map<string, AclEntry>,
  quotas: Quotas,
): OverQuota {
  const over: OverQuota = { keys: new Set(), problems: new Map() };
  const homeOf = (namespace: string): string => ledger.namespace(namespace)?.kubernetesNamespace ?? "";
  // What another Kubernetes namespace shares is not counted, or its shareWith could use up anybody's quota.
  const counts = ({ principal, namespaces: [grantee = "", ...owners] }: AclEntry): boolean =>
    quotas.limitOf(homeOf(grantee), "acls") < Infinity &&
    owners.every((owner) => homeOf(owner) === homeOf(grantee)) &&
    (ledger.namespace(grantee)?.access.some((it) => it.principal === principal) ?? false);

  const used = new Map<string, number>();
  const added = new Map<string, string[]>();
  for (const [key, acl] of desired.entries().filter(([, acl]) => counts(acl))) {
    const [grantee = ""] = acl.namespaces;
    if (ledger.table("acl").has(key)) used.set(homeOf(grantee), (used.get(homeOf(grantee)) ?? 0) + 1);
    else if (added.has(grantee)) added.get(grantee)?.push(key);
    else added.set(grantee, [key]);
  }
  for (const [grantee, keys] of added) {
    const home = homeOf(grantee);
    const [limit, total] = [quotas.limitOf(home, "acls"), (used.get(home) ?? 0) + keys.length];
    if (total <= limit) {
      used.set(home, total);
      continue;
    }
    for (const key of keys) over.keys.add(key);
    over.problems.set(grantee, quotaExceeded(home, "acls", limit, `spec.access would make ${total}`));
  }
  return over;
}
