import { findErrorBy, ResponseError, saslAuthenticateV2, saslHandshakeV1 } from "@platformatic/kafka";
import { saslOAuthBearer, saslPlain, saslScramSha } from "@platformatic/kafka";
import { secretOf, type Sasl } from "../settings.ts";
import type { Connection } from "./connection.ts";
import { forgetToken, tokenOf } from "./tokens.ts";

/** The share of a session after which it is renewed. */
const RENEW_AT = 0.8;

/** It has no cause, since a broker may quote the credentials that it refuses. */
export class LoginRefused extends Error {}

/** Logs in, or in again, and returns when that is next due, by `performance.now()`. Send nothing else meanwhile. */
export async function logIn({ forLibrary: connection }: Connection, sasl: Sasl): Promise<number> {
  const { mechanism, username = "", extensions = {} } = sasl;
  const secret = mechanism === "OAUTHBEARER" ? await tokenOf(sasl) : secretOf(sasl);
  const [api, startedAt] = [saslAuthenticateV2.api, performance.now()];
  const authenticate = (): Promise<saslAuthenticateV2.SaslAuthenticateResponse> => {
    if (mechanism === "PLAIN") return saslPlain.authenticate(api, connection, username, secret);
    if (mechanism === "OAUTHBEARER") return saslOAuthBearer.authenticate(api, connection, secret, extensions);
    return saslScramSha.authenticate(
      api,
      connection,
      mechanism === "SCRAM-SHA-256" ? "SHA-256" : "SHA-512",
      username,
      secret,
    );
  };
  const { authBytes, sessionLifetimeMs } = await saslHandshakeV1.api
    .async(connection, mechanism)
    .then(authenticate)
    .catch((error: unknown) => {
      throw isRefusal(error) ? new LoginRefused() : error;
    });
  // A broker answers a bad token with a challenge rather than an error.
  if (mechanism === "OAUTHBEARER" && authBytes.length > 0) {
    forgetToken(sasl);
    throw new LoginRefused();
  }
  return sessionLifetimeMs > 0 ? startedAt + RENEW_AT * Number(sessionLifetimeMs) : Infinity;
}

/** The library wraps whatever goes wrong during SCRAM, a broken connection too. */
function isRefusal(error: unknown): boolean {
  if (error instanceof ResponseError) return true;
  if (!(error instanceof Error) || findErrorBy(error, "code", "PLT_KFK_AUTHENTICATION") === null)
    return false;
  return error.cause === undefined || isRefusal(error.cause);
}
