/** The ledger's record of declared topics that cannot be had, which the catalog lists as invalid. */
import { describeRef, sameRef, type ResourceRef } from "../api/kinds.ts";
import { Problem } from "../api/reasons.ts";
import { describeTopic, isLive } from "../catalog/resolver.ts";
import { topicKey, type TopicRef } from "../ledger/entries.ts";
import type { LedgerSession } from "../ledger/session.ts";
import type { LedgerState } from "../ledger/state.ts";

/** These keep a Namespace's entry well within one message and one shard. Its status has the whole text. */
const MAX_MESSAGE_LENGTH = 200;
const MAX_LISTED = 250;

export interface Attempt extends TopicRef {
  kafkaName: string | undefined;
  sources: TopicRef[];
  problem: Problem | undefined;
}

/** Replaces what is recorded for the resource. A topic that exists is left out, whatever its spec now lacks. */
export function recordRefusals(
  session: LedgerSession,
  resource: ResourceRef,
  attempts: Attempt[],
): Promise<void> {
  const topics = attempts.flatMap(({ namespace, name, kafkaName, sources, problem }) => {
    const recorded = session.state.topic({ namespace, name });
    const exists = isLive(session.state, recorded) && sameRef(recorded.owner, resource);
    if (problem === undefined || problem.reason === "Pending" || exists) return [];
    const message = problem.message.slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
    return [{ namespace, name, kafkaName, sources, reason: problem.reason, message }];
  });
  const value = topics.length === 0 ? null : { resource, topics: topics.slice(0, MAX_LISTED) };
  return session.commit([{ table: "refusal", key: describeRef(resource), value }]);
}

/**
 * Finds a path from `source` back to `output`. Topics that are only declared count too, or a loop of new
 * resources would wait for ever, each for the next.
 */
export function cycleThrough(ledger: LedgerState, output: TopicRef, source: TopicRef): Problem | undefined {
  const sourceOf = (topic: TopicRef): TopicRef | undefined => {
    if (isLive(ledger, ledger.topic(topic))) return ledger.pipeline(topic)?.run.sources[0];
    const declared = ledger
      .table("refusal")
      .values()
      .flatMap(({ topics }) => topics);
    return declared.find(
      (it) => it.name === topic.name && it.namespace === topic.namespace && it.sources.length > 0,
    )?.sources[0];
  };
  const path = new Map<string, TopicRef>();
  for (let at: TopicRef | undefined = source; at && !path.has(topicKey(at)); at = sourceOf(at)) {
    path.set(topicKey(at), at);
    if (topicKey(at) !== topicKey(output)) continue;
    const loop = [output, ...path.values()].map(describeTopic).join(" reads ");
    return new Problem("Cycle", `${loop}; change one of these sources.`);
  }
  return undefined;
}
