import { API_VERSION, type Kind, type Resource } from "../api/kinds.ts";
import type { Status } from "../api/status.ts";
import { CONFLICT, ignoring, KubeError, NOT_FOUND, pathOf, type Kube } from "./client.ts";
import type { Collection, Page } from "./informer.ts";

const PAGE_SIZE = 500;
/** The API server's answer to a JSON Patch whose test fails, and also to a status that it finds invalid. */
const UNPROCESSABLE = 422;
const MAX_EVENT_LENGTH = 1024;

/** The resources of one kind, in every Kubernetes namespace. */
export class Resources implements Collection<Resource> {
  readonly name: string;
  readonly path: string;
  readonly #kube: Kube;
  readonly #kind: Kind;

  constructor(kube: Kube, kind: Kind) {
    this.name = kind.plural;
    this.path = pathOf(API_VERSION, kind.plural);
    this.#kube = kube;
    this.#kind = kind;
  }

  list(continuation?: string, namespace?: string): Promise<Page<Resource>> {
    const query = { limit: String(PAGE_SIZE), continue: continuation };
    return this.#kube.request("GET", this.#pathOf(namespace), { query });
  }

  /** Every page, of one Kubernetes namespace or of all. */
  async listWhole(namespace: string | undefined): Promise<Resource[]> {
    const items: Resource[] = [];
    let continuation: string | undefined;
    do {
      const page = await this.list(continuation, namespace);
      items.push(...page.items);
      continuation = page.metadata.continue;
    } while (continuation);
    return items;
  }

  /** Returns nothing if it was there already. */
  createIfAbsent(
    namespace: string,
    name: string,
    annotations?: Record<string, string>,
  ): Promise<Resource | undefined> {
    const body = { apiVersion: API_VERSION, kind: this.#kind.kind, metadata: { name, annotations } };
    return this.#kube.request<Resource>("POST", this.#pathOf(namespace), { body }).catch(ignoring(CONFLICT));
  }

  /** Returns nothing if there is no such resource. */
  annotate(
    namespace: string,
    name: string,
    annotations: Record<string, string>,
  ): Promise<Resource | undefined> {
    const body = { metadata: { annotations } };
    return this.#kube
      .request<Resource>("PATCH", this.#pathOf(namespace, name), { body })
      .catch(ignoring(NOT_FOUND));
  }

  /** Deletes this very resource, and none that has taken its name. Returns whether it was still there. */
  async delete({ metadata: { namespace, name, uid } }: Resource): Promise<boolean> {
    const deleting = this.#kube.request("DELETE", this.#pathOf(namespace, name), {
      body: { preconditions: { uid } },
    });
    return (await deleting.catch(ignoring(NOT_FOUND, CONFLICT))) !== undefined;
  }

  /** Returns nothing if the resource has changed or gone since it was read. */
  setFinalizers({ metadata }: Resource, finalizers: string[]): Promise<Resource | undefined> {
    const { namespace, name, resourceVersion } = metadata;
    const body = { metadata: { resourceVersion, finalizers } };
    return this.#kube
      .request<Resource>("PATCH", this.#pathOf(namespace, name), { body })
      .catch(ignoring(CONFLICT, NOT_FOUND));
  }

  /** Replaces the whole status. Returns nothing if the resource has gone, or another has taken its name. */
  async setStatus(
    { metadata: { namespace, name, uid } }: Resource,
    status: Status,
  ): Promise<Resource | undefined> {
    const body = [
      { op: "test", path: "/metadata/uid", value: uid },
      { op: "add", path: "/status", value: status },
    ];
    try {
      return await this.#kube.request<Resource>("PATCH", this.#pathOf(namespace, name, "status"), { body });
    } catch (error) {
      const code = error instanceof KubeError ? error.status : undefined;
      if (code === NOT_FOUND || (code === UNPROCESSABLE && (await this.#uidOf(namespace, name)) !== uid))
        return undefined;
      throw error;
    }
  }

  /** By a list, which the operator has the right to. */
  async #uidOf(namespace: string, name: string): Promise<string | undefined> {
    const query = { fieldSelector: `metadata.name=${name}` };
    const { items } = await this.#kube.request<Page<Resource>>("GET", this.#pathOf(namespace), { query });
    return items[0]?.metadata.uid;
  }

  async addEvent(
    resource: Resource,
    type: "Normal" | "Warning",
    reason: string,
    message: string,
  ): Promise<void> {
    const { namespace, name, uid } = resource.metadata;
    const now = new Date();
    const body = {
      metadata: { generateName: `${name.slice(0, 50).replace(/[.-]+$/, "")}-` },
      involvedObject: { apiVersion: API_VERSION, kind: resource.kind, namespace, name, uid },
      type,
      reason,
      message: message.slice(0, MAX_EVENT_LENGTH),
      source: { component: "millrace" },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    await this.#kube.request("POST", pathOf("v1", "events", namespace), { body });
  }

  #pathOf(namespace: string | undefined, ...item: string[]): string {
    return pathOf(API_VERSION, this.name, namespace, ...item);
  }
}
