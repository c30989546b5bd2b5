import { Problem } from "../api/reasons.ts";
import { KafkaError } from "../kafka/errors.ts";
import { describeError } from "../runtime/log.ts";

/** What users are told of an error that a reconcile threw. */
export function explain(error: unknown): Problem {
  if (!(error instanceof KafkaError))
    return new Problem("InternalError", `${describeError(error)} Millrace keeps trying.`);
  const about = error.topic === undefined ? "" : ` for ${error.topic}`;
  return error.isDenial
    ? new Problem(
        "KafkaDenied",
        `Kafka denies Millrace${about}: ${sentence(error.message)} Check its credentials and its ACLs.`,
      )
    : new Problem(
        "KafkaUnavailable",
        `Kafka is not available${about}: ${sentence(error.message)} Millrace keeps trying.`,
      );
}

/** Kafka's answer to a change of one topic. What may pass by itself is thrown, to be retried. */
export function refusedByKafka(kafkaName: string, error: KafkaError): Problem {
  if (error.isPassing) throw error;
  if (error.isDenial) return explain(error);
  const reason =
    error.code === "INVALID_TOPIC_EXCEPTION" && error.message.includes("collides")
      ? "TopicConflict"
      : "InvalidConfig";
  return new Problem(reason, `Kafka refuses ${kafkaName}: ${sentence(error.message)} Correct the spec.`);
}

const sentence = (text: string): string => `${text.trim().replace(/\.$/, "")}.`;
