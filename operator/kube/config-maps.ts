import type { Metadata } from "../api/kinds.ts";
import { ignoring, NOT_FOUND, type Kube } from "./client.ts";
import type { Collection, Page } from "./informer.ts";

export interface ConfigMap {
  metadata: Metadata;
  data?: Record<string, string>;
}

/** The ConfigMaps of one Kubernetes namespace that carry one label. */
export class ConfigMaps implements Collection<ConfigMap> {
  readonly name = "configmaps";
  readonly path: string;
  readonly labelSelector: string;
  readonly #kube: Kube;
  readonly #namespace: string;

  constructor(kube: Kube, namespace: string, label: string) {
    this.path = `/api/v1/namespaces/${namespace}/configmaps`;
    this.labelSelector = label;
    this.#kube = kube;
    this.#namespace = namespace;
  }

  list(): Promise<Page<ConfigMap>> {
    const { labelSelector } = this;
    return this.#kube.request(
      this.#kube.core.listNamespacedConfigMap({ namespace: this.#namespace, labelSelector }),
    );
  }

  /** Finds it by name, with the label or without. */
  get(name: string): Promise<ConfigMap | undefined> {
    const reading = this.#kube.core.readNamespacedConfigMap({ namespace: this.#namespace, name });
    return this.#kube.request<ConfigMap>(reading).catch(ignoring(NOT_FOUND));
  }

  /** Compares and swaps: it fails with a conflict unless `current` is still what the server holds. */
  swap(name: string, current: ConfigMap | undefined, data: Record<string, string>): Promise<ConfigMap> {
    const { core } = this.#kube;
    const metadata = {
      name,
      labels: { [this.labelSelector]: "true" },
      resourceVersion: current?.metadata.resourceVersion,
    };
    const target = { namespace: this.#namespace, name, body: { metadata, data } };
    return this.#kube.request(
      current ? core.replaceNamespacedConfigMap(target) : core.createNamespacedConfigMap(target),
    );
  }

  async delete(name: string): Promise<void> {
    const deleting = this.#kube.core.deleteNamespacedConfigMap({ namespace: this.#namespace, name });
    await this.#kube.request(deleting).catch(ignoring(NOT_FOUND));
  }
}
