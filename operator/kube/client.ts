import { HttpMethod, RequestContext, type KubeConfig } from "@kubernetes/client-node";
import { request, type Dispatcher } from "undici";
import manifest from "../../package.json" with { type: "json" };
import { sleep } from "../runtime/time.ts";
import { kubeconfigFiles } from "./kubeconfig.ts";
import { PooledConfig } from "./pooled-config.ts";
import { noteTokenFiles, UnreadableToken } from "./token-file.ts";

const HEADERS = { accept: "application/json", "user-agent": `millrace/${manifest.version}` };
const REQUEST_TIMEOUT_MS = 15_000;
/** Up to twice this, at random, so that watches which began together are not renewed together. */
const LEAST_WATCH_SECONDS = 300;
/** For a request that the API server puts off with `Retry-After`. */
const MAX_ATTEMPTS = 3;
const MAX_PAUSE_MS = 60_000;

type Method = keyof typeof HttpMethod;
type Response = Dispatcher.ResponseData;
type Body = Response["body"];

/** A refusal by the API server, or a failure to reach it, which has status 0. */
export class KubeError extends Error {
  readonly status: number;

  constructor(status: number, message: string, cause?: unknown) {
    super(message, { cause });
    this.status = status;
  }

  /** Whether the API server is down or overloaded, rather than refusing. */
  get isOutage(): boolean {
    return this.status === 0 || this.status === TOO_MANY_REQUESTS || this.status >= 500;
  }
}

const BAD_REQUEST = 400;
const UNAUTHORIZED = 401;
export const FORBIDDEN = 403;
export const NOT_FOUND = 404;
export const CONFLICT = 409;
const TOO_MANY_REQUESTS = 429;

export interface WatchEvent<Item> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: Item;
}

export interface Call {
  query?: Record<string, string | undefined>;
  /** In a PATCH, a list is a JSON Patch and an object is a merge patch. */
  body?: object;
}

/** The path of a collection or of one of its items. Without `namespace` it spans every Kubernetes namespace. */
export function pathOf(apiVersion: string, plural: string, namespace?: string, ...item: string[]): string {
  const steps = [...(namespace === undefined ? [] : ["namespaces", namespace]), plural, ...item];
  const odd = steps.find((step) => /^\.{0,2}$/.test(step));
  if (odd !== undefined) throw new KubeError(BAD_REQUEST, `Nothing in Kubernetes is named "${odd}"`);
  return [apiVersion.includes("/") ? "/apis" : "/api", apiVersion, ...steps.map(encodeURIComponent)].join(
    "/",
  );
}

/**
 * The connection to the API server. The library finds credentials. Its generated clients are left out: they are
 * two megabytes for every start to compile, and a request needs only a path.
 */
export class Kube {
  readonly #config = new PooledConfig();
  readonly #server: string;

