import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { HOME } from "../stack/kubernetes.ts";
import { eventually, type KubeApi } from "./kube-api.ts";

export const cloudEvent = (id: string, more: object = {}) => ({
  specversion: "1.0",
  id,
  source: "test",
  type: "prompt",
  subject: "customer-1",
  time: "2026-01-01T00:00:00Z",
  ...more,
});

/** A plain client of the gateway's routes. */
export class GatewayClient {
  readonly address: string;
  readonly token: string | undefined;

  constructor(address: string, token?: string) {
    this.address = address;
    this.token = token;
  }

  /** A body that is not text or bytes is sent as JSON. */
  async call(method: string, path: string, body?: unknown, headers: object = {}) {
    const response = await fetch(`http://${this.address}${path}`, {
      method,
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
      headers: {
        ...(this.token && { authorization: `Bearer ${this.token}` }),
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
    });
    const text = await response.text();
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      text,
      body: text && (response.headers.get("content-type").includes("json") ? JSON.parse(text) : text),
    };
  }

  get(path: string) {
    return this.call("GET", path);
  }

  /** Waits while the answer is one that a gateway gives until it has a served table's copy. */
  served(path: string, headers?: object) {
    return eventually(async () => {
      const answer = await this.call("GET", path, undefined, headers);
      if ([404, 503].includes(answer.status)) throw new Error(answer.text);
      return answer;
    });
  }

  create(namespace: unknown) {
    return this.call("POST", "/api/namespaces", { namespace });
  }

  ingest(namespace: string, body: unknown, headers?: object) {
    return this.call("POST", `/api/ingest?namespace=${namespace}`, body, headers);
  }

  /** The head of an ingest request, for a test that writes to a socket itself. */
  head(namespace: string, ...headers: string[]): string {
    const common = ["Host: gateway", `Authorization: Bearer ${this.token}`, "Content-Type: application/json"];
    return [`POST /api/ingest?namespace=${namespace} HTTP/1.1`, ...common, ...headers, "", ""].join("\r\n");
  }
}

export async function dial(address: string): Promise<Socket> {
  const [host, port] = address.split(":");
  const socket = connect(Number(port), host).on("error", () => undefined);
  await once(socket, "connect");
  return socket;
}

/** All that arrives until the other end closes. */
export function untilClosed(socket: Socket): Promise<string> {
  let text = "";
  return new Promise((resolve) =>
    socket.on("data", (chunk) => (text += chunk)).on("close", () => resolve(text)),
  );
}

type Rule = { verbs: string[]; resources: string[]; resourceNames?: string[] };

/** The token of a new ServiceAccount, with these rights over Millrace's kinds by Kubernetes namespace. */
export async function tokenWith(
  kube: KubeApi,
  name: string,
  rights: Record<string, Rule[]>,
  audiences?: string[],
) {
  const accounts = `/api/v1/namespaces/${HOME}/serviceaccounts`;
  await kube.call("POST", accounts, { metadata: { name } });
  for (const [place, rules] of Object.entries(rights)) {
    const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${place}`;
    await kube.call("POST", `${rbac}/roles`, {
      metadata: { name },
      rules: rules.map((rule) => ({ apiGroups: ["millrace.dev"], ...rule })),
    });
    await kube.call("POST", `${rbac}/rolebindings`, {
      metadata: { name },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name },
      subjects: [{ kind: "ServiceAccount", name, namespace: HOME }],
    });
    // The authorizer hears of a binding a moment later, and the gateway would remember a refusal.
    const [{ verbs, resources, resourceNames }] = rules;
    const [resource, subresource] = resources[0].split("/");
    const resourceAttributes = {
      group: "millrace.dev",
      namespace: place,
      verb: verbs[0],
      resource,
      subresource,
      name: resourceNames?.[0],
    };
    const spec = { user: `system:serviceaccount:${HOME}:${name}`, resourceAttributes };
    await eventually(async () => {
      const { status } = await kube.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {
        spec,
      });
      if (!status.allowed) throw new Error(`${name} has no rights in ${place} yet.`);
    });
  }
  return (await kube.call("POST", `${accounts}/${name}/token`, { spec: { audiences } })).status.token;
}
