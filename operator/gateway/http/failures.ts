/** What a client is told when something has gone wrong. */
import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { KafkaError } from "../../kafka/errors.ts";
import { KubeError } from "../../kube/client.ts";
import { describeError, type Log } from "../../runtime/log.ts";
import { endsEarly, Refusal, unavailable } from "./refusal.ts";

/** An outage fails thousands of requests a second, all for one cause. */
const LOG_INTERVAL_MS = 5000;

/** The client gets the kind of fault. Addresses and the servers' own words go only to the log. */
export class Failures {
  readonly #log: Log;
  readonly #loggedAt = new Map<string, number>();

  constructor(log: Log) {
    this.#log = log;
  }

  explain(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    const { statusCode = 500, code } = error as { statusCode?: number; code?: string };
    if (code === "ECONNRESET") return endsEarly();
    if (statusCode === 415)
      return new Refusal(415, "The Content-Type is malformed; write it as type/subtype.");
    if (statusCode < 500) return new Refusal(statusCode, "The request is malformed; see /openapi.json.");

    const refusal = refusalFor(error);
    if (performance.now() - (this.#loggedAt.get(refusal.message) ?? -Infinity) > LOG_INTERVAL_MS) {
      this.#loggedAt.set(refusal.message, performance.now());
      this.#log.warn({ error: describeError(error), status: refusal.status }, "Requests are failing");
    }
    return refusal;
  }
}

function refusalFor(error: unknown): Refusal {
  if (error instanceof KafkaError) return unavailable(`Kafka failed the request (${error.code})`);
  if (!(error instanceof KubeError)) return new Refusal(500, "The gateway failed; its log says why.");
  return error.isOutage
    ? unavailable("The Kubernetes API server does not answer")
    : new Refusal(503, "The Kubernetes API server refuses the gateway; its log says why.");
}

/** Answers what never became a request, and closes the connection. Returns why, unless the client has gone. */
export function refuseConnection(
  code: string,
  socket: Socket,
  timeoutMs: number,
): "slow" | "malformed" | undefined {
  const isSlow = code === "ERR_HTTP_REQUEST_TIMEOUT";
  if (!socket.writable || !(isSlow || code.startsWith("HPE_"))) return void socket.destroy();
  const { status, headers, body } = isSlow
    ? new Refusal(408, `The request did not arrive within ${timeoutMs} ms; send less at a time.`)
    : unparsable(code);
  const fields = Object.entries({ ...headers, "content-length": String(body.length), connection: "close" });
  const head = [`HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ""}`, ...fields.map((it) => it.join(": "))];
  socket.write(`${head.join("\r\n")}\r\n\r\n${body.toString()}`);
  socket.destroy();
  return isSlow ? "slow" : "malformed";
}

function unparsable(code: string): Refusal {
  if (code === "HPE_INVALID_EOF_STATE") return endsEarly();
  return code === "HPE_HEADER_OVERFLOW"
    ? new Refusal(431, "The headers are too large; send fewer or shorter ones.")
    : new Refusal(400, "This is not HTTP/1.1; check the client's protocol and port.");
}
