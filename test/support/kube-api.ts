import { readFileSync } from "node:fs";
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { condition, PLURALS, type Manifest } from "./resources.ts";

const PATIENCE_MS = 90_000;

export const pathOf = ({ kind, metadata }: Manifest): string =>
  `/apis/millrace.dev/v1alpha1/namespaces/${metadata.namespace}/${PLURALS[kind]}/${metadata.name}`;

/** Polls until `check` stops throwing, and returns its result. */
export async function eventually<Result>(
  check: () => Result | Promise<Result>,
  patienceMs = PATIENCE_MS,
): Promise<Result> {
  for (const deadline = Date.now() + patienceMs; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** An administrator's plain client of the API server. It shares no code with the product. */
export class KubeApi {
  readonly #server: string;
  readonly #token: string;
  readonly #agent: Agent;

  constructor(kubeconfig: string) {
    const { clusters, users } = JSON.parse(readFileSync(kubeconfig, "utf8"));
    this.#server = clusters[0].cluster.server;
    this.#token = users[0].user.token;
    this.#agent = new Agent({
      keepAlive: true,
      maxSockets: 16,
      ca: readFileSync(clusters[0].cluster["certificate-authority"]),
    });
  }

  /** Resolves to nothing on a 404, and throws on any other refusal. */
  async call(method: string, path: string, body?: object, type = "application/json") {
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": type };
    const response = await new Promise<import("node:http").IncomingMessage>((resolve, reject) => {
      request(this.#server + path, { method, headers, agent: this.#agent }, resolve)
        .on("error", reject)
        .end(JSON.stringify(body));
    });
    const reply = await text(response);
    if (response.statusCode === 404) return undefined;
    if (response.statusCode >= 300) throw new Error(JSON.parse(reply).message);
    return response.headers["content-type"].includes("json") ? JSON.parse(reply) : reply;
  }

  async apply(...manifests: Manifest[]): Promise<void> {
    for (const manifest of manifests) {
      const path = `${pathOf(manifest)}?fieldManager=test&force=true`;
      if (!(await this.call("PATCH", path, manifest, "application/apply-patch+yaml")))
        throw new Error(`No ${path}`);
    }
  }

  get(manifest: Manifest) {
    return this.call("GET", pathOf(manifest));
  }

  patch(manifest: Manifest, body: object) {
    return this.call("PATCH", pathOf(manifest), body, "application/merge-patch+json");
  }

  patchStatus(manifest: Manifest, status: object) {
    return this.call("PATCH", `${pathOf(manifest)}/status`, { status }, "application/merge-patch+json");
  }

  /** Waits until the status describes the present generation, with this reason. Returns the resource. */
  until(manifest: Manifest, reason = "Ready") {
    return eventually(async () => {
      const resource = await this.get(manifest);
      const current = resource?.status.observedGeneration === resource?.metadata.generation;
      if (current && condition(resource)?.reason === reason) return resource;
      throw new Error(
        `${manifest.kind} ${manifest.metadata.name} is not ${reason}: ${JSON.stringify(resource?.status)}`,
      );
    });
  }

  /** Applies a manifest, waits for the reason, and returns its message. */
  async applyUntil(manifest: Manifest, reason: string): Promise<string> {
    await this.apply(manifest);
    return condition(await this.until(manifest, reason)).message;
  }

  async applyReady(...manifests: Manifest[]): Promise<void> {
    await this.apply(...manifests);
    for (const manifest of manifests) await this.until(manifest);
  }

  /** Asks for a reconcile by the annotation, and waits for it. */
  async reconcileNow(manifest: Manifest) {
    const stamp = String(performance.now());
    await this.patch(manifest, { metadata: { annotations: { "millrace.dev/reconcile-at": stamp } } });
    return eventually(async () => {
      const resource = await this.get(manifest);
      if (resource.status.lastHandledReconcileAt !== stamp)
        throw new Error("The request is not handled yet.");
      return resource;
    });
  }

  startDeleting(manifest: Manifest) {
    return this.call("DELETE", pathOf(manifest));
  }

  untilGone(manifest: Manifest): Promise<void> {
    return eventually(async () => {
      const resource = await this.get(manifest);
      if (resource)
        throw new Error(`${manifest.metadata.name} is still there: ${JSON.stringify(resource.status)}`);
    });
  }

  async delete(...manifests: Manifest[]): Promise<void> {
    for (const manifest of manifests) await this.startDeleting(manifest);
    for (const manifest of manifests) await this.untilGone(manifest);
  }

  async addKubernetesNamespaces(...names: string[]): Promise<void> {
    for (const name of names) await this.call("POST", "/api/v1/namespaces", { metadata: { name } });
  }

  async eventsOf({ kind, metadata }: Manifest) {
    const selector = `involvedObject.kind=${kind},involvedObject.name=${metadata.name}`;
    const { items } = await this.call(
      "GET",
      `/api/v1/namespaces/${metadata.namespace}/events?fieldSelector=${selector}`,
    );
    return items.toSorted((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
  }

  /** The catalog's ConfigMaps, in order of name. */
  async catalogMaps(home = "millrace") {
    return (
      await this.call("GET", `/api/v1/namespaces/${home}/configmaps?labelSelector=millrace.dev/catalog`)
    ).items;
  }

  async catalog() {
    return JSON.parse((await this.catalogMaps())[0].data["catalog.json"]);
  }

  /** The Kafka names of the catalog's topics, sorted. */
  async catalogNames(): Promise<string[]> {
    return (await this.catalog()).topics.map(({ kafkaName }) => kafkaName).sort();
  }

  /** How many writes the server has taken to our kinds, ConfigMaps and Events, whether or not they changed anything. */
  async writeCount(): Promise<number> {
    const lines = (await this.call("GET", "/metrics")).split("\n");
    const ours =
      /^apiserver_request_total.*(group="millrace.dev"|resource="configmaps"|resource="events").*verb="(POST|PUT|PATCH|APPLY|DELETE)"/;
    return lines
      .filter((line) => ours.test(line))
      .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }
}
