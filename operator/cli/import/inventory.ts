/** What there is to import, whether a cluster or Strimzi's resources told of it. */

export interface FoundTopic {
  name: string;
  partitions?: number;
  replicationFactor?: number;
  config: Record<string, unknown>;
}

export interface FoundAcl {
  principal: string;
  host: string;
  allows: boolean;
  /** These two are in Kafka's own spelling, such as TRANSACTIONAL_ID and DESCRIBE_CONFIGS. */
  operation: string;
  resource: string;
  name: string;
  prefixed: boolean;
}

export interface Inventory {
  topics: FoundTopic[];
  acls: FoundAcl[];
  /** What was seen and has no counterpart. */
  leftOut: string[];
}
