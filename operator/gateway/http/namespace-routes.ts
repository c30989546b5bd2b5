import * as z from "zod";
import { CLOSED_ANNOTATION, SIGN_UP_ANNOTATION, type Resource } from "../../api/kinds.ts";
import { DEFAULT_NAMESPACE } from "../../api/namespace.ts";
import { KafkaError } from "../../kafka/errors.ts";
import { KubeError } from "../../kube/client.ts";
import type { Action } from "../../kube/reviews.ts";
import { sleep } from "../../runtime/time.ts";
import type { Directory } from "../directory.ts";
import { readBody } from "./body.ts";
import { asUtf8, mediaTypeOf } from "./media-type.ts";
import { parsed, Refusal } from "./refusal.ts";
import { namespaceName, type Answer, type Call, type Route, type RouteDeps } from "./route.ts";

const MAX_REQUEST_BYTES = 4096;
const READY_WITHIN_MS = 30_000;
const POLL_MS = 50;
const DELETE_POLL_MS = 250;
const RECREATE_MS = 1000;

const request = z.strictObject(
  {
    namespace: namespaceName
      .refine((name) => name !== "detected", "may not be detected, which is reserved")
      .describe("A DNS label, unique in the installation."),
  },
  { error: 'must be an object, such as {"namespace":"shop"}' },
);

const named = z.object({
  name: namespaceName.refine(
    (name) => name !== DEFAULT_NAMESPACE,
    "may not be default, which cannot be deleted here",
  ),
});
const nothing = z.strictObject({});

const outcome = z.object({
  namespace: z.string(),
  ready: z.boolean().describe("Whether it takes events."),
});

const listing = z.object({
  namespaces: z.array(
    z.object({ name: z.string(), prefix: z.string().describe("What its topics' Kafka names start with.") }),
  ),
});

export function createNamespaceRoute(deps: RouteDeps): Route {
  return {
    method: "POST",
    url: "/api/namespaces",
    operationId: "createNamespace",
    summary: "Create a Namespace, and wait until it takes events",
    bodies: { "application/json": request },
    answers: {
      200: { means: "It already took events.", body: outcome },
      201: { means: "It now takes events.", body: outcome },
      202: { means: "It exists, and is not ready after 30 s. Ask again.", body: outcome },
    },
    refusals: {
      403: "The caller lacks `create` on `kafkanamespaces`.",
      409: "The name is taken outside the gateway's Kubernetes namespace, or by a deleted Namespace's retained topics.",
      413: "The body is too large.",
      415: "The body's charset or encoding is not supported.",
    },
    async handle(call) {
      const action: Action = { verb: "create", kubernetesNamespace: deps.home };
      if (!(await call.caller.may(action))) throw call.caller.forbidden(action);
      return create(deps, parsed(request, await readJson(call), "the body").namespace);
    },
  };
}

export function listNamespacesRoute({ home, directory }: RouteDeps): Route {
  return {
    method: "GET",
    url: "/api/namespaces",
    operationId: "listNamespaces",
    summary: "List the Namespaces that the caller may list",
    answers: { 200: { means: "The Namespaces, by name.", body: listing } },
    refusals: { 403: "The caller lacks `list` on `kafkanamespaces`." },
    async handle({ caller }) {
      const all = [...directory().namespaces.values()];
      const places = [...new Set([home, ...all.map((it) => it.kubernetesNamespace)])];
      const answers = await caller.mayEach(places.map((it) => ({ verb: "list", kubernetesNamespace: it })));
      const allowed = new Set(places.filter((_, index) => answers[index]));
      if (allowed.size === 0) throw caller.forbidden({ verb: "list" });
      const shown = all.filter((it) => allowed.has(it.kubernetesNamespace));
      const body: z.infer<typeof listing> = {
        namespaces: shown.map(({ name, prefix }) => ({ name, prefix })),
      };
      return { status: 200, body };
    },
  };
}

