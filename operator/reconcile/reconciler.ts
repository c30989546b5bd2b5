import {
  describeRef,
  describeSpecError,
  FINALIZER,
  RECONCILE_ANNOTATION,
  refOf,
  type Resource,
  type ResourceRef,
} from "../api/kinds.ts";
import { Problem, REASONS } from "../api/reasons.ts";
import type { Kube } from "../kube/client.ts";
import { Informer, keyOf } from "../kube/informer.ts";
import { Resources } from "../kube/resources.ts";
import { sameJson } from "../runtime/json.ts";
import { describeError, type Log } from "../runtime/log.ts";
import type { Clock } from "../runtime/time.ts";
import type { Controller, Report, Request } from "./controller.ts";
import type { LoopMetrics } from "./metrics.ts";
import type { Requeue } from "./queue.ts";
import { differsEnough, isTransition, newWarnings, readyCondition, statusFor } from "./status.ts";

/** Work that the spec has asked for, and so no warning. */
const ASKED_FOR = ["Replacing", "Replaying"];

export interface ReconcilerDeps {
  kube: Kube;
  log: Log;
  clock: Clock;
  metrics: LoopMetrics;
  /** What to tell users of an error that a controller threw. */
  explain: (error: unknown) => Problem;
  /** False once this process has lost the lead, and with it the right to write. */
  mayWrite: () => boolean;
}

interface Listeners {
  /** The resource calls for a reconcile. */
  onChange: (resource: Resource) => void;
  /** The reason of its Ready condition has changed. */
  onOutcome: (resource: Resource) => void;
}

/** Takes the resources of one kind through a reconcile. It is the one writer of their finalizer and status. */
export class Reconciler {
  readonly informer: Informer<Resource>;
  readonly #deps: ReconcilerDeps;
  readonly #controller: Controller;
  readonly #client: Resources;
  readonly #declarations = new Map<string, { version: string; declared: unknown }>();

