/** Which Namespace a request is for, and whether its caller may use that. */
import * as z from "zod";
import { DEFAULT_NAMESPACE } from "../../api/namespace.ts";
import type { Action } from "../../kube/reviews.ts";
import type { CatalogTopic, Directory } from "../directory.ts";
import { abridged, parsed, Refusal } from "./refusal.ts";
import { namespaceName, type Call, type RouteDeps } from "./route.ts";

const HEADER = "om-namespace";

/** A query must be strict, or a misspelt parameter would lead one tenant's request to the default Namespace. */
export const tenantParameter = {
  namespace: namespaceName.optional().describe("The Namespace. Without this or the header, the default one."),
};

export const tenantHeader = z.object({
  [HEADER]: namespaceName.optional().describe("The Namespace, in place of the parameter."),
});

export const topicParameter = z.object({ topic: z.string().describe("The topic's name in its Namespace.") });

export const freshParameter = {
  fresh: z
    .enum(["true", "false"], { error: "must be true or false" })
    .optional()
    .describe("Whether to read the topic to its end first."),
};

export const SERVED_REFUSALS = {
  403: "The caller lacks `get` on `kafkanamespaces/rows` for this name.",
  404: "There is no such Namespace, or it serves no such topic.",
  507: "The copy would pass the quota of `stateBytes`.",
};

export function namespaceOf(call: Call, inQuery: string | undefined): string {
  const inHeader = parsed(tenantHeader, call.message.headers, "the headers")[HEADER];
  if (inQuery === undefined || inHeader === undefined || inQuery === inHeader)
    return inQuery ?? inHeader ?? DEFAULT_NAMESPACE;
  throw new Refusal(400, "The query and OM-Namespace name different Namespaces; give one.", {
    field: "namespace",
  });
}

/**
 * Gives the catalog under which the caller has the right. Look the topic up in that one, or the right to one Namespace could
 * open a later one of the same name. One that the caller may not use gets the very answer of one that does not exist.
 */
export async function authorize(
  { home, directory }: RouteDeps,
  { caller }: Call,
  action: Action & { name: string },
): Promise<Directory> {
  const known = directory();
  const kubernetesNamespace = known.namespaces.get(action.name)?.kubernetesNamespace;
  if (kubernetesNamespace !== undefined && (await caller.may({ ...action, kubernetesNamespace })))
    return known;
  if (!(await caller.may({ ...action, kubernetesNamespace: home }))) throw caller.forbidden(action);
  throw new Refusal(404, `There is no Namespace ${action.name}; create it, or correct the name.`);
}

/** The served topic that the path names. With `fresh`, its copy has caught up. */
export async function servedTopicOf(
  deps: RouteDeps,
  call: Call,
  query: { namespace?: string; fresh?: string },
): Promise<CatalogTopic> {
  const [namespace, { topic: name = "" }] = [namespaceOf(call, query.namespace), call.params];
  const known = await authorize(deps, call, { verb: "get", subresource: "rows", name: namespace });
  const topic = known.topic({ namespace, name });
  if (topic?.served === undefined) {
    const remedy = topic ? "set serve: true on it, which needs a table" : "correct the name";
    throw new Refusal(404, `The Namespace ${namespace} serves no topic ${abridged(name)}; ${remedy}.`);
  }
  if (query.fresh === "true") await deps.tables.catchUp(topic);
  return topic;
}