  /** Without a file, the configuration is found as kubectl finds it, or else in the pod. */
  constructor(kubeconfig?: string | KubeConfig) {
    if (typeof kubeconfig === "object") this.#config.loadFromOptions(kubeconfig);
    else {
      if (kubeconfig === undefined) this.#config.loadFromDefault();
      else this.#config.loadFromFile(kubeconfig);
      for (const file of kubeconfigFiles(kubeconfig)) noteTokenFiles(this.#config, file);
    }
    const cluster = this.#config.getCurrentCluster();
    if (!cluster) throw new Error("The kubeconfig has no current context with a cluster.");
    this.#server = cluster.server;
  }

  /** Every failure is a `KubeError`. */
  async request<Result>(method: Method, path: string, call: Call = {}): Promise<Result> {
    try {
      const body = await this.#open(method, path, call, REQUEST_TIMEOUT_MS);
      return (await body.json()) as Result;
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** Resolves when the server ends the watch, after some minutes, or on abort. A dead connection fails it. */
  async watch<Item>(
    path: string,
    query: Record<string, string | undefined>,
    signal: AbortSignal,
    onEvent: (event: WatchEvent<Item>) => void,
  ): Promise<void> {
    const seconds = Math.round(LEAST_WATCH_SECONDS * (1 + Math.random()));
    const call = {
      query: { ...query, watch: "true", allowWatchBookmarks: "true", timeoutSeconds: String(seconds) },
    };
    for await (const event of this.#events<Item>(path, call, seconds * 1000 + REQUEST_TIMEOUT_MS, signal))
      onEvent(event);
  }

  async *#events<Item>(
    path: string,
    call: Call,
    timeoutMs: number,
    signal: AbortSignal,
  ): AsyncGenerator<WatchEvent<Item>> {
    try {
      for await (const line of linesOf(await this.#open("GET", path, call, timeoutMs, signal))) {
        const event = JSON.parse(line) as
          WatchEvent<Item> | { type: "ERROR"; object: { code: number; message: string } };
        if (event.type === "ERROR") throw new KubeError(event.object.code, event.object.message);
        if (signal.aborted) return;
        yield event;
      }
    } catch (error) {
      if (!signal.aborted) throw this.#explain(error);
    }
  }

  /** The body of a successful answer. A request that got a 429 was not carried out, so any may be sent again. */
  async #open(
    method: Method,
    path: string,
    call: Call,
    timeoutMs: number,
    stop?: AbortSignal,
  ): Promise<Body> {
    for (let attempt = 1; ; attempt++) {
      const timeout = AbortSignal.timeout(timeoutMs);
      const signal = stop === undefined ? timeout : AbortSignal.any([stop, timeout]);
      const { statusCode: status, headers, body } = await this.#send(method, path, call, signal);
      if (status < 300) return body;
      const message = messageIn(await body.text()) ?? `HTTP ${status}`;
      const pauseMs = status === TOO_MANY_REQUESTS ? pauseIn(headers["retry-after"]) : undefined;
      // After the last attempt too, since callers try again at a pace of their own.
      if (pauseMs !== undefined) await sleep(pauseMs, stop);
      if (pauseMs === undefined || attempt === MAX_ATTEMPTS)
        throw new KubeError(status, `The API server says: ${message}`);
    }
  }

  async #send(method: Method, path: string, { query, body }: Call, signal: AbortSignal): Promise<Response> {
    const context = new RequestContext(this.#server + path, HttpMethod[method]);
    for (const [name, value] of Object.entries(query ?? {})) if (value) context.setQueryParam(name, value);
    await this.#config.applySecurityAuthentication(context);
    const patch = method !== "PATCH" ? "" : Array.isArray(body) ? "json-patch+" : "merge-patch+";
    return request(context.getUrl(), {
      method,
      headers: { ...HEADERS, "content-type": `application/${patch}json`, ...context.getHeaders() },
      body: body && JSON.stringify(body),
      dispatcher: context.getDispatcher(),
      headersTimeout: REQUEST_TIMEOUT_MS,
      // A watch may be quiet for as long as it lasts.
      bodyTimeout: 0,
      signal,
    });
  }

  #explain(error: unknown): KubeError {
    // A client certificate may have been rotated.
    if (error instanceof KubeError && error.status === UNAUTHORIZED) this.#config.abandonConnections();
    if (error instanceof KubeError) return error;
    if (error instanceof UnreadableToken) return new KubeError(UNAUTHORIZED, error.message);
    this.#config.abandonConnections();
    return new KubeError(0, "The API server does not answer", error);
  }
}

/** For `catch`: the given refusals become `undefined`. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof KubeError && statuses.includes(error.status))) throw error;
  };
}

/** Not `readline`, which throws outside any promise when its stream fails after the loop has been left. */
async function* linesOf(body: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let start = "";
  for await (const chunk of body) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = start + (lines[0] ?? "");
    start = lines.pop() ?? "";
    yield* lines;
  }
}

/** `Retry-After` is a number of seconds, or a date. */
function pauseIn(retryAfter: string | string[] | undefined): number | undefined {
  const text = String(retryAfter);
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 0), MAX_PAUSE_MS);
}

function messageIn(body: string): string | undefined {
  try {
    return (JSON.parse(body) as { message?: string }).message;
  } catch {
    return undefined;
  }
}
