/**
 * `waiting` clears by itself and sets the Reconciling condition; `stalled` needs a person and sets Stalled;
 * `suspended` sets neither.
 */
export type Phase = "ready" | "waiting" | "stalled" | "suspended";

interface Meaning {
  phase: Phase;
  means: string;
  remedy: string;
}

/** Every reason that the Ready condition can carry. The reference in docs/ is generated from this table. */
export const REASONS = {
  Ready: { phase: "ready", means: "Kafka matches the resource.", remedy: "None." },
  Suspended: {
    phase: "suspended",
    means: "The pipeline is stopped on request.",
    remedy: "Set `suspend: false`.",
  },

  Pending: {
    phase: "waiting",
    means: "A change is under way: a topic is being made, or workers are starting or stopping the pipeline.",
    remedy: "Wait.",
  },
  NamespaceNotFound: {
    phase: "waiting",
    means: "`spec.namespace` names a Namespace that is not there.",
    remedy: "Apply that Namespace, or correct the name.",
  },
  SourceNotFound: {
    phase: "waiting",
    means: "The topic to read is not declared, or an `external` topic is not in Kafka.",
    remedy: "Declare or create the topic, or correct the name.",
  },
  NoWorker: {
    phase: "waiting",
    means: "No worker is running.",
    remedy: "Start `millrace worker`, or read the workers' logs.",
  },
  KafkaUnavailable: {
    phase: "waiting",
    means: "Kafka, or a partition that the pipeline needs, does not answer.",
    remedy: "Millrace keeps trying. If it lasts, check the brokers and the connection settings.",
  },
  RegistryUnavailable: {
    phase: "waiting",
    means:
      "A schema is needed, and the schema registry is not set, does not answer, or refuses Millrace's login. Nothing is lost.",
    remedy: "Millrace keeps trying. If it lasts, check the registry and the `--schema-registry-*` settings.",
  },
  Reassigning: {
    phase: "waiting",
    means: "Kafka is copying or dropping replicas after a change of `replicationFactor`.",
    remedy: "Wait. The topic stays usable.",
  },
  Replacing: {
    phase: "waiting",
    means: "With `updateStrategy: Replace`, a new run is catching up, or is taking the topic over.",
    remedy: "Wait. The topic stays whole, and `status.replacement` shows how far the new run has come.",
  },
  Replaying: {
    phase: "waiting",
    means:
      "`spec.replay` was raised, and dead letters are going through the pipeline again. It runs on meanwhile.",
    remedy: "Wait. `status.replay` shows how far it has come.",
  },
  InUse: {
    phase: "waiting",
    means: "A Namespace with `deletionPolicy: Delete` is being deleted while resources still belong to it.",
    remedy: "Delete the resources that the message names, or set `deletionPolicy: Retain`.",
  },
  StateUnavailable: {
    phase: "waiting",
    means:
      "A worker cannot write the pipeline's local state, most often because its disk is full. Nothing is lost.",
    remedy: "Give the folder of `--state-dir` room. The pipeline then goes on by itself.",
  },
  NoProgress: {
    phase: "waiting",
    means: "The pipeline has input waiting, and has committed nothing of it for a minute.",
    remedy: "A long restore ends by itself. Otherwise read the workers' logs, and check their readiness.",
  },
  SourceStalled: {
    phase: "waiting",
    means:
      "The pipeline that fills a source, or one further upstream, is suspended, Stalled or making no progress.",
    remedy: "Mend or resume the resource that the message names. This one then goes on by itself.",
  },
  WorkerTooOld: {
    phase: "waiting",
    means: "A worker in the group lacks a feature that the pipeline needs.",
    remedy: "Finish upgrading the workers. The pipeline then goes on by itself.",
  },
  InternalError: {
    phase: "waiting",
    means: "The operator met a failure that it did not expect.",
    remedy: "Millrace keeps trying. If it lasts, report it with the operator's log.",
  },

  InvalidQuery: {
    phase: "stalled",
    means: "The SQL cannot run. The previous query, if any, runs on.",
    remedy: "Correct it at the line and column given.",
  },
  InvalidConfig: {
    phase: "stalled",
    means:
      "Fields contradict each other, or Kafka refused a topic's settings, or would refuse transactions under them.",
    remedy: "Correct the field. A refusal by Kafka is quoted in the broker's own words.",
  },
  NamespaceConflict: {
    phase: "stalled",
    means: "Another Kubernetes namespace has claimed this Namespace's name.",
    remedy:
      "Choose another name. To move a Namespace, list the new place in its `allowFrom`, then delete it.",
  },
  NotAllowed: {
    phase: "stalled",
    means:
      "The resource reaches for a Namespace, a topic, a group, a Secret or a wildcard principal that its Kubernetes namespace may not use, or would erase what it may not.",
    remedy:
      "Add the Kubernetes namespace to the Namespace's `allowFrom`, to the setting `foreignTopics`, or to the chart's `users.namespaces`. In `access`, name each principal.",
  },
  NotShared: {
    phase: "stalled",
    means: "The source belongs to another Namespace, which has not shared it.",
    remedy: "Have its owner add this Namespace to the topic's `shareWith`.",
  },
  Cycle: {
    phase: "stalled",
    means: "A derived topic would be filled from itself.",
    remedy: "Change the source of one resource in the loop.",
  },
  TopicConflict: {
    phase: "stalled",
    means: "Another resource holds the Kafka name, or one that differs only in `.` and `_`.",
    remedy: "Choose another name.",
  },
  TopicExists: {
    phase: "stalled",
    means: "The Kafka topic exists, and this resource did not make it.",
    remedy: "Set `adopt: true` to take it over, or choose another name.",
  },
  UserConflict: {
    phase: "stalled",
    means: "A user's name in Kafka, or its Secret, is in use, and Millrace did not make it for this user.",
    remedy: "Choose another `name` or `secretName`, or remove what the message names.",
  },
  PartitionsCannotShrink: {
    phase: "stalled",
    means: "`partitions` is below the topic's count, and Kafka cannot remove partitions.",
    remedy: "Set `partitions` to the present count or more.",
  },
  TopicRecreated: {
    phase: "stalled",
    means: "A topic was deleted outside Millrace, so saved offsets no longer describe it.",
    remedy: "For an owned topic, set `adopt: true` or delete the new one. For a pipeline, raise `rebuild`.",
  },
  SourceTruncated: {
    phase: "stalled",
    means:
      "The source has dropped records that the pipeline, or a rebuild of it, needs. Or Debezium has sent a truncation.",
    remedy:
      "Accept the loss: set `onError: DeadLetter`, or for a rebuild set `startFrom` to a later point. After a truncation, [take a snapshot](formats.md#debezium).",
  },
  SourceUnreadable: {
    phase: "stalled",
    means: "A batch of the source fails its checksum, cannot be unpacked, or predates Kafka 0.11.",
    remedy: "Repair the replica, or delete the source's records up to that offset.",
  },
  IncompatibleSchema: {
    phase: "stalled",
    means:
      "The schema registry refuses a topic's `schema` or `keySchema`. A pipeline runs on with the one before.",
    remedy: "Change the schema, or the subject's compatibility level. The message has the registry's reason.",
  },
  RebuildRequired: {
    phase: "stalled",
    means: "Saved offsets or state cannot serve the edit, or a source was rebuilt.",
    remedy:
      "Raise `rebuild`, which empties the topic and computes it again, or set `updateStrategy: Replace`, or undo the edit.",
  },
  Halted: {
    phase: "stalled",
    means: "With `onError: Halt`, the pipeline stopped before a record that it could not handle.",
    remedy: "Change the query to handle the record, or set `onError: DeadLetter`.",
  },
  Quarantined: {
    phase: "stalled",
    means: "The pipeline killed or hung a worker three times at one place, so workers no longer run it.",
    remedy: "Edit the resource so that it can handle that record. Any edit of the spec lifts the quarantine.",
  },
  QuotaExceeded: {
    phase: "stalled",
    means: "The resource would take its Kubernetes namespace past a quota that the platform has set.",
    remedy: "Remove or shrink what the message names, or have the operator's setting `quotas` raised.",
  },
  LedgerUnreadable: {
    phase: "stalled",
    means: "An entry that the resource needs in Millrace's ledger is damaged. It is left as it is.",
    remedy: "Write the entry again or remove it, as the operations page shows, and restart the operator.",
  },
  KafkaDenied: {
    phase: "stalled",
    means: "Kafka refused Millrace's login, or a right that it needs.",
    remedy: "Correct the credentials, or grant the rights listed in the security page.",
  },
} as const satisfies Record<string, Meaning>;

