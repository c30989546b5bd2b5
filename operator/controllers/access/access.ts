import type { Problem, Protection } from "../../api/reasons.ts";
import { createAcls, deleteAcls, describeAcl, listAcls, type Acl } from "../../kafka/admin/acls.ts";
import type { Cluster } from "../../kafka/cluster.ts";
import { KafkaError } from "../../kafka/errors.ts";
import { remove, type Change } from "../../ledger/changes.ts";
import type { AclEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import type { LedgerState } from "../../ledger/state.ts";
import { coalesce } from "../../runtime/coalesce.ts";
import { sleep } from "../../runtime/time.ts";
import type { Quotas } from "../quotas.ts";
import { subject } from "../subjects.ts";
import { aclsOverQuota } from "./acl-quota.ts";
import { desiredAcls, type AclPolicy } from "./desired-acls.ts";

const VISIBILITY_CHECKS = 10;

export interface AccessDeps extends AclPolicy {
  cluster: Cluster;
  /** The principals that are Millrace's own, as far as the settings tell. */
  ownPrincipals: string[];
  /** How long a listing of the ACLs is trusted. */
  maxAgeMs: number;
  quotas: Quotas;
  wake: (subject: string) => void;
}

/** Keeps Kafka's ACLs equal to what the ledger calls for, and removes none that Millrace did not make. */
export class Access {
  readonly #deps: AccessDeps;
  #observed: Map<string, Acl> | "no authorizer" | "denied" = "denied";
  #observedAt = -Infinity;
  /** Those that the last listing looked for. */
  #principals = new Set<string>();
  #topicAcls: { literal: Map<string, Acl[]>; prefixed: Acl[] } = { literal: new Map(), prefixed: [] };
  #settled: { ledger: LedgerState; revision: number } | undefined;
  /** By Namespace. */
  #failures = new Map<string, KafkaError>();
  #overQuota = new Map<string, Problem>();

  constructor(deps: AccessDeps) {
    this.#deps = deps;
  }

  get enforced(): boolean {
    return this.#observed !== "no authorizer";
  }

  /** Resolves once the ACLs match the ledger. A refusal is thrown only to the Namespaces that it concerns. */
  async settle(session: LedgerSession, namespace: string, forced: boolean): Promise<void> {
    if (forced) this.#observedAt = -Infinity;
    await this.#settleAll(session);
    const failure = this.#failures.get(namespace);
    if (failure !== undefined) throw failure;
  }

  /** As of the last `settle`. */
  quotaProblemOf(namespace: string): Problem | undefined {
    return this.#overQuota.get(namespace);
  }

  /** Lets workers and gateways in before they hear of a topic. A failure is for the resources to report. */
  async grantRoles(session: LedgerSession): Promise<void> {
    if (this.#deps.workerPrincipal ?? this.#deps.gatewayPrincipal)
      await this.#settleAll(session).catch(() => undefined);
  }

  protectionOf(kafkaName: string): Protection {
    if (this.#observed === "no authorizer") {
      return {
        reason: "NoAuthorizer",
        message:
          "The cluster has no authorizer, so any client can write to the topic; set authorizer.class.name on the brokers.",
      };
    }
    if (this.#observed === "denied")
      return {
        reason: "AclsUnreadable",
        message: "Millrace may not list ACLs; grant it Describe on the cluster.",
      };
    const { literal, prefixed } = this.#topicAcls;
    const covering = [
      ...(literal.get(kafkaName) ?? []),
      ...(literal.get("*") ?? []),
      ...prefixed.filter(({ name }) => kafkaName.startsWith(name)),
    ];
    const foreign = covering.filter(
      (acl) => ["Write", "All"].includes(acl.operation) && !this.#deps.ownPrincipals.includes(acl.principal),
    );
    const [first] = foreign.map(describeAcl).sort();
    if (first !== undefined)
      return {
        reason: "ForeignAcl",
        message: `An ACL that Millrace did not make allows ${first}; remove or narrow it.`,
      };
    if (covering.length > 0)
      return {
        reason: "Protected",
        message: `Only Millrace, and Kafka's super users, may write to ${kafkaName}.`,
      };
    // A topic's first ACL, even one for the workers, shuts out an operator that has none.
    return {
      reason: "NoAcl",
      message:
        `No ACL covers ${kafkaName}, so allow.everyone.if.no.acl.found decides who may write; grant Millrace the rights ` +
        "in the security page, on all topics or by its prefixes, and only then set the operator's --worker-principal.",
    };
  }

  readonly #settleAll = coalesce(async (sessions: LedgerSession[]) => {
    const session = sessions.at(-1) as LedgerSession;
    const stale = performance.now() - this.#observedAt > this.#deps.maxAgeMs;
    if (
      stale ||
      this.#settled?.ledger !== session.state ||
      this.#settled.revision !== session.state.revision
    ) {
      this.#settled = undefined;
      const settled = { ledger: session.state, revision: session.state.revision };
      const desired = desiredAcls(session.state, this.#deps);
      const acls = [...desired.values(), ...session.state.table("acl").values()];
      const principals = new Set([...this.#deps.ownPrincipals, ...acls.map((it) => it.principal)]);
      if (stale || !principals.isSubsetOf(this.#principals)) await this.#observe(principals);
      await this.#converge(session, desired);
      this.#settled = settled;
    }
    return sessions.map(() => undefined);
  });

  async #observe(principals = this.#principals): Promise<void> {
    const listed = await listAcls(this.#deps.cluster, principals);
    this.#principals = principals;
    this.#observedAt = performance.now();
    this.#observed =
      typeof listed === "string" ? listed : new Map(listed.map((acl) => [describeAcl(acl), acl]));
    const onTopics = typeof listed === "string" ? [] : listed.filter(({ resource }) => resource === "Topic");
    const literal = Map.groupBy(
      onTopics.filter(({ prefixed }) => !prefixed),
      ({ name }) => name,
    );
    this.#topicAcls = { literal, prefixed: onTopics.filter(({ prefixed }) => prefixed) };
  }

  #has(key: string): boolean {
    return typeof this.#observed !== "string" && this.#observed.has(key);
  }

  async #converge(session: LedgerSession, desired: Map<string, AclEntry>): Promise<void> {
    this.#failures = new Map();
    if (!this.enforced) return;
    // One that is there already and is not in the ledger is someone else's. It is used, and never recorded.
    // One whose entry cannot be read was ours. Its key says all, so it is recorded again, or it could never be withdrawn.
    const isSettled = (key: string): boolean => this.#has(key) && !session.state.unreadable.has(`acl/${key}`);
    const isForeign = (key: string): boolean => isSettled(key) && !session.state.table("acl").has(key);
    const ours = new Map(desired.entries().filter(([key]) => !isForeign(key)));
    const { keys: refused, problems } = aclsOverQuota(session.state, ours, this.#deps.quotas);
    this.#noteOverQuota(problems);
    const missing = new Map(ours.entries().filter(([key]) => !isSettled(key) && !refused.has(key)));
    const withdrawn = new Map(
      session.state
        .table("acl")
        .entries()
        .filter(([key]) => !desired.has(key)),
    );
    if (missing.size + withdrawn.size === 0) return;
    try {
      if (this.#observed === "denied")
        throw new KafkaError("CLUSTER_AUTHORIZATION_FAILED", "It may not list ACLs.");
      await this.#apply(session, missing, withdrawn);
    } catch (error) {
      if (!(error instanceof KafkaError) || error.isPassing || session.failure) {
        this.#observedAt = -Infinity;
        throw error;
      }
      for (const acl of [...missing.values(), ...withdrawn.values()]) this.#blame(acl.namespaces, error);
    }
  }

  #noteOverQuota(problems: Map<string, Problem>): void {
    const before = this.#overQuota;
    this.#overQuota = problems;
    for (const namespace of new Set([...before.keys(), ...problems.keys()]))
      if (before.get(namespace)?.message !== problems.get(namespace)?.message)
        this.#deps.wake(subject.acls(namespace));
  }

  #blame(namespaces: string[], error: KafkaError): void {
    for (const namespace of namespaces) this.#failures.set(namespace, error);
  }

  async #apply(
    session: LedgerSession,
    missing: Map<string, AclEntry>,
    withdrawn: Map<string, AclEntry>,
  ): Promise<void> {
    const { cluster } = this.#deps;
    // Recorded before they are made and forgotten after they are deleted, so that a crash orphans none.
    await session.commit(Array.from(missing, ([key, value]): Change => ({ table: "acl", key, value })));
    const deleted = this.#accepted(withdrawn, await deleteAcls(cluster, [...withdrawn.values()]), (it) => it);
    await session.commit(deleted.map((key) => remove("acl", key)));
    // A reader's principal that Kafka refuses is no fault of the Namespace that shares with it.
    const made = this.#accepted(missing, await createAcls(cluster, [...missing.values()]), (it) =>
      it.slice(0, 1),
    );

    // The controller answers before the brokers have the change, and Ready should mean that it is in force.
    for (let check = 0; check < VISIBILITY_CHECKS; check++) {
      await sleep(20 * check);
      await this.#observe();
      if (made.every((key) => this.#has(key)) && !deleted.some((key) => this.#has(key))) return;
    }
  }

  /** The keys of those that Kafka took. Each refusal goes to the Namespaces that `concerned` picks of its ACL's. */
  #accepted(
    asked: Map<string, AclEntry>,
    refusals: (KafkaError | undefined)[],
    concerned: (namespaces: string[]) => string[],
  ): string[] {
    return [...asked].flatMap(([key, { namespaces }], index) => {
      const refusal = refusals[index];
      if (refusal === undefined) return [key];
      if (refusal.isPassing) throw refusal;
      this.#blame(concerned(namespaces), refusal);
      return [];
    });
  }
}
