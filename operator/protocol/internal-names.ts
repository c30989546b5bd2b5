/** What every installation's own topics start with. No resource may reach such a topic. */
export const INTERNAL_PREFIX = "_millrace.";

/** The names of one installation's own topics, groups and transactional ids in Kafka. */
export class InternalNames {
  readonly prefix: string;
  readonly ledger: string;
  readonly checkpoints: string;
  /** No topic's name has an @, so this is never a pipeline's export group. */
  readonly workerGroup: string;
  readonly operatorTransaction: string;
  readonly workerTransactionPrefix: string;
  /** What the shuffle and changelog topics start with. */
  readonly statePrefix: string;
  /** For asking what Kafka would allow. No topic has this name. */
  readonly probe: string;

  constructor(installation: string) {
    this.prefix = `${INTERNAL_PREFIX}${installation}.`;
    this.ledger = `${this.prefix}ledger`;
    this.checkpoints = `${this.prefix}checkpoints`;
    this.workerGroup = `${this.prefix}@fleet`;
    this.operatorTransaction = `${this.prefix}operator`;
    this.workerTransactionPrefix = `${this.prefix}worker.`;
    this.statePrefix = `${this.prefix}state.`;
    this.probe = `${this.prefix}probe`;
  }

  /** `tag` tells the runs of one pipeline apart. The topic's name is there only for people, and may be cut. */
  stateTopic(kafkaTopic: string, tag: string, step: string, role: "shuffle" | "changelog"): string {
    return `${this.statePrefix}${kafkaTopic.slice(0, 100)}.${tag}.${step}-${role}`;
  }

  exportGroup(kafkaTopic: string): string {
    return this.prefix + kafkaTopic;
  }
}

/** The topic whose offsets are exported to this group, in any installation. An installation's name has no dot. */
export function exportedTopicOf(group: string): string | undefined {
  if (!group.startsWith(INTERNAL_PREFIX)) return undefined;
  return group.slice(group.indexOf(".", INTERNAL_PREFIX.length) + 1);
}

/** Kafka holds two names to be the same if they differ only in `.` and `_`. */
export function collisionKey(kafkaName: string): string {
  return kafkaName.replaceAll(".", "_");
}

export function isInternalTopic(kafkaName: string): boolean {
  const key = collisionKey(kafkaName);
  return key.startsWith("__") || key.startsWith(collisionKey(INTERNAL_PREFIX));
}
