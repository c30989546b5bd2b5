/** The ledger's record of declared topics that cannot be had, which the catalog lists as invalid. */
import { describeRef, sameRef, type ResourceRef } from "../api/kinds.ts";
import { Problem } from "../api/reasons.ts";
import { isLive } from "../catalog/resolver.ts";
import type { Change } from "../ledger/changes.ts";
import type { LedgerSession } from "../ledger/session.ts";
import type { LedgerState } from "../ledger/state.ts";
import { describeTopic, topicKey, type TopicRef } from "../plan/definition.ts";

/** These keep a Namespace's entry well within one message and one shard. Its status has the whole text. */
const MAX_MESSAGE_LENGTH = 300;
const MAX_LISTED = 250;

export interface Attempt extends TopicRef {
  kafkaName: string | undefined;
  sources: TopicRef[];
  problem: Problem | undefined;
}

export function recordRefusals(
  session: LedgerSession,
  resource: ResourceRef,
  attempts: Attempt[],
): Promise<void> {
  return session.commit([refusalsOf(session.state, resource, attempts)]);
}

/** Replaces what is recorded for the resource. A topic that exists is left out, whatever its spec now lacks. */
export function refusalsOf(ledger: LedgerState, resource: ResourceRef, attempts: Attempt[]): Change {
  const topics = attempts.flatMap(({ namespace, name, kafkaName, sources, problem }) => {
    const recorded = ledger.topic({ namespace, name });
    const exists = isLive(ledger, recorded) && sameRef(recorded.owner, resource);
    if (problem === undefined || problem.reason === "Pending" || exists) return [];
    const message = problem.message.slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
    return [{ namespace, name, kafkaName, sources, reason: problem.reason, message }];
  });
  const value = topics.length === 0 ? null : { resource, topics: topics.slice(0, MAX_LISTED) };
  return { table: "refusal", key: describeRef(resource), value };
}

/**
 * Finds a path from `source` back to `output`. Topics that are only declared count too, or a loop of new
 * resources would wait for ever, each for the next. The answer holds only until the next await.
 */
export function cycleThrough(ledger: LedgerState, output: TopicRef, source: TopicRef): Problem | undefined {
  let declared: Map<string, TopicRef[]> | undefined;
  const sourcesOf = (topic: TopicRef): TopicRef[] => {
    if (!isLive(ledger, ledger.topic(topic)))
      return (declared ??= declaredSources(ledger)).get(topicKey(topic)) ?? [];
    const pipeline = ledger.pipeline(topic);
    if (pipeline === undefined || pipeline.state === "retained") return [];
    return [...(pipeline.next ?? pipeline.run).sources, ...(pipeline.replacement?.run.sources ?? [])];
  };
  const reached = new Map<string, Link>([[topicKey(source), { topic: source, reader: { topic: output } }]]);
  for (const [key, link] of reached) {
    if (key === topicKey(output))
      return new Problem("Cycle", `${pathTo(link).join(" reads ")}; change one of these sources.`);
    for (const topic of sourcesOf(link.topic))
      if (!reached.has(topicKey(topic))) reached.set(topicKey(topic), { topic, reader: link });
  }
  return undefined;
}

interface Link {
  topic: TopicRef;
  reader?: Link;
}

function pathTo(last: Link): string[] {
  const path: string[] = [];
  for (let link: Link | undefined = last; link; link = link.reader) path.push(describeTopic(link.topic));
  return path.reverse();
}

function declaredSources(ledger: LedgerState): Map<string, TopicRef[]> {
  const refusals = ledger.table("refusal").values();
  const readers = refusals.flatMap(({ topics }) => topics).filter(({ sources }) => sources.length > 0);
  return new Map(readers.map((topic) => [topicKey(topic), topic.sources]));
}
