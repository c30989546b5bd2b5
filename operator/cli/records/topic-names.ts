/** From the name that a person types to a topic in Kafka, by way of the statuses that the operator wrote. */
import type { TopicFormats } from "../../api/formats.ts";
import { describeRef, refOf, type Resource } from "../../api/kinds.ts";
import { DEAD_LETTERS } from "../../api/namespace.ts";
import { unquotedDot } from "../../catalog/resolver.ts";
import { describeTopic, topicKey, type TopicKind, type TopicRef } from "../../plan/definition.ts";
import { describeError } from "../../runtime/log.ts";
import { ClusterView, healthOf, topicsOf, type KubeOptions, type ListedTopic } from "../cluster-view.ts";
import { either, nearest } from "../../runtime/suggest.ts";

function namesOf(topic: ListedTopic): string[] {
  const { kind, metadata } = topic.resource;
  return [describeTopic(topic), topic.name, ...(kind === "Namespace" ? [] : [metadata.name])];
}

/** `shop.orders`, `orders`, or the topic that the resource of this name fills. */
export async function topicCalled(name: string, options: KubeOptions): Promise<FoundTopic> {
  const { found, among } = await new ClusterView(options).search((resources) =>
    resources.flatMap(topicsOf).filter((topic) => namesOf(topic).includes(name)),
  );
  const meanings = [...new Set(found.map(describeTopic))];
  if (meanings.length > 1) throw new Error(`${name} could be ${either(meanings)}; write one of those.`);
  if (found.length > 0) return madeAmong(found);
  const known = among.flatMap(topicsOf).flatMap((it) => [...namesOf(it), it.kafkaName ?? ""]);
  throw notFound(`No resource declares a topic ${name}`, nearest(name, known));
}

export interface FoundTopic {
  kafkaName: string;
  kind: TopicKind;
  formats?: TopicFormats;
}

/** A topic that a query in the Namespace `reader` names. */
export async function findSource(
  source: TopicRef,
  reader: string,
  options: KubeOptions,
): Promise<FoundTopic> {
  const named = (resources: Resource[], ref: TopicRef): ListedTopic[] =>
    resources.flatMap(topicsOf).filter((topic) => topicKey(topic) === topicKey(ref));
  const name = describeTopic(source);
  const orGiven = `give its name in Kafka, in --topic ${source.name}=NAME`;
  const { found, among } = await Promise.try(() =>
    new ClusterView(options).search((resources) => named(resources, source)),
  ).catch((cause: unknown) => {
    throw new Error(
      `Cannot look up ${name}: ${describeError(cause).replace(/\.$/, "")}. Without Kubernetes, ${orGiven}.`,
    );
  });
  if (found.length > 0) return madeAmong(found);
  if (named(among, { namespace: reader, name }).length > 0) throw new Error(unquotedDot(source, reader));
  const guess = nearest(name, among.flatMap(topicsOf).map(describeTopic));
  throw new Error(
    `No resource in sight declares ${name}; ${guess === undefined ? `correct the name, or ${orGiven}.` : `did you mean ${guess}?`}`,
  );
}

/** Of two resources that claim a topic, only the winner's status has it. */
function madeAmong(claims: ListedTopic[]): FoundTopic {
  const topic = claims.reduce((chosen, it) => (chosen.kafkaName === undefined ? it : chosen));
  if (topic.kafkaName === undefined) throw notMade(describeTopic(topic), topic.resource);
  return { kafkaName: topic.kafkaName, kind: topic.kind, formats: topic.formats };
}

/** No topic for a Namespace that has never had a derived one. `runs` has the present run of each resource in sight. */
export async function deadLettersOf(
  namespace: string,
  options: KubeOptions,
): Promise<{ topic: string | undefined; runs: Map<string, string | undefined> }> {
  const tenants = (resources: Resource[]): Resource[] => resources.filter(({ kind }) => kind === "Namespace");
  const { found, among } = await new ClusterView(options).search((resources) =>
    tenants(resources).filter(({ metadata }) => metadata.name === namespace),
  );
  const kafkaName = found.flatMap(topicsOf).find((it) => it.name === DEAD_LETTERS && it.kafkaName)?.kafkaName;
  if (kafkaName !== undefined || found.some((it) => healthOf(it).ready === "True"))
    return { topic: kafkaName, runs: new Map(among.map((it) => [describeRef(refOf(it)), it.status?.run])) };
  if (found[0] !== undefined) throw notMade(describeTopic({ namespace, name: DEAD_LETTERS }), found[0]);
  const known = tenants(among).map(({ metadata }) => metadata.name);
  throw notFound(`There is no Namespace ${namespace}`, nearest(namespace, known));
}

function notMade(topic: string, resource: Resource): Error {
  const { reason, message } = healthOf(resource);
  return new Error(`${topic} is not in Kafka, as ${describeRef(refOf(resource))} is ${reason}: ${message}`);
}

function notFound(fact: string, guess: string | undefined): Error {
  return new Error(
    `${fact}; ${guess === undefined ? "correct the name, or give its Kubernetes namespace in -n." : `did you mean ${guess}?`}`,
  );
}
