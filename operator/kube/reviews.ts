/** Asks the API server who holds a token, and what they may do. */
import { GROUP, NAMESPACE } from "../api/kinds.ts";
import { pathOf, type Kube } from "./client.ts";

export interface User {
  username?: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

/** Something to do to Namespaces. With no `kubernetesNamespace` or no `name`, it is to all of them. */
export interface Action {
  verb: "create" | "get" | "list" | "delete";
  subresource?: "ingest" | "rows";
  kubernetesNamespace?: string;
  name?: string;
}

export class Reviews {
  readonly #kube: Kube;
  readonly #audience: string | undefined;

  constructor(kube: Kube, audience: string | undefined) {
    this.#kube = kube;
    this.#audience = audience;
  }

  /** Returns nothing for a token that is unknown, expired, or for another audience. */
  async holderOf(token: string): Promise<User | undefined> {
    const audience = this.#audience;
    const audiences = audience === undefined ? undefined : [audience];
    const body = { spec: { token, audiences } };
    const { status } = await this.#kube.request<{
      status?: { authenticated?: boolean; user?: User; audiences?: string[] };
    }>("POST", pathOf("authentication.k8s.io/v1", "tokenreviews"), { body });
    // An authenticator that knows nothing of audiences accepts the token all the same.
    const isForUs = audience === undefined || status?.audiences?.includes(audience);
    return status?.authenticated && isForUs ? status.user : undefined;
  }

  async allows({ username: user, uid, groups, extra }: User, action: Action): Promise<boolean> {
    const { verb, subresource, kubernetesNamespace: namespace, name } = action;
    const resourceAttributes = {
      group: GROUP,
      resource: NAMESPACE.plural,
      verb,
      subresource,
      namespace,
      name,
    };
    const body = { spec: { user, uid, groups, extra, resourceAttributes } };
    const { status } = await this.#kube.request<{ status?: { allowed?: boolean } }>(
      "POST",
      pathOf("authorization.k8s.io/v1", "subjectaccessreviews"),
      { body },
    );
    return status?.allowed === true;
  }
}
