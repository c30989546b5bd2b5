/** The tokens of OAUTHBEARER: from a file, or by OAuth's client credentials grant. */
import * as z from "zod";
import { describeError } from "../../runtime/log.ts";
import { secretOf, type Sasl } from "../settings.ts";

const TIMEOUT_MS = 10_000;
/** The share of its life after which a token is replaced. It is less than a session's, so that a new session gets a new token. */
const RENEW_AT = 0.7;
const DEFAULT_LIFE_SECONDS = 60;
/** However many connections fail, the issuer is asked no more often. */
const PAUSE_MS = 1000;

const grant = z.object({
  access_token: z.string().regex(/^[\w.~+/-]+=*$/),
  expires_in: z.coerce.number().positive().catch(DEFAULT_LIFE_SECONDS),
});
/** The rest of a refusal may quote the secret. */
const refusal = z.object({ error: z.string().regex(/^(invalid|unauthorized|unsupported)_[a-z_]{1,20}$/) });

export class NoToken extends Error {
  readonly isDenial: boolean;

  constructor(message: string, isDenial = false) {
    super(message);
    this.isDenial = isDenial;
  }
}

interface Token {
  text: string;
  renewAt: number;
  expiresAt: number;
}

/** Every connection of one login shares its token. */
const held = new WeakMap<Sasl, Token>();
const requests = new WeakMap<Sasl, Promise<Token>>();

export async function tokenOf(sasl: Sasl): Promise<string> {
  if (sasl.tokenUrl === undefined) return secretOf(sasl);
  const token = held.get(sasl);
  if (token !== undefined && performance.now() < token.renewAt) return token.text;
  try {
    return (await (requests.get(sasl) ?? renew(sasl, sasl.tokenUrl))).text;
  } catch (error) {
    if (token !== undefined && performance.now() < token.expiresAt) return token.text;
    throw error;
  }
}

/** For a token that a broker has refused, as when its key was withdrawn. */
export const forgetToken = (sasl: Sasl): void => void held.delete(sasl);

function renew(sasl: Sasl, url: string): Promise<Token> {
  const asking = request(sasl, url);
  requests.set(sasl, asking);
  void asking
    .then((token) => void held.set(sasl, token))
    .catch(() => undefined)
    .then(() => setTimeout(() => requests.delete(sasl), PAUSE_MS).unref());
  return asking;
}

async function request(sasl: Sasl, url: string): Promise<Token> {
  const { username = "", scope } = sasl;
  const [startedAt, client] = [performance.now(), [username, secretOf(sasl)].map(encodeURIComponent)];
  const response = await fetch(url, {
    method: "POST",
    headers: { authorization: `Basic ${btoa(client.join(":"))}` },
    body: new URLSearchParams({ grant_type: "client_credentials", ...(scope && { scope }) }),
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: unknown) => {
    throw new NoToken(
      `No answer from the token endpoint (${describeError((error as Error).cause ?? error)}).`,
    );
  });
  const body: unknown = await response.json().catch(() => undefined);
  const { data } = grant.safeParse(body);
  if (!response.ok || data === undefined) {
    const why = refusal.safeParse(body).data?.error ?? "no token";
    const message = `The token endpoint answered ${response.status}, with ${why}.`;
    throw new NoToken(message, [400, 401, 403].includes(response.status));
  }
  const lifeMs = 1000 * data.expires_in;
  return { text: data.access_token, renewAt: startedAt + RENEW_AT * lifeMs, expiresAt: startedAt + lifeMs };
}
