import * as z from "zod";
import { materializedTopicSpec, subscriptionSpec, type DerivedSpec } from "./derived.ts";
import { namespaceSpec, type NamespaceSpec } from "./namespace.ts";
import { derivedStatus, namespaceStatus, type Status } from "./status.ts";

export const GROUP = "millrace.dev";
export const VERSION = "v1alpha1";
export const API_VERSION = `${GROUP}/${VERSION}`;
export const FINALIZER = `${GROUP}/finalizer`;
/** Any change to this annotation asks for a reconcile now. */
export const RECONCILE_ANNOTATION = `${GROUP}/reconcile-at`;

/** The gateway puts the first on a Namespace that it creates, and the second on one that it deletes. */
export const SIGN_UP_ANNOTATION = `${GROUP}/signed-up`;
export const CLOSED_ANNOTATION = `${GROUP}/closed`;

export const resourceRef = z.object({
  kind: z.enum(["Namespace", "MaterializedTopic", "Subscription"]),
  kubernetesNamespace: z.string(),
  name: z.string(),
});

/** Names a resource. It has no UID, so the same resource applied again from Git has the same one. */
export type ResourceRef = z.infer<typeof resourceRef>;

export interface Kind<Spec = unknown> {
  kind: ResourceRef["kind"];
  plural: string;
  singular: string;
  shortName: string;
  description: string;
  spec: z.ZodType<Spec>;
  status: z.ZodType;
}

export const NAMESPACE: Kind<NamespaceSpec> = {
  kind: "Namespace",
  // The API server routes the plural `namespaces` to its own kind.
  plural: "kafkanamespaces",
  singular: "kafkanamespace",
  shortName: "kns",
  description: "A tenant of the Kafka cluster: its topics, and who may use them.",
  spec: namespaceSpec,
  status: namespaceStatus,
};

export const MATERIALIZED_TOPIC: Kind<DerivedSpec> = {
  kind: "MaterializedTopic",
  plural: "materializedtopics",
  singular: "materializedtopic",
  shortName: "mt",
  description: "A Kafka topic that Millrace fills from an SQL query, exactly once.",
  spec: materializedTopicSpec,
  status: derivedStatus,
};

export const SUBSCRIPTION: Kind<DerivedSpec> = {
  kind: "Subscription",
  plural: "subscriptions",
  singular: "subscription",
  shortName: "msub",
  description: "A slice of a topic, delivered exactly once to a topic of the subscriber's own.",
  spec: subscriptionSpec,
  status: derivedStatus,
};

export const DERIVED_KINDS = [MATERIALIZED_TOPIC, SUBSCRIPTION];
export const KINDS: Kind[] = [NAMESPACE, ...DERIVED_KINDS];

export interface Metadata {
  name: string;
  namespace: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  deletionTimestamp?: string;
  finalizers?: string[];
  annotations?: Record<string, string>;
}

/** A resource as the API server holds it. */
export interface Resource {
  kind: ResourceRef["kind"];
  metadata: Metadata;
  spec?: unknown;
  status?: Status;
}

export function refOf({ kind, metadata }: Resource): ResourceRef {
  return { kind, kubernetesNamespace: metadata.namespace, name: metadata.name };
}

/** Names a resource in messages and keys, as in `Subscription billing/german-orders`. */
export function describeRef({ kind, kubernetesNamespace, name }: ResourceRef): string {
  return `${kind} ${kubernetesNamespace}/${name}`;
}

export function sameRef(a: ResourceRef, b: ResourceRef): boolean {
  return a.kind === b.kind && a.kubernetesNamespace === b.kubernetesNamespace && a.name === b.name;
}

/** The first fault of a spec, with its field. */
export function describeSpecError({ issues: [issue] }: z.ZodError): string {
  return `${["spec", ...(issue?.path ?? [])].join(".")}: ${issue?.message ?? "invalid"}.`;
}
