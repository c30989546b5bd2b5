import type { Problem } from "../../api/reasons.ts";
import { isLive } from "../../catalog/resolver.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import { tombstonesUndecided } from "../../plan/declare-pipeline.ts";
import { decideDerivation, type Admission, type Derivation } from "../decisions/derivation.ts";
import { decideUpdate } from "../decisions/update.ts";
import type { Services } from "../services.ts";
import { subject } from "../subjects.ts";

/** Makes a derived topic and its pipeline. On a problem the ledger keeps the last good definition, which runs on. */
export async function derive(
  services: Services,
  session: LedgerSession,
  derivation: Derivation,
  dependOn: (...subjects: string[]) => void,
): Promise<Problem | undefined> {
  const { installation, quotas, workers } = services;
  const { state: ledger } = session;
  const { kubernetesNamespace } = derivation.owner;
  const decision = decideDerivation(derivation, { installation, ledger, quotas });
  if (decision.action === "refuse") return decision.problem;

  dependOn(subject.claim(decision.topic.kafkaName));
  if (decision.addsState && quotas.limitOf(kubernetesNamespace, "stateBytes") < Infinity) {
    const refused = quotas.refusalOfState(ledger, await workers.checkpoints(), kubernetesNamespace);
    if (refused !== undefined) return refused;
  }
  const step = (): Promise<Problem | undefined> => fill(services, session, derivation, decision, dependOn);
  // The room is held from before the topic is made, so that a pipeline which is refused leaves nothing behind.
  return decision.demand ? quotas.reserve(ledger, decision.demand, step) : step();
}

async function fill(
  { installation, quotas, topics, pipelines, schemas }: Services,
  session: LedgerSession,
  derivation: Derivation,
  { topic, sources, staysOld }: Admission,
  dependOn: (...subjects: string[]) => void,
): Promise<Problem | undefined> {
  const [{ state }, { owner, generation, spec, pipeline }] = [session, derivation];
  const problem = await topics.ensure(session, topic);
  // The topic is usable while its replicas change, which may take hours.
  if (problem !== undefined && problem.reason !== "Reassigning") return problem;
  const unregistered = staysOld
    ? undefined
    : await schemas.ensure(session, topic, topic.encoding, "spec.topic", dependOn);
  const output = state.topic(topic);
  if (unregistered !== undefined || !isLive(state, output)) return unregistered ?? problem;

  const update = decideUpdate(derivation, sources, { installation, ledger: state, quotas });
  const { definition, graph } = pipeline;
  const wanted = { owner, generation, definition, graph, spec, sources, output };
  // Under an edit that is refused, the topic has the configs of the old query.
  const undecided = tombstonesUndecided(pipeline, !staysOld && output.limits?.compacted === true);
  return undecided ?? (await pipelines.ensure(session, wanted, update)) ?? problem;
}
