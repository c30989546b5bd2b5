/** A record keeps its timestamp along a chain, and Kafka deletes by that. So a copy must keep records as long as its source. */
import type { ResourceRef } from "../../api/kinds.ts";
import { isCompacted, type TopicConfig } from "../../api/topic-config.ts";
import type { NewTopic, TopicAdmin } from "../../kafka/admin/topic-admin.ts";
import { KafkaError } from "../../kafka/errors.ts";
import type { TopicEntry } from "../../ledger/entries.ts";
import type { DeclaredPipeline } from "../../plan/declare-pipeline.ts";
import { RETENTION_CONFIGS, retentionOf } from "../../protocol/topics.ts";

/** A source that is only compacted passes nothing on: its copy would grow without bound. */
export function inheritedRetentionMs(
  owner: ResourceRef,
  { definition }: DeclaredPipeline,
  sources: Pick<TopicEntry, "retention">[],
): number {
  const remembersMs = owner.kind === "Namespace" ? (definition.timing?.deduplicate?.withinMs ?? 0) : 0;
  return Math.max(
    remembersMs,
    ...sources.map(({ retention }) => (retention ? (retention.ms ?? Infinity) : 0)),
  );
}

/** `config`, with the retention that a new topic gets if that is longer than the one in `effective`. */
export function withLeastRetention(config: TopicConfig, leastMs = 0, effective: TopicConfig): TopicConfig {
  const { ms = Infinity } = retentionOf(effective) ?? {};
  if ("retention.ms" in config || leastMs <= ms) return config;
  return { ...config, "retention.ms": leastMs === Infinity ? "-1" : String(leastMs) };
}

export interface Prepared {
  request: NewTopic;
  /** Kafka's answer to whether it would make that topic, if it has been asked. */
  verdict?: Awaited<ReturnType<TopicAdmin["validate"]>>;
}

/**
 * Only the broker knows its default, and it tells when asked whether it would make the topic. A retention that its
 * policy refuses is left out, since nobody asked for it; the warning RetentionTooShort then speaks.
 */
export async function requestWithRetention(
  admin: TopicAdmin,
  request: NewTopic,
  leastMs: number | undefined,
): Promise<Prepared> {
  if (!leastMs || "retention.ms" in request.config) return { request };
  const validate = async (topic: NewTopic): Promise<Required<Prepared>> => {
    const verdict = await admin.validate(topic);
    if (verdict instanceof KafkaError && verdict.isPassing) throw verdict;
    return { request: topic, verdict };
  };
  const plain = await validate(request);
  const effective = plain.verdict instanceof KafkaError ? {} : plain.verdict.configs.effective;
  const config = withLeastRetention(request.config, leastMs, effective);
  if (config === request.config) return plain;
  const longer = await validate({ ...request, config });
  return longer.verdict instanceof KafkaError ? plain : longer;
}

/** Of someone else's topic. Millrace may lack the right to read its configs, and needs them only for warnings. */
export async function externalCleanup(
  admin: TopicAdmin,
  name: string,
): Promise<Pick<TopicEntry, "retention" | "compacted">> {
  const configs = await admin.configs({ name, keys: RETENTION_CONFIGS });
  if (configs instanceof KafkaError && configs.isPassing) throw configs;
  const effective = configs instanceof KafkaError ? {} : configs.effective;
  return { retention: retentionOf(effective), compacted: isCompacted(effective) || undefined };
}
