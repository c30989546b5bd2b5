/** The writers' schemas that one tenant's records name. Its requests are paced, so that it cannot flood the registry. */
import type { SchemaId } from "../formats/framing.ts";
import type { SchemaSource } from "../formats/part-decoder.ts";
import { sleep } from "../runtime/time.ts";
import type { RegistryClient } from "./client.ts";
import { loadSchema, type Loaded } from "./load-schema.ts";
import { subjectFilter, type SubjectFilter } from "./subjects.ts";

/** Compiling is in no slice, so a tenant rests for it here. */
const PACE = { burst: 50, gapMs: 50, restPerMs: 10 };
/** Each entry counts as at least so much text. */
const CACHE_BYTES = { all: 8 * 1024 * 1024, least: 1024 };
/** After so many denials in that time, one list of the ids that there are answers for all the others. */
const FLOOD = { denials: 8, ms: 60_000 };
const MAX_ID = 2 ** 31 - 1;

/** It is the same whether the schema is another tenant's or nobody's. */
const DENIAL =
  "is not in the registry under this topic's subjects; register it there, or have the platform list its subject in sharedSubjects";

/** A schema stands for good. A reason stands for the records that were there at `askedAt`. */
type Entry = Loaded & { askedAt: number };

interface Scope {
  name: string;
  mayUse: SubjectFilter;
  deniedAt: number[];
  listing?: { askedAt: number; ids: Set<SchemaId> };
  /** By subject and version. */
  versions: Map<string, Map<number, SchemaId[]>>;
}

export class SchemaCache {
  readonly #client: RegistryClient;
  readonly #sharedSubjects: readonly string[];
  readonly #entries = new Map<string, Entry>();
  readonly #pending = new Map<string | Scope, Promise<void>>();
  #bytes = 0;
  #nextRequestAt = -Infinity;

  constructor(client: RegistryClient, sharedSubjects: readonly string[] = []) {
    this.#client = client;
    this.#sharedSubjects = sharedSubjects;
  }

  /** For a topic with these origins. A promise that it gives may reject with `RegistryError`. */
  sourceFor(origins: readonly string[] | undefined): SchemaSource {
    const mayUse = subjectFilter(origins, this.#sharedSubjects);
    const scope: Scope = { name: String(origins), mayUse, deniedAt: [], versions: new Map() };
    return { find: (id, since) => this.#find(scope, id, since) };
  }

  #find(scope: Scope, id: SchemaId, since: number): ReturnType<SchemaSource["find"]> {
    const key = `${id} ${scope.name}`;
    const entry = this.#entries.get(key);
    if (entry && (typeof entry.schema !== "string" || entry.askedAt >= since)) return entry.schema;
    const listed = scope.listing && scope.listing.askedAt >= since ? scope.listing.ids : undefined;
    if (listed?.has(id) === false || (typeof id === "number" && id > MAX_ID)) return DENIAL;
    const isFlood = (scope.deniedAt.at(-FLOOD.denials) ?? -Infinity) > performance.now() - FLOOD.ms;
    if (isFlood && !listed) return this.#once(scope, () => this.#list(scope));
    return this.#once(key, async () => this.#store(key, await this.#ask(scope, id)));
  }

  #once(key: string | Scope, work: () => Promise<void>): Promise<void> {
    const pending = this.#pending.get(key) ?? work().finally(() => this.#pending.delete(key));
    this.#pending.set(key, pending);
    return pending;
  }

  async #ask(scope: Scope, given: SchemaId): Promise<Entry> {
    const [client, askedAt] = [this.#client, performance.now()];
    const id = typeof given === "number" ? given : await this.#paced(() => client.idOf(given));
    const mayUse = id !== undefined && (await this.#paced(() => client.subjectsOf(id))).some(scope.mayUse);
    const stored = mayUse ? await this.#paced(() => client.schema(id)) : undefined;
    if (stored !== undefined) return { ...(await loadSchema(stored, this.#version, scope.mayUse)), askedAt };
    scope.deniedAt = [...scope.deniedAt.slice(1 - FLOOD.denials), askedAt];
    return { schema: DENIAL, bytes: 0, ms: 0, askedAt };
  }

  async #list(scope: Scope): Promise<void> {
    const [client, askedAt] = [this.#client, performance.now()];
    const versions: Scope["versions"] = new Map();
    for (const subject of (await this.#paced(() => client.subjects())).filter(scope.mayUse)) {
      const [own, numbers] = [
        new Map<number, SchemaId[]>(),
        await this.#paced(() => client.versions(subject)),
      ];
      let known = scope.versions.get(subject);
      // A subject that was erased and made again has other schemas under the same numbers, which its newest known one shows.
      let isChecked = false;
      for (const number of numbers.sort((a, b) => b - a)) {
        const before = known?.get(number);
        const stored = before && isChecked ? undefined : await this.#version(subject, number);
        const ids = before && isChecked ? before : [stored?.id ?? [], stored?.guid ?? []].flat();
        if (before && String(before) !== String(ids)) known = undefined;
        isChecked ||= before !== undefined;
        own.set(number, ids);
      }
      versions.set(subject, own);
    }
    scope.versions = versions;
    scope.listing = { askedAt, ids: new Set(versions.values().flatMap((own) => [...own.values()].flat())) };
  }

  readonly #version: RegistryClient["version"] = (subject, version) =>
    this.#paced(() => this.#client.version(subject, version));

  async #paced<Result>(request: () => Promise<Result>): Promise<Result> {
    const now = performance.now();
    this.#nextRequestAt = Math.max(this.#nextRequestAt, now - PACE.burst * PACE.gapMs) + PACE.gapMs;
    if (this.#nextRequestAt > now) await sleep(this.#nextRequestAt - now);
    return request();
  }

  /** The oldest go first. */
  #store(key: string, entry: Entry): void {
    this.#forget(key);
    this.#entries.set(key, entry);
    this.#bytes += sizeOf(entry);
    this.#nextRequestAt += PACE.restPerMs * entry.ms;
    for (const oldest of this.#entries.keys())
      if (this.#bytes > CACHE_BYTES.all) this.#forget(oldest);
      else break;
  }

  #forget(key: string): void {
    const entry = this.#entries.get(key);
    if (entry !== undefined) this.#bytes -= sizeOf(entry);
    this.#entries.delete(key);
  }
}

const sizeOf = ({ bytes }: Entry): number => Math.max(CACHE_BYTES.least, bytes);
