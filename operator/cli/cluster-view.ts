/** The resources in a cluster, with what the operator has made of them. It needs only the right to list them. */
import type { DerivedSpec } from "../api/derived.ts";
import { formatsIn, type TopicFormats } from "../api/formats.ts";
import { DERIVED_KINDS, KINDS, NAMESPACE, type Resource } from "../api/kinds.ts";
import type { Status } from "../api/status.ts";
import { FORBIDDEN, ignoring, Kube, KubeError, NOT_FOUND } from "../kube/client.ts";
import { chooseCluster } from "../kube/kubeconfig.ts";
import { Resources } from "../kube/resources.ts";
import { outputOf } from "../plan/declare-pipeline.ts";
import { kindHeldBy, type TopicKind, type TopicRef } from "../plan/definition.ts";

export interface KubeOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  allNamespaces?: boolean;
}

export interface Health {
  ready: "True" | "False" | "Unknown";
  reason: string;
  message: string;
}

/** A topic that a resource declares. It has no Kafka name until the operator has made it. */
export interface ListedTopic extends TopicRef {
  kafkaName: string | undefined;
  kind: TopicKind;
  formats: TopicFormats | undefined;
  resource: Resource;
}

export class ClusterView {
  /** Undefined for all of them. */
  readonly kubernetesNamespace: string | undefined;
  readonly #kube: Kube;
  readonly #server: string;
  readonly #isConfined: boolean;

  constructor({ kubeconfig, context, namespace: given, allNamespaces }: KubeOptions) {
    const { config, namespace, server } = chooseCluster(kubeconfig, context);
    this.kubernetesNamespace = allNamespaces ? undefined : given || namespace;
    this.#kube = new Kube(config);
    this.#server = server;
    this.#isConfined = given !== undefined || allNamespaces === true;
  }

  /** For messages. */
  get scope(): string {
    return this.kubernetesNamespace === undefined
      ? "the cluster"
      : `the Kubernetes namespace ${this.kubernetesNamespace}`;
  }

  list(): Promise<Resource[]> {
    return this.#list(this.kubernetesNamespace);
  }

  /** Those of the whole cluster or, if RBAC forbids that, of these Kubernetes namespaces. */
  async listWidest(namespaces: string[]): Promise<{ resources: Resource[]; isWhole: boolean }> {
    const whole = await this.#list(undefined).catch(ignoring(FORBIDDEN));
    if (whole !== undefined) return { resources: whole, isWhole: true };
    const lists = await Promise.all(Array.from(new Set(namespaces), (namespace) => this.#list(namespace)));
    return { resources: lists.flat(), isWhole: false };
  }

  /** Looks in the context's Kubernetes namespace and then, unless `-n` or RBAC forbids it, in all. */
  async search<Found>(
    find: (resources: Resource[]) => Found[],
  ): Promise<{ found: Found[]; among: Resource[] }> {
    let among: Resource[] | undefined;
    let refusal: unknown;
    for (const scope of this.#isConfined
      ? [this.kubernetesNamespace]
      : [this.kubernetesNamespace, undefined]) {
      try {
        among = await this.#list(scope);
        if (find(among).length > 0) break;
      } catch (error) {
        if (!(error instanceof KubeError && error.status === FORBIDDEN)) throw error;
        refusal ??= error;
      }
    }
    if (among === undefined) throw refusal;
    return { found: find(among), among };
  }

  async #list(namespace: string | undefined): Promise<Resource[]> {
    try {
      return (
        await Promise.all(KINDS.map((kind) => new Resources(this.#kube, kind).listWhole(namespace)))
      ).flat();
    } catch (error) {
      if (!(error instanceof KubeError)) throw error;
      if (error.status === 0)
        throw new KubeError(0, `No answer from the API server at ${this.#server}`, error.cause);
      if (error.status !== NOT_FOUND) throw error;
      throw new KubeError(
        NOT_FOUND,
        `${this.#server} has no Millrace CRDs; install Millrace, or choose another --context.`,
      );
    }
  }
}

/** A status of an earlier generation says nothing of the present spec. */
export function healthOf({ metadata, status }: Resource): Health {
  const condition = status?.conditions?.find(({ type }) => type === "Ready");
  if (condition !== undefined && status?.observedGeneration === metadata.generation)
    return { ready: condition.status, reason: condition.reason, message: condition.message };
  return {
    ready: "Unknown",
    reason: "Pending",
    message: "The operator has not seen this spec yet; if that lasts, check that it runs.",
  };
}

export function derivedSpecOf({ kind, spec }: Resource): DerivedSpec | undefined {
  return DERIVED_KINDS.find((it) => it.kind === kind)?.spec.safeParse(spec).data;
}

function factsIn(topic: Status["topic"]): Pick<ListedTopic, "kafkaName" | "kind" | "formats"> {
  return { kafkaName: topic?.kafkaName, kind: kindHeldBy(topic ?? {}), formats: formatsIn(topic ?? {}) };
}

export function topicsOf(resource: Resource): ListedTopic[] {
  const { name } = resource.metadata;
  const spec = derivedSpecOf(resource);
  if (spec !== undefined) return [{ ...outputOf(name, spec), ...factsIn(resource.status?.topic), resource }];
  if (resource.kind !== NAMESPACE.kind) return [];
  const made = new Map(resource.status?.topics?.map((topic) => [topic.name, topic]));
  const declared = NAMESPACE.spec.safeParse(resource.spec).data?.topics?.map((topic) => topic.name) ?? [];
  return [...new Set([...declared, ...made.keys()])].map((topic) => ({
    namespace: name,
    name: topic,
    ...factsIn(made.get(topic)),
    resource,
  }));
}
