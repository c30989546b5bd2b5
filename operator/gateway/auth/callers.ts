import { hash } from "node:crypto";
import type { Socket } from "node:net";
import { GROUP, NAMESPACE } from "../../api/kinds.ts";
import type { Action, Reviews, User } from "../../kube/reviews.ts";
import { digest } from "../../runtime/json.ts";
import { Refusal } from "../http/refusal.ts";
import { Decisions } from "./decisions.ts";

const BEARER = /^Bearer +(\S+)$/i;
const REVIEWS_AT_ONCE = 16;

/** Tells who is calling, from their Kubernetes token. */
export class Callers {
  readonly #reviews: Reviews;
  readonly #holders = new Decisions<Caller | undefined>();
  readonly #rights = new Decisions<boolean>();

  constructor(reviews: Reviews) {
    this.#reviews = reviews;
  }

  async identify(authorization: string | undefined, socket: Socket): Promise<Caller> {
    const token = BEARER.exec(authorization ?? "")?.[1];
    if (token === undefined)
      throw new Refusal(401, "There is no token; send a Kubernetes one, as Authorization: Bearer <token>.");
    const review = async (): Promise<Caller | undefined> => {
      const user = await this.#reviews.holderOf(token);
      return user && new Caller(user, this.#reviews, this.#rights);
    };
    const asker = { party: socket.remoteAddress, line: socket, isGone: () => socket.destroyed };
    // The cache holds no token.
    const caller = await this.#holders.get(hash("sha256", token, "base64"), review, asker);
    if (caller !== undefined) return caller;
    throw new Refusal(401, "The token is unknown, expired, or for another audience; get a new one.");
  }
}

export class Caller {
  readonly #user: User;
  /** Covers the groups and the rest, as a decision may depend on any of them. */
  readonly #identity: string;
  readonly #reviews: Reviews;
  readonly #rights: Decisions<boolean>;

  constructor(user: User, reviews: Reviews, rights: Decisions<boolean>) {
    this.#user = user;
    this.#identity = `${digest(user)} ${user.username ?? ""}`;
    this.#reviews = reviews;
    this.#rights = rights;
  }

  may(action: Action): boolean | Promise<boolean> {
    const { verb, subresource = "", kubernetesNamespace = "", name = "" } = action;
    const question = `${verb}/${subresource}/${kubernetesNamespace}/${name}/${this.#identity}`;
    const asker = { party: this.#user.username, line: name };
    return this.#rights.get(question, () => this.#reviews.allows(this.#user, action), asker);
  }

  /** One answer for each action. Most callers have a right over many Namespaces at once, so that is asked first. */
  async mayEach(actions: Action[]): Promise<boolean[]> {
    const widestFirst = async ({ verb, kubernetesNamespace, name }: Action): Promise<boolean> =>
      (await this.may({ verb })) ||
      (await this.may({ verb, kubernetesNamespace })) ||
      this.may({ verb, kubernetesNamespace, name });
    const answers: boolean[] = [];
    for (let at = 0; at < actions.length; at += REVIEWS_AT_ONCE)
      answers.push(...(await Promise.all(actions.slice(at, at + REVIEWS_AT_ONCE).map(widestFirst))));
    return answers;
  }

  /** It names no Kubernetes namespace, which would tell whether a Namespace exists, and where. */
  forbidden({ verb, subresource, name }: Action): Refusal {
    const resource = `${NAMESPACE.plural}${subresource ? `/${subresource}` : ""}`;
    const right = `${verb} on ${resource}${name ? ` for ${name}` : ""}, in the API group ${GROUP}`;
    return new Refusal(403, `${this.#user.username ?? "The caller"} lacks ${right}; have a Role grant it.`);
  }
}
