import type { Metadata } from "../api/kinds.ts";
import { ignoring, NOT_FOUND, pathOf, type Kube } from "./client.ts";

export interface Secret {
  metadata: Metadata;
  type?: string;
  /** In base64. */
  data?: Record<string, string>;
}

/** The Secrets of one Kubernetes namespace, by name only. Nothing here lists them. */
export class Secrets {
  readonly #kube: Kube;
  readonly #namespace: string;

  constructor(kube: Kube, namespace: string) {
    this.#kube = kube;
    this.#namespace = namespace;
  }

  get(name: string): Promise<Secret | undefined> {
    return this.#kube.request<Secret>("GET", this.#pathOf(name)).catch(ignoring(NOT_FOUND));
  }

  create(secret: object): Promise<Secret> {
    return this.#kube.request("POST", this.#pathOf(), { body: secret });
  }

  /** This and `delete` fail with a conflict unless the server still holds that version. */
  update(secret: Secret): Promise<Secret> {
    return this.#kube.request("PUT", this.#pathOf(secret.metadata.name), { body: secret });
  }

  async delete({ metadata: { name, uid, resourceVersion } }: Secret): Promise<void> {
    const body = { preconditions: { uid, resourceVersion } };
    await this.#kube.request("DELETE", this.#pathOf(name), { body }).catch(ignoring(NOT_FOUND));
  }

  #pathOf(...name: string[]): string {
    return pathOf("v1", "secrets", this.#namespace, ...name);
  }
}
