/** Confluent's REST API for schemas. */
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import * as z from "zod";
import type { SchemaText } from "../formats/schema.ts";
import { describeError } from "../runtime/log.ts";
import type { RegistrySettings } from "./settings.ts";

const TIMEOUT_MS = 10_000;
const MAX_REPLY_BYTES = 16 * 1024 * 1024;
const MAX_PAUSE_MS = 60_000;
const MAX_MESSAGE_LENGTH = 600;
const MEDIA_TYPE = "application/vnd.schemaregistry.v1+json";
/** Records outlive the deletion of their schemas. */
const EVEN_DELETED = "?deleted=true";

const storedSchema = z.object({
  schema: z.string(),
  schemaType: z.string().nullish(),
  references: z.array(z.object({ name: z.string(), subject: z.string(), version: z.int() })).nullish(),
  id: z.int().nullish(),
  guid: z.string().nullish(),
});
const refusal = z.object({ error_code: z.int().optional(), message: z.string().optional() }).catch({});

export type StoredSchema = z.infer<typeof storedSchema>;

/** The registry has not answered the question, so nothing follows about any schema. */
export class RegistryError extends Error {}

interface Reply {
  status: number;
  body: unknown;
}

/** Each method gives nothing for what the registry denies knowing, and rejects with `RegistryError`. */
export class RegistryClient {
  readonly #settings: RegistrySettings | undefined;
  #paused: { until: number; error: RegistryError } | undefined;

  constructor(settings: RegistrySettings | undefined) {
    this.#settings = settings;
  }

  get isConfigured(): boolean {
    return this.#settings !== undefined;
  }

  schema(id: number): Promise<StoredSchema | undefined> {
    return this.#get(`schemas/ids/${id}`, storedSchema);
  }

  /** `guid` is in hex. */
  async idOf(guid: string): Promise<number | undefined> {
    const ids = await this.#get(
      `schemas/guids/${guid}/ids`,
      z.array(z.object({ context: z.string(), id: z.int() })),
    );
    return ids?.find(({ context }) => context === ".")?.id;
  }

  async subjectsOf(id: number): Promise<string[]> {
    const versions = z.array(z.object({ subject: z.string() }));
    return ((await this.#get(`schemas/ids/${id}/versions${EVEN_DELETED}`, versions)) ?? []).map(
      (it) => it.subject,
    );
  }

  async subjects(): Promise<string[]> {
    return (await this.#get(`subjects${EVEN_DELETED}`, z.array(z.string()))) ?? [];
  }

  async versions(subject: string, evenDeleted = true): Promise<number[]> {
    return (
      (await this.#get(`${pathOf(subject)}/versions${evenDeleted ? EVEN_DELETED : ""}`, z.array(z.int()))) ??
      []
    );
  }

  version(subject: string, version: number | "latest"): Promise<StoredSchema | undefined> {
    return this.#get(
      `${pathOf(subject)}/versions/${version}${version === "latest" ? "" : EVEN_DELETED}`,
      storedSchema,
    );
  }

  /** Gives the schema's id, or the registry's reason for refusing it. A schema that the subject has already adds no version. */
  async register(subject: string, { type, text }: SchemaText): Promise<number | string> {
    const reply = await this.#send("POST", `${pathOf(subject)}/versions`, { schemaType: type, schema: text });
    return [400, 409, 413, 422].includes(reply.status)
      ? reasonIn(reply)
      : read(reply, z.object({ id: z.int() })).id;
  }

  async delete(subject: string): Promise<void> {
    const reply = await this.#send("DELETE", pathOf(subject));
    if (reply.status !== 404) read(reply, z.unknown());
  }

  async #get<Body>(path: string, shape: z.ZodType<Body>): Promise<Body | undefined> {
    const reply = await this.#send("GET", path);
    if (reply.status !== 404) return read(reply, shape);
    // A wrong URL has nothing either, and must not turn records into dead letters.
    const isOwnCode = (refusal.parse(reply.body).error_code ?? 0) > 40400;
    if (!isOwnCode) read(await this.#send("GET", "schemas/types"), z.array(z.string()));
    return undefined;
  }

  async #send(method: string, path: string, body?: object): Promise<Reply> {
    if (this.#settings === undefined)
      throw new RegistryError("No schema registry is set; give --schema-registry-url");
    if (this.#paused && performance.now() < this.#paused.until) throw this.#paused.error;
    try {
      const response = await request(this.#settings, method, path, body);
      const reply = { status: response.statusCode ?? 0, body: await jsonOf(response) };
      const pauseMs = Math.min(MAX_PAUSE_MS, 1000 * Number(response.headers["retry-after"]));
      if (reply.status >= 400 && pauseMs > 0)
        this.#paused = { until: performance.now() + pauseMs, error: failureOf(reply) };
      return reply;
    } catch (error) {
      throw new RegistryError(`No answer from the schema registry: ${describeError(error)}`);
    }
  }
}

/** A subject of dots alone would be taken for a step up the path. */
const pathOf = (subject: string): string =>
  `subjects/${/^\.*$/.test(subject) ? "%00" : encodeURIComponent(subject.toWellFormed())}`;

function request(
  settings: RegistrySettings,
  method: string,
  path: string,
  body?: object,
): Promise<http.IncomingMessage> {
  const { url, caFile, certFile, keyFile, username, secretFile } = settings;
  const [ca, cert, key, secret] = [caFile, certFile, keyFile, secretFile].map(
    (file) => file && readFileSync(file, "utf8").replace(/\r?\n$/, ""),
  );
  const login =
    username === undefined
      ? `Bearer ${secret ?? ""}`
      : `Basic ${Buffer.from(`${username}:${secret ?? ""}`).toString("base64")}`;
  const headers = {
    accept: `${MEDIA_TYPE}, application/json`,
    ...(body && { "content-type": MEDIA_TYPE }),
    ...(secretFile && { authorization: login }),
  };
  const options = { method, headers, ca, cert, key, signal: AbortSignal.timeout(TIMEOUT_MS) };
  return new Promise((resolve, reject) =>
    (url.startsWith("https:") ? https : http)
      .request(`${url.replace(/\/+$/, "")}/${path}`, options, resolve)
      .on("error", reject)
      .end(body && JSON.stringify(body)),
  );
}

/** Nothing if the body is no JSON, as a proxy's error page is not. */
async function jsonOf(response: http.IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((length += chunk.length) > MAX_REPLY_BYTES)
      throw new Error(`its reply is larger than ${MAX_REPLY_BYTES} bytes`);
    chunks.push(chunk);
  }
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    return undefined;
  }
}

function read<Body>(reply: Reply, shape: z.ZodType<Body>): Body {
  const parsed = reply.status >= 200 && reply.status < 300 ? shape.safeParse(reply.body) : undefined;
  if (parsed?.success) return parsed.data;
  throw failureOf(reply);
}

const reasonIn = ({ status, body }: Reply): string =>
  refusal.parse(body).message?.slice(0, MAX_MESSAGE_LENGTH).toWellFormed() ?? `status ${status}`;

/** The registry's own words are left out, since they may be about another tenant's schema. */
function failureOf({ status }: Reply): RegistryError {
  const isLogin = status === 401 || status === 403;
  const remedy = isLogin
    ? "; check Millrace's login to it"
    : status < 429
      ? "; check --schema-registry-url, and its path"
      : "";
  return new RegistryError(
    `The schema registry answers with status ${status}${status < 300 ? ", and not as one does" : ""}${remedy}`,
  );
}