export function deleteNamespaceRoute(deps: RouteDeps): Route {
  return {
    method: "DELETE",
    url: "/api/namespaces/:name",
    operationId: "deleteNamespace",
    summary: "Delete a Namespace, under its own deletionPolicy",
    params: named,
    query: nothing,
    answers: {
      202: { means: "Its deletion is under way after 30 s, and its status says what for. Ask again." },
      204: { means: "It is gone." },
    },
    refusals: {
      400: "The name is invalid, or is `default`.",
      403: "The caller lacks `delete` on `kafkanamespaces` for this name.",
      404: "There is no such Namespace.",
      409: "It is outside the gateway's Kubernetes namespace.",
    },
    async handle({ caller, params, query }) {
      parsed(nothing, query, "the query");
      const { name } = parsed(named, params, "the path");
      const holder = deps.directory().namespaces.get(name)?.kubernetesNamespace ?? deps.home;
      const action: Action = { verb: "delete", name };
      if (holder !== deps.home && (await caller.may({ ...action, kubernetesNamespace: holder })))
        throw new Refusal(409, `${name} was not signed up here; delete it where it is declared.`, {
          field: "name",
        });
      if (!(await caller.may({ ...action, kubernetesNamespace: deps.home }))) throw caller.forbidden(action);
      return remove(deps, name);
    },
  };
}

async function remove({ home, directory, namespaces, stopping }: RouteDeps, name: string): Promise<Answer> {
  const resource = await namespaces.annotate(home, name, { [CLOSED_ANNOTATION]: "true" });
  if (resource === undefined) throw new Refusal(404, `There is no Namespace ${name}; correct the name.`);
  const deadline = performance.now() + READY_WITHIN_MS;
  // While the catalog lists it, a sign-up would be told that it is ready.
  while (
    (await namespaces.delete(resource)) ||
    directory().namespaces.get(name)?.kubernetesNamespace === home
  ) {
    if (performance.now() > deadline || stopping.aborted) return { status: 202 };
    await sleep(DELETE_POLL_MS, stopping);
  }
  return { status: 204 };
}

async function readJson({ message, share }: Call): Promise<unknown> {
  const type = mediaTypeOf(message.headers["content-type"]);
  const text = asUtf8(await readBody(message, share, MAX_REQUEST_BYTES), type).toString();
  try {
    return JSON.parse(text);
  } catch {
    throw new Refusal(400, 'The body is not JSON; send one such as {"namespace":"shop"}.');
  }
}

async function create(deps: RouteDeps, name: string): Promise<Answer> {
  const { home, directory, namespaces, stopping } = deps;
  const answer = (status: number): Answer => {
    const body: z.infer<typeof outcome> = { namespace: name, ready: status !== 202 };
    return { status, body };
  };
  const deadline = performance.now() + READY_WITHIN_MS;
  const taken = new Refusal(409, `The name ${name} is taken; choose another.`, { field: "namespace" });
  const signUp = (): Promise<Resource | undefined> =>
    namespaces.createIfAbsent(home, name, { [SIGN_UP_ANNOTATION]: "true" });
  if (isTaken(directory(), name, home)) throw taken;
  const wasReady = directory().eventsOf(name) !== undefined;
  // The catalog may still list a Namespace that has just been deleted, so the API server is asked in any case.
  let created = await signUp().catch((error: unknown) => {
    if (wasReady && error instanceof KubeError && error.isOutage) return undefined;
    throw error;
  });
  for (let askedAt = performance.now(); performance.now() < deadline && !stopping.aborted;) {
    if (isTaken(directory(), name, home)) {
      // Or it would get the name, unasked, once that is free. If this fails, the name stays refused.
      if (created) await namespaces.delete(created).catch(() => undefined);
      throw taken;
    }
    if (await takesEvents(deps, name)) return answer(wasReady && !created ? 200 : 201);
    await sleep(POLL_MS, stopping);
    if (created || performance.now() - askedAt < RECREATE_MS) continue;
    // The resource that was in the way may have been on its way out.
    askedAt = performance.now();
    created = await signUp();
  }
  return answer(202);
}

/** A 200 for someone else's Namespace would have the caller send its events there. */
function isTaken(directory: Directory, name: string, home: string): boolean {
  const holder = directory.namespaces.get(name)?.kubernetesNamespace;
  if (holder !== undefined) return holder !== home;
  return directory
    .invalidIn(name)
    .some((it) => it.reason === "NamespaceConflict" && it.resource.kubernetesNamespace === home);
}

/** The gateway's own rights on the topic come a moment after the catalog lists it. */
async function takesEvents({ directory, sink }: RouteDeps, name: string): Promise<boolean> {
  const topic = directory().eventsOf(name);
  if (topic === undefined) return false;
  try {
    await sink.limitsOf(topic);
    return true;
  } catch (error) {
    if (error instanceof KafkaError) return false;
    throw error;
  }
}
