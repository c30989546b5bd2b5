import { KafkaError } from "../kafka/errors.ts";
import { APPEND_DEADLINE_MS } from "../kafka/producer/appender.ts";

/** The outcome of `work`, or `late()` as a failure if there is none after `ms`. The work itself goes on. */
export function within<Result>(ms: number, work: Promise<Result>, late: () => Error): Promise<Result> {
  const { promise: deadline, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => reject(late()), ms);
  return Promise.race([work, deadline]).finally(() => clearTimeout(timer));
}

/** A lookup tries each silent broker in turn, which is longer than a client waits. */
export function inKafkaTime<Result>(lookup: Promise<Result>): Promise<Result> {
  return within(
    APPEND_DEADLINE_MS,
    lookup,
    () => new KafkaError("REQUEST_TIMED_OUT", "Kafka did not answer in time."),
  );
}