/** The reasons of the WriteProtected condition, which never affects Ready. */
export const PROTECTION_REASONS = {
  Protected: "No ACL lets anyone but Millrace write to the topic. Kafka's super users always can.",
  NoAuthorizer:
    "The cluster has no authorizer, so any client can write. Set `authorizer.class.name` on the brokers.",
  ForeignAcl:
    "An ACL that Millrace did not make allows writes. Remove or narrow the ACL that the message names.",
  NoAcl:
    "No ACL covers the topic, so it may be open to everyone. Grant Millrace the rights in the security page, and only then set the operator's `--worker-principal`.",
  AclsUnreadable: "Millrace may not list ACLs. Grant it Describe on the cluster.",
} as const;

export type Reason = keyof typeof REASONS;

/** How a reconcile ended. The message gives the fact and, where a person must act, the remedy. */
export interface Outcome {
  reason: Reason;
  message: string;
}

/** Any outcome but success. Functions return it in place of their result. */
export class Problem implements Outcome {
  readonly reason: Exclude<Reason, "Ready">;
  readonly message: string;
  /** For a wait whose end nothing announces. */
  readonly retryAfterMs: number | undefined;

  constructor(reason: Problem["reason"], message: string, retryAfterMs?: number) {
    this.reason = reason;
    this.message = message;
    this.retryAfterMs = retryAfterMs;
  }
}

export interface Protection {
  reason: keyof typeof PROTECTION_REASONS;
  message: string;
}
