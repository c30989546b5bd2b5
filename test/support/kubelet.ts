import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Daemon } from "../stack/daemon.ts";
import { PROGRAM } from "../stack/millrace.ts";
import { freePort, HOST } from "../stack/ports.ts";
import { tool } from "../stack/tools.ts";
import type { World } from "./world.ts";

export interface RunningPod {
  name: string;
  component: string;
  serviceAccount: string;
  process: Daemon;
  /** By the name of the container's port. */
  addresses: Record<string, string>;
  ready?: boolean;
  stopping?: Promise<void>;
}

const pathOf = ({ metadata }, kind = "pods", name = metadata.name) =>
  `/api/v1/namespaces/${metadata.namespace}/${kind}/${name}`;

/**
 * Stands in for the kubelet, under the real controllers and admission. Each pod becomes a local process with the
 * container's arguments, variables and volumes, and a token of its ServiceAccount. Its probes decide its status.
 * Nothing is restarted, so a crash shows.
 */
export class Kubelet {
  /** Every pod that has run, by UID. */
  readonly history = new Map<string, RunningPod>();
  readonly #world: World;
  readonly #stop = new AbortController();
  #loop: Promise<void>;

  constructor(world: World) {
    this.#world = world;
  }

  get pods(): RunningPod[] {
    return [...this.history.values()].filter(({ stopping }) => !stopping);
  }

  start(): void {
    this.#world.kubernetes.startControllers(
      ...[
        "clusterrole-aggregation",
        "deployment",
        "replicaset",
        "statefulset",
        "disruption",
        "pvc-protection",
      ],
    );
    this.#loop = (async () => {
      for (; !this.#stop.signal.aborted; await sleep(200)) {
        const { items } = await this.#world.kube.call("GET", "/api/v1/pods");
        // A pod can change or go between the list and a write. The next round sees what became of it.
        await Promise.all(items.map((pod) => this.#sync(pod).catch((error) => console.log(error.message))));
      }
    })();
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#loop;
    await Promise.allSettled(this.history.values().map(({ stopping }) => stopping));
  }

  async #sync(pod): Promise<void> {
    const { kube } = this.#world;
    const { uid, name, deletionTimestamp } = pod.metadata;
    const running = this.history.get(uid);
    if (deletionTimestamp) {
      const remove = () => kube.call("DELETE", `${pathOf(pod)}?gracePeriodSeconds=0`);
      if (running) running.stopping ??= running.process.stop().then(remove);
      else await remove();
    } else if (!pod.spec.nodeName) {
      // Until it is bound, a pod is deleted without waiting for its process.
      await kube.call("POST", `${pathOf(pod)}/binding`, { metadata: { name }, target: { name: "local" } });
    } else if (running) await this.#probe(pod, running);
    else this.history.set(uid, await this.#launch(pod));
  }

  async #launch(pod): Promise<RunningPod> {
    const [container] = pod.spec.containers;
    const folder = join(this.#world.folder, "pods", pod.metadata.uid);
    mkdirSync(folder, { recursive: true });

    const local: [inPod: string, here: string][] = [];
    for (const { name, mountPath } of container.volumeMounts) {
      const volume = pod.spec.volumes.find((it) => it.name === name);
      local.push([mountPath, await this.#mount(pod, volume, join(folder, name))]);
    }
    const addresses = {};
    for (const { name, containerPort } of container.ports) {
      addresses[name] = `${HOST}:${await freePort()}`;
      local.push([`0.0.0.0:${containerPort}`, addresses[name]]);
    }
    const env = { KUBECONFIG: await this.#kubeconfig(pod, folder) };
    for (const { name, value = "" } of container.env) {
      const [inPod, here] = local.find(([inPod]) => value === inPod || value.startsWith(`${inPod}/`)) ?? [];
      if (!inPod && /^(\/|0\.0\.0\.0:)/.test(value))
        throw new Error(`${value} is no volume or port of the pod.`);
      env[name] = inPod ? here + value.slice(inPod.length) : value;
    }

    // A daemon is known by its folder's appearing in its arguments.
    symlinkSync(PROGRAM, join(folder, "main.js"));
    const process = new Daemon(folder, pod.metadata.name);
    process.start(tool("node"), [join(folder, "main.js"), ...container.args], env);
    const component = pod.metadata.labels["app.kubernetes.io/component"];
    return { name: process.name, component, serviceAccount: pod.spec.serviceAccountName, process, addresses };
  }

  async #mount(pod, { secret, persistentVolumeClaim: claim }, own: string): Promise<string> {
    const folder = claim ? join(this.#world.folder, "claims", claim.claimName) : own;
    mkdirSync(folder, { recursive: true });
    if (secret) {
      const { data } = await this.#world.kube.call("GET", pathOf(pod, "secrets", secret.secretName));
      const items = secret.items ?? Object.keys(data).map((key) => ({ key, path: key }));
      for (const { key, path } of items) writeFileSync(join(folder, path), data[key], "base64");
    }
    return folder;
  }

  async #kubeconfig(pod, folder: string): Promise<string> {
    const account = pathOf(pod, "serviceaccounts", pod.spec.serviceAccountName);
    const { status } = await this.#world.kube.call("POST", `${account}/token`, { spec: {} });
    const config = JSON.parse(readFileSync(this.#world.kubernetes.kubeconfig(), "utf8"));
    config.users[0].user = { token: status.token };
    writeFileSync(join(folder, "kubeconfig"), JSON.stringify(config), { mode: 0o600 });
    return join(folder, "kubeconfig");
  }

  async #probe(pod, running: RunningPod): Promise<void> {
    const { startupProbe, livenessProbe, readinessProbe } = pod.spec.containers[0];
    const passes = ({ httpGet: { port, path } }) =>
      fetch(`http://${running.addresses[port]}${path}`, { signal: AbortSignal.timeout(10_000) }).then(
        async (response) => (await response.text(), response.ok),
        () => false,
      );
    const probes = running.ready ? [readinessProbe] : [startupProbe, livenessProbe, readinessProbe];
    const ready = (await Promise.all(probes.map(passes))).every(Boolean);
    if (ready === running.ready) return;
    const condition = { type: "Ready", status: ready ? "True" : "False", lastTransitionTime: new Date() };
    const body = { status: { phase: "Running", conditions: [condition] } };
    await this.#world.kube.call("PATCH", `${pathOf(pod)}/status`, body, "application/merge-patch+json");
    running.ready = ready;
  }
}
