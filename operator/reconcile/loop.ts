import { refOf, type Resource, type ResourceRef } from "../api/kinds.ts";
import { keyOf } from "../kube/informer.ts";
import { describeError } from "../runtime/log.ts";
import { together } from "../runtime/supervise.ts";
import { every } from "../runtime/time.ts";
import { outcomeSubject, type Controller } from "./controller.ts";
import { Dependencies } from "./dependencies.ts";
import { WorkQueue, type Requeue } from "./queue.ts";
import { Reconciler, type ReconcilerDeps } from "./reconciler.ts";
import { readyCondition } from "./status.ts";

/** Reconciles mostly wait, and those that wait together share their requests to Kafka. */
const CONCURRENCY = 64;

const queueKey = ({ kind, metadata }: Resource): string => `${kind} ${keyOf(metadata)}`;

/** A new leader lists everything, and should attend first to what its predecessor never saw. */
const isSeen = ({ metadata, status }: Resource): boolean =>
  status?.observedGeneration === metadata.generation;

/** Reconciles each resource when it changes, when something that it looked at changes, and at each resync. */
export class ReconcileLoop {
  readonly #deps: ReconcilerDeps;
  readonly #reconcilers = new Map<string, Reconciler>();
  readonly #dependencies = new Dependencies();
  readonly #queue = new WorkQueue(CONCURRENCY, (key) => this.#handle(key));

  constructor(deps: ReconcilerDeps) {
    this.#deps = deps;
  }

  /** Every resource, as last seen. */
  resources(): Resource[] {
    return [...this.#reconcilers.values()].flatMap(({ informer }) => informer.all());
  }

  readonly findResource = ({
    kind,
    kubernetesNamespace: namespace,
    name,
  }: ResourceRef): Resource | undefined =>
    this.#reconcilers.get(kind)?.informer.get(keyOf({ namespace, name }));

  readonly wake = (subject: string): void => {
    for (const key of this.#dependencies.dependantsOf(subject)) this.#queue.add(key);
  };

  async run(controllers: Controller[], resyncIntervalMs: number, signal: AbortSignal): Promise<void> {
    const { log, metrics } = this.#deps;
    for (const controller of controllers) {
      const onChange = (resource: Resource): void =>
        this.#queue.add(queueKey(resource), isSeen(resource) ? "routine" : "urgent");
      const onOutcome = (resource: Resource): void => this.wake(outcomeSubject(refOf(resource)));
      this.#reconcilers.set(
        controller.kind.kind,
        new Reconciler(this.#deps, controller, { onChange, onOutcome }),
      );
    }
    const informers = Array.from(this.#reconcilers.values(), ({ informer }) => informer);
    // A decision may rest on a resource's absence, so none is made until every kind has been listed.
    const startIfSynced = (): void => {
      if (informers.every(({ synced }) => synced)) this.#queue.start();
    };
    metrics.gauges = {
      queueDepth: () => this.#queue.depth,
      resources: () =>
        this.resources().map(({ kind, status }) => ({
          kind,
          reason: readyCondition(status)?.reason ?? "Pending",
        })),
    };
    await together(signal, [
      ...informers.map((informer) => (signal: AbortSignal) => informer.run(log, signal, startIfSynced)),
      (signal) => every(resyncIntervalMs, signal, () => this.#resync()),
    ]);
    metrics.gauges = undefined;
    await this.#queue.stop();
  }

  #resync(): void {
    for (const resource of this.resources()) this.#queue.add(queueKey(resource), "routine");
    this.#deps.metrics.resyncs.inc();
  }

  async #handle(key: string): Promise<Requeue> {
    const [kind = "", name = ""] = key.split(" ");
    this.#dependencies.clear(key);
    const dependOn = (...subjects: string[]): void =>
      subjects.forEach((subject) => this.#dependencies.add(key, subject));
    try {
      return await this.#reconcilers.get(kind)?.reconcile(name, dependOn);
    } catch (error) {
      this.#deps.log.warn(
        { resource: key, error: describeError(error) },
        "Cannot update a resource; trying again",
      );
      return "backoff";
    }
  }
}
