/** The one pipeline that a Namespace has of its own: `detected_events`, which is `events` without repeats. */
import type { MaterializedTopicSpec } from "../../api/derived.ts";
import type { ResourceRef } from "../../api/kinds.ts";
import { DETECTED_EVENTS, type NamespaceSpec } from "../../api/namespace.ts";
import { Problem } from "../../api/reasons.ts";
import type { Warning } from "../../api/warnings.ts";
import { planOf, resolvePipeline } from "../../catalog/resolver.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { detectedEventsOf, inNamespaceTerms, withNamespaceFields } from "../decisions/derivation.ts";
import { pipelineWarnings } from "../progress/pipeline-warnings.ts";
import type { Services } from "../services.ts";
import { subject } from "../subjects.ts";
import { derive } from "./derive.ts";

/** The Namespace takes events whether or not a worker is running yet, so it does not wait for one. */
export async function ensureDetectedEvents(
  services: Services,
  session: LedgerSession,
  owner: ResourceRef,
  spec: MaterializedTopicSpec,
  dependOn: (...subjects: string[]) => void,
): Promise<Problem | undefined> {
  const output = { namespace: owner.name, name: DETECTED_EVENTS };
  const derivation = detectedEventsOf(owner, spec);
  dependOn(subject.topic(output));
  const problem =
    derivation instanceof Problem ? derivation : await derive(services, session, derivation, dependOn);
  const stored = session.state.pipeline(output);
  if (problem !== undefined || stored === undefined) return problem && inNamespaceTerms(problem);

  dependOn(subject.progress(stored.kafkaName));
  const plan = planOf(session.state, stored);
  const trouble =
    plan instanceof Problem ? plan : await services.workers.troubleOf(resolvePipeline(session.state, stored));
  return trouble && inNamespaceTerms(trouble);
}

export async function detectedEventsWarnings(
  { lagReporter }: Services,
  { state }: LedgerSession,
  { name }: ResourceRef,
  { ignoreWarnings = [] }: NamespaceSpec,
): Promise<Warning[] | undefined> {
  const stored = state.pipeline({ namespace: name, name: DETECTED_EVENTS });
  if (stored === undefined) return undefined;
  const { observed } = await lagReporter.of(state, stored);
  const warnings = pipelineWarnings(state, stored, observed, {
    ignored: [...ignoreWarnings, "FieldNeverSeen"],
  });
  return warnings?.map(({ reason, message }) => ({ reason, message: withNamespaceFields(message) }));
}
