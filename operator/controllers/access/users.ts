import type { ResourceRef } from "../../api/kinds.ts";
import { Problem } from "../../api/reasons.ts";
import type { DeclaredUser } from "../../catalog/declare-namespace.ts";
import type { Installation } from "../../catalog/installation.ts";
import { describeAcl, listAllowed } from "../../kafka/admin/acls.ts";
import { credentialOf, listClientQuotas, RATES, setPassword, setRates } from "../../kafka/admin/users.ts";
import type { ClientQuotas } from "../../kafka/admin/users.ts";
import type { Cluster } from "../../kafka/cluster.ts";
import { KafkaError } from "../../kafka/errors.ts";
import { CONFLICT, FORBIDDEN, ignoring, KubeError, type Kube } from "../../kube/client.ts";
import { Secrets, type Secret } from "../../kube/secrets.ts";
import { putUser, remove } from "../../ledger/changes.ts";
import type { UserEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { unreadableUser } from "../../ledger/unreadable.ts";
import { topicKey } from "../../plan/definition.ts";
import { sameJson } from "../../runtime/json.ts";
import { sleep } from "../../runtime/time.ts";
import { kafkaNamesFor } from "../decisions/access.ts";
import { decideRates, decideUser, userConflict } from "../decisions/user.ts";
import { explain } from "../explain.ts";
import type { Quotas } from "../quotas.ts";
import {
  bindingOf,
  emptySecret,
  isFor,
  newPassword,
  passwordIn,
  versionOf,
  type Endpoint,
} from "./binding.ts";

const VISIBILITY_CHECKS = 10;
const RACE_RETRY_MS = 200;

type Listing = () => Promise<ClientQuotas>;

export interface UsersDeps {
  cluster: Cluster;
  kube: Kube;
  installation: Installation;
  quotas: Quotas;
  endpoint: Endpoint;
  ownPrincipals: string[];
}

/**
 * Keeps each user's credential, client quotas and Secret. The Secret is the one place that has the password. A user is
 * recorded before any of them is made and forgotten after all are gone, so that a crash orphans none.
 */
export class Users {
  readonly #deps: UsersDeps;

  constructor(deps: UsersDeps) {
    this.#deps = deps;
  }

  /** Makes these the Namespace's only users. Their ACLs follow from the ledger. */
  async settle(
    session: LedgerSession,
    owner: ResourceRef,
    users: DeclaredUser[],
  ): Promise<(Problem | undefined)[]> {
    const unreadable = unreadableUser(session.state, owner.name);
    if (unreadable !== undefined) return [unreadable];
    const problems: (Problem | undefined)[] = [];
    for (const entry of session.state.usersOf(owner.name)) {
      const isWanted =
        entry.kubernetesNamespace === owner.kubernetesNamespace &&
        users.some(({ name }) => name === entry.name);
      if (!isWanted) problems.push(await this.#remove(session, entry).catch(explainFor(entry, session)));
    }
    let listing: Promise<ClientQuotas> | undefined;
    const clientQuotas: Listing = () => (listing ??= listClientQuotas(this.#deps.cluster));
    for (const user of users)
      problems.push(await this.#ensure(session, user, clientQuotas).catch(explainFor(user, session)));
    return problems;
  }

  /** The rates come before the password and whatever may be wrong with the Secret, so that no user runs unbounded. */
  async #ensure(
    session: LedgerSession,
    user: DeclaredUser,
    clientQuotas: Listing,
  ): Promise<Problem | undefined> {
    const refusal = session.state.user(user) ? undefined : await this.#claim(session, user);
    if (refusal !== undefined) return refusal;
    const overQuota = await this.#ensureRates(session, user, clientQuotas);
    return (await this.#ensureLogin(session, user)) ?? overQuota;
  }

  async #claim(session: LedgerSession, user: DeclaredUser): Promise<Problem | undefined> {
    const secret = await this.#secretOf(user);
    const taken = secret instanceof Problem ? secret : await this.#takenName(session, user);
    const entry = decideUser(user, { ...this.#deps, ledger: session.state });
    if (entry instanceof Problem) return entry;
    if (taken === undefined) await session.commit([putUser(entry)]);
    return taken;
  }

  async #ensureRates(
    session: LedgerSession,
    user: DeclaredUser,
    clientQuotas: Listing,
  ): Promise<Problem | undefined> {
    const { cluster, quotas } = this.#deps;
    const entry = session.state.user(user) as UserEntry;
    // Without quotas, Millrace needs no right to them.
    if (entry.quotaNames.length + Object.keys(decideRates(user, entry, quotas).rates).length === 0)
      return undefined;
    const inKafka = await clientQuotas();
    const { rates, problem } = decideRates(user, entry, quotas, inKafka);
    const quotaNames = RATES.filter((rate) => rate in rates || entry.quotaNames.includes(rate));
    await session.commit([putUser({ ...entry, quotaNames })]);
    const drifted = quotaNames.filter((rate) => rates[rate] !== inKafka.users.get(user.kafkaName)?.[rate]);
    await setRates(cluster, user.kafkaName, drifted, rates);
    await session.commit([putUser({ ...entry, quotaNames: Object.keys(rates) })]);
    return problem;
  }

  async #ensureLogin(session: LedgerSession, user: DeclaredUser): Promise<Problem | undefined> {
    const { cluster, kube, endpoint } = this.#deps;
    const { kafkaName, secretName } = user;
    const [secret, credential] = [await this.#secretOf(user), await credentialOf(cluster, kafkaName)];
    const entry = decideUser(user, { ...this.#deps, ledger: session.state });
    if (entry instanceof Problem) return entry;
    if (secret instanceof Problem) return secret;

    const before = entry.secretName === secretName ? secret : await this.#deleteSecret(entry);
    await session.commit([putUser({ ...entry, secretName })]);
    const password = passwordIn(before) ?? newPassword();
    const data = bindingOf(user, password, kafkaNamesFor(user, session.state), endpoint);
    const secrets = new Secrets(kube, user.kubernetesNamespace);
    let written = secret ?? (await secrets.create({ ...emptySecret(user), data }));
    if (!sameJson(written.data, data)) written = await secrets.update({ ...written, data });
    const isInForce = credential === "SHA-512" && before && versionOf(before) === entry.secretVersion;
    if (!isInForce) await this.#setPassword(kafkaName, password);
    await session.commit([putUser({ ...entry, secretName, secretVersion: versionOf(written) })]);
    return undefined;
  }

  async #secretOf(user: DeclaredUser): Promise<Secret | Problem | undefined> {
    const secret = await new Secrets(this.#deps.kube, user.kubernetesNamespace).get(user.secretName);
    return secret === undefined || isFor(secret, user)
      ? secret
      : userConflict(user, `The Secret ${user.secretName} exists`, "choose another secretName, or delete it");
  }

  /** A login that Kafka knows by a certificate or a token shows only in its ACLs. A password would impersonate it. */
  async #takenName(session: LedgerSession, user: DeclaredUser): Promise<Problem | undefined> {
    const { cluster, ownPrincipals } = this.#deps;
    const principal = `User:${user.kafkaName}`;
    const conflict = (fact: string, remedy = ""): Problem =>
      userConflict(user, `${principal} ${fact}`, `choose another name${remedy}`);
    if (ownPrincipals.includes(principal)) return conflict("is Millrace's own login");
    if ((await credentialOf(cluster, user.kafkaName)) !== "none")
      return conflict("has a credential that Millrace did not make", ", or have that deleted");
    const acls = await listAllowed(cluster, principal);
    if (acls === "denied") throw new KafkaError("CLUSTER_AUTHORIZATION_FAILED", "It may not list ACLs.");
    const isForeign =
      acls !== "no authorizer" &&
      acls.some((it) => it === "other" || !session.state.table("acl").has(describeAcl(it)));
    return isForeign ? conflict("has ACLs that Millrace did not make", ", or have those deleted") : undefined;
  }

  async #remove(session: LedgerSession, entry: UserEntry): Promise<undefined> {
    await this.#setPassword(entry.kafkaName, undefined);
    await setRates(this.#deps.cluster, entry.kafkaName, entry.quotaNames, {});
    // A Kubernetes namespace that is being deleted loses its Roles first. The password is dead by now.
    await this.#deleteSecret(entry).catch(ignoring(FORBIDDEN));
    await session.commit([remove("user", topicKey(entry))]);
  }

  /** Returns what it deleted. */
  async #deleteSecret(entry: UserEntry): Promise<Secret | undefined> {
    const secrets = new Secrets(this.#deps.kube, entry.kubernetesNamespace);
    const secret = await secrets.get(entry.secretName);
    if (secret === undefined || !isFor(secret, entry)) return undefined;
    await secrets.delete(secret);
    return secret;
  }

  /** The controller answers before the brokers have the change, and Ready should mean that it is in force. */
  async #setPassword(name: string, password: string | undefined): Promise<void> {
    const { cluster } = this.#deps;
    const isDone = async (): Promise<boolean> =>
      ((await credentialOf(cluster, name)) === "SHA-512") === !!password;
    await setPassword(cluster, name, password);
    for (let check = 1; check < VISIBILITY_CHECKS && !(await isDone()); check++) await sleep(20 * check);
  }
}

/** One user's failure holds up nothing else, unless it may pass. */
function explainFor(
  { name, kubernetesNamespace }: DeclaredUser | UserEntry,
  session: LedgerSession,
): (error: unknown) => Problem {
  return (error) => {
    const about = `The user ${name}`;
    if (error instanceof KubeError && error.status === CONFLICT)
      return new Problem("Pending", `${about} has a Secret that has just changed.`, RACE_RETRY_MS);
    if (error instanceof KubeError && !error.isOutage) {
      const remedy = `check that the chart's users.namespaces lists ${kubernetesNamespace}`;
      return new Problem("NotAllowed", `${about} cannot have its Secret; ${remedy}. ${error.message}`);
    }
    if (!(error instanceof KafkaError) || error.isPassing || session.failure) throw error;
    if (error.isDenial)
      return new Problem("KafkaDenied", `${about} cannot be changed. ${explain(error).message}`);
    const remedy =
      "Users need Kafka 3.5 or later, or ZooKeeper; otherwise name a login of your own in spec.access.";
    return new Problem("InvalidConfig", `${about} is refused by Kafka: ${error.message} ${remedy}`);
  };
}
