import { RECONCILE_ANNOTATION, type Resource } from "../api/kinds.ts";
import { REASONS, type Outcome } from "../api/reasons.ts";
import type { Condition, Status } from "../api/status.ts";
import { sameJson } from "../runtime/json.ts";
import type { Report } from "./controller.ts";

const MAX_MESSAGE_LENGTH = 4096;

export function readyCondition(status: Status | undefined): Condition | undefined {
  return status?.conditions?.find(({ type }) => type === "Ready");
}

/** The status that a report gives a resource. The same report always gives the same status. */
export function statusFor({ metadata, status: previous }: Resource, report: Report, now: number): Status {
  const observedGeneration = metadata.generation ?? 0;
  const earlier = (type: string): Condition | undefined =>
    previous?.conditions?.find((it) => it.type === type);
  const condition = (
    type: string,
    holds: boolean,
    { reason, message }: Pick<Condition, "reason" | "message">,
  ): Condition => {
    const status = holds ? "True" : "False";
    const before = earlier(type);
    const lastTransitionTime =
      before?.status === status
        ? before.lastTransitionTime
        : new Date(now).toISOString().replace(/\.\d+/, "");
    const text = message.slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
    return { type, status, reason, message: text, observedGeneration, lastTransitionTime };
  };

  const { outcome, fields, protection } = report;
  const { phase } = REASONS[outcome.reason];
  const flag = (type: string, holds: boolean): Condition =>
    condition(type, holds, holds ? outcome : unexplained(outcome));
  const kept = fields === undefined ? earlier("WriteProtected") : undefined;
  const writeProtected = protection
    ? condition("WriteProtected", protection.reason === "Protected", protection)
    : kept;
  return {
    ...(fields ?? previous),
    observedGeneration,
    lastHandledReconcileAt: metadata.annotations?.[RECONCILE_ANNOTATION],
    conditions: [
      condition("Ready", phase === "ready", outcome),
      flag("Reconciling", phase === "waiting"),
      flag("Stalled", phase === "stalled"),
      ...(writeProtected ? [writeProtected] : []),
    ],
  };
}

/** Watermarks follow the clock and state expires with them, in a quiet installation too. That alone is worth no write. */
export function differsEnough(before: Status | undefined, after: Status, gist?: Report["gist"]): boolean {
  if (gist !== undefined) {
    const moving = { records: undefined, watermark: undefined, stages: undefined };
    return !sameJson(
      { ...before, ...moving, gist: gist(before ?? {}) },
      { ...after, ...moving, gist: gist(after) },
    );
  }
  const steady = ({ watermark, stages, ...rest }: Partial<Status> = {}): object => ({
    ...rest,
    heldBy: watermark?.heldBy,
    stages: stages?.map((stage) => ({
      ...stage,
      ...{ stateBytes: undefined, oldestWaiting: undefined },
      watermark: stage.watermark?.heldBy,
    })),
  });
  return !sameJson(steady(before), steady(after));
}

/** Those that deserve an Event. */
export function newWarnings(
  before: Status | undefined,
  after: Status | undefined,
): NonNullable<Status["warnings"]> {
  return after?.warnings?.filter((warning) => !before?.warnings?.some((it) => sameJson(it, warning))) ?? [];
}

const unexplained = ({ reason }: Outcome): Outcome => ({ reason, message: "" });

/** Whether the change deserves an Event. `Pending` is on the way to every other outcome, and does not. */
export function isTransition(before: Status | undefined, after: Status): boolean {
  const reason = readyCondition(after)?.reason;
  const changed =
    reason !== readyCondition(before)?.reason || after.observedGeneration !== before?.observedGeneration;
  return changed && reason !== "Pending";
}
