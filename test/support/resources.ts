/** Builds manifests. */
import { HOME } from "../stack/kubernetes.ts";

export const PLURALS = {
  Namespace: "kafkanamespaces",
  MaterializedTopic: "materializedtopics",
  Subscription: "subscriptions",
};

const build =
  (kind: keyof typeof PLURALS) =>
  (name: string, spec?: object, metadata: object = {}) => ({
    apiVersion: "millrace.dev/v1alpha1",
    kind,
    metadata: { name, namespace: HOME, ...metadata },
    spec,
  });

export const namespace = build("Namespace");
export const materializedTopic = build("MaterializedTopic");
export const subscription = build("Subscription");

export type Manifest = ReturnType<typeof namespace>;

/** The same resource with some fields of its spec replaced. */
export const edited = (manifest: Manifest, fields: object): Manifest => ({
  ...manifest,
  spec: { ...manifest.spec, ...fields },
});

export const condition = (resource, type = "Ready") =>
  resource?.status?.conditions?.find((it) => it.type === type);