  constructor(deps: ReconcilerDeps, controller: Controller, { onChange, onOutcome }: Listeners) {
    this.#deps = deps;
    this.#controller = controller;
    this.#client = new Resources(deps.kube, controller.kind);
    this.informer = new Informer(deps.kube, this.#client, (before, after) => {
      const resource = after ?? before;
      if (resource === undefined) return;
      if (!sameJson(intentOf(before), intentOf(after))) onChange(resource);
      if (readyCondition(before?.status)?.reason !== readyCondition(after?.status)?.reason)
        onOutcome(resource);
    });
  }

  async reconcile(key: string, dependOn: Request<unknown>["dependOn"]): Promise<Requeue> {
    let resource = this.informer.get(key);
    if (resource === undefined || !this.#deps.mayWrite()) return void this.#declarations.delete(key);
    const deleting = resource.metadata.deletionTimestamp !== undefined;
    if (!resource.metadata.finalizers?.includes(FINALIZER)) {
      if (deleting) return undefined;
      // The finalizer comes before any claim, or a deletion could leave one behind unseen.
      resource = await this.#setFinalizer(resource, true);
      if (resource === undefined) return "backoff";
    }

    const startedAt = performance.now();
    const { report, threw } = await this.#attempt(resource, deleting, dependOn);
    this.#deps.metrics.reconciled(
      resource.kind,
      report?.outcome.reason ?? "Deleted",
      (performance.now() - startedAt) / 1000,
    );
    if (!this.#deps.mayWrite()) return undefined;
    if (report === undefined) return (await this.#setFinalizer(resource, false)) ? undefined : "backoff";

    await this.#writeStatus(resource, report);
    const afterMs = report.outcome instanceof Problem ? report.outcome.retryAfterMs : undefined;
    return threw ? "backoff" : afterMs === undefined ? undefined : { afterMs };
  }

  /** There is no report when a deletion has finished. */
  async #attempt(
    resource: Resource,
    deleting: boolean,
    dependOn: Request<unknown>["dependOn"],
  ): Promise<{ report: Report | undefined; threw?: true }> {
    const { metadata, status } = resource;
    const waits = ({ reason, message, retryAfterMs }: Problem): Report => ({
      outcome: new Problem(reason, deleting ? `The deletion is waiting. ${message}` : message, retryAfterMs),
    });
    try {
      const declared = this.#declare(resource);
      const forced = metadata.annotations?.[RECONCILE_ANNOTATION] !== status?.lastHandledReconcileAt;
      const request = {
        ref: refOf(resource),
        generation: metadata.generation ?? 0,
        annotations: metadata.annotations ?? {},
        declared,
        forced,
        dependOn,
      };
      const isUnreadable = declared instanceof Problem;
      if (!deleting)
        return { report: isUnreadable ? { outcome: declared } : await this.#controller.reconcile(request) };
      const waitedMs = this.#deps.clock() - Date.parse(metadata.deletionTimestamp ?? "");
      const problem = await (isUnreadable
        ? this.#controller.abandon({ ...request, declared: undefined }, waitedMs)
        : this.#controller.finalize(request, waitedMs));
      return { report: problem && waits(problem) };
    } catch (error) {
      const problem = this.#deps.explain(error);
      if (problem.reason === "InternalError" && this.#deps.mayWrite()) {
        const stack = error instanceof Error ? error.stack : undefined;
        this.#deps.log.error({ resource: describeRef(refOf(resource)), stack }, "A reconcile failed");
      }
      return { report: waits(problem), threw: true };
    }
  }

  #declare(resource: Resource): unknown {
    const { metadata, spec } = resource;
    const version = `${metadata.uid} ${metadata.generation ?? 0}`;
    const cached = this.#declarations.get(keyOf(metadata));
    if (cached?.version === version) return cached.declared;
    const declared = this.#declareAfresh(refOf(resource), spec);
    this.#declarations.set(keyOf(metadata), { version, declared });
    return declared;
  }

  /** A spec that makes `declare` throw would do so at every try, and so could never be deleted. */
  #declareAfresh(ref: ResourceRef, spec: unknown): unknown {
    const parsed = this.#controller.kind.spec.safeParse(spec);
    if (!parsed.success)
      return new Problem(
        "InvalidConfig",
        `${describeSpecError(parsed.error)} Are the CRDs from this release?`,
      );
    try {
      return this.#controller.declare(ref, parsed.data);
    } catch (error) {
      const stack = error instanceof Error ? error.stack : undefined;
      this.#deps.log.error({ resource: describeRef(ref), stack }, "A spec cannot be compiled");
      return new Problem(
        "InternalError",
        `The spec cannot be compiled: ${describeError(error)}; edit it, and report this.`,
      );
    }
  }

  async #setFinalizer(resource: Resource, present: boolean): Promise<Resource | undefined> {
    const others = (resource.metadata.finalizers ?? []).filter((name) => name !== FINALIZER);
    const updated = await this.#client.setFinalizers(resource, present ? [...others, FINALIZER] : others);
    if (updated !== undefined && present) this.informer.remember(updated);
    return updated;
  }

  async #writeStatus(resource: Resource, report: Report): Promise<void> {
    const status = statusFor(resource, report, this.#deps.clock());
    if (!differsEnough(resource.status, status, report.gist)) return;
    const updated = await this.#client.setStatus(resource, status);
    if (updated === undefined) return;
    this.informer.remember(updated);
    if (isTransition(resource.status, status)) {
      const { reason } = report.outcome;
      const normal = ["ready", "suspended"].includes(REASONS[reason].phase) || ASKED_FOR.includes(reason);
      await this.#announce(resource, normal, reason, readyCondition(status)?.message ?? "");
    }
    // An older CRD drops them, and they would be new at every reconcile.
    for (const { reason, message } of newWarnings(resource.status, updated.status))
      await this.#announce(resource, false, reason, message);
  }

  async #announce(resource: Resource, normal: boolean, reason: string, message: string): Promise<void> {
    const { log } = this.#deps;
    log[normal ? "info" : "warn"]({ resource: describeRef(refOf(resource)), reason }, message);
    // A Kubernetes namespace that is being deleted takes no Events, and the status has said it already.
    await this.#client
      .addEvent(resource, normal ? "Normal" : "Warning", reason, message)
      .catch((error: unknown) => {
        log.debug({ error: describeError(error) }, "Cannot record an Event");
      });
  }
}

/** What users can change that calls for a reconcile. Our own writes of status and finalizer do not. */
function intentOf(resource: Resource | undefined): unknown[] {
  const { uid, generation, deletionTimestamp, annotations } = resource?.metadata ?? {};
  return [uid, generation, deletionTimestamp, annotations?.[RECONCILE_ANNOTATION]];
}
