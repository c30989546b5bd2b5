/** Whether a Namespace may have a user, and which client quotas that user gets. */
import { Problem } from "../../api/reasons.ts";
import type { DeclaredUser } from "../../catalog/declare-namespace.ts";
import { mayReach } from "../../catalog/installation.ts";
import { RATES, type ClientQuotas, type Rates } from "../../kafka/admin/users.ts";
import type { UserEntry } from "../../ledger/entries.ts";
import { topicKey } from "../../plan/definition.ts";
import { quotaExceeded, type Quotas } from "../quotas.ts";
import type { Observed } from "./decision.ts";

export const userConflict = ({ name }: DeclaredUser, fact: string, remedy: string): Problem =>
  new Problem("UserConflict", `spec.users[${name}]: ${fact}; ${remedy}.`);

/** The entry to claim. Whether Kafka or Kubernetes has the names already is for the caller to ask. */
export function decideUser(
  user: DeclaredUser,
  { installation, ledger, quotas }: Observed,
): UserEntry | Problem {
  const { namespace, name, kafkaName, kubernetesNamespace, secretName } = user;
  // Nothing then sets the name apart from a login that Kafka knows by other means, and that it would impersonate.
  if (installation.topicPrefix === "" && !mayReach(installation, kubernetesNamespace, kafkaName, "Adopt"))
    return new Problem(
      "NotAllowed",
      `spec.users[${name}] would be ${kafkaName}, which may be somebody else's login; have the operator's setting foreignTopics allow that name, with Adopt.`,
    );
  const neighbours = [...ledger.table("user").values()].filter(
    (it) => it.kubernetesNamespace === kubernetesNamespace && topicKey(it) !== topicKey(user),
  );
  const holder = neighbours.find((it) => it.secretName === secretName);
  if (holder !== undefined)
    return userConflict(
      user,
      `The Secret ${secretName} is for the user ${holder.kafkaName}`,
      "choose another secretName",
    );
  const [entry, limit] = [ledger.user(user), quotas.limitOf(kubernetesNamespace, "users")];
  if (entry === undefined && neighbours.length >= limit)
    return quotaExceeded(kubernetesNamespace, "users", limit, `${name} would make ${neighbours.length + 1}`);
  return entry ?? { namespace, name, kafkaName, kubernetesNamespace, secretName, quotaNames: [] };
}

/**
 * A user's own quota replaces Kafka's default, so it must never be higher. One that somebody else has set for this
 * user is the platform's word, and stays.
 */
export function decideRates(
  { name, kafkaName, kubernetesNamespace, quotas: asked }: DeclaredUser,
  { quotaNames }: UserEntry,
  quotas: Quotas,
  inKafka: ClientQuotas = { defaults: {}, users: new Map() },
): { rates: Rates; problem: Problem | undefined } {
  const rates: Rates = {};
  let problem: Problem | undefined;
  for (const rate of RATES) {
    const wanted = asked?.[rate];
    const exceeded = (fact: string): Problem =>
      new Problem("QuotaExceeded", `spec.users[${name}] asks for a ${rate} of ${wanted}, and ${fact}.`);
    const imposed = quotaNames.includes(rate) ? undefined : inKafka.users.get(kafkaName)?.[rate];
    if (imposed !== undefined) {
      if ((wanted ?? imposed) !== imposed)
        problem ??= exceeded(`somebody has set ${imposed} for it in Kafka; remove it here or there`);
      continue;
    }
    const limit = Math.max(1, quotas.limitOf(kubernetesNamespace, rate));
    const standing = inKafka.defaults[rate] ?? Infinity;
    if (wanted !== undefined || limit < standing) rates[rate] = Math.min(wanted ?? limit, limit, standing);
    if (wanted === undefined || wanted === rates[rate]) continue;
    problem ??=
      limit <= standing
        ? quotaExceeded(kubernetesNamespace, rate, limit, `spec.users[${name}] asks for ${wanted}`)
        : exceeded(`Kafka's default quota is ${standing}; ask for less, or have that raised`);
  }
  return { rates, problem };
}
