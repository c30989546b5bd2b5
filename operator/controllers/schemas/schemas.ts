import { FIELDS_OF, isFramed, PARTS, type Encoding } from "../../api/formats.ts";
import { Problem } from "../../api/reasons.ts";
import { formatsOf } from "../../catalog/resolver.ts";
import { SCHEMA_TYPES } from "../../formats/compile.ts";
import type { SchemaText, Shape } from "../../formats/schema.ts";
import { putTopic } from "../../ledger/changes.ts";
import type { Registration, TopicEntry } from "../../ledger/entries.ts";
import type { LedgerSession } from "../../ledger/session.ts";
import type { LedgerState } from "../../ledger/state.ts";
import type { TopicRef } from "../../plan/definition.ts";
import type { RegistryClient } from "../../registry/client.ts";
import { loadSchema } from "../../registry/load-schema.ts";
import { subjectFilter, subjectOf } from "../../registry/subjects.ts";
import { digest } from "../../runtime/json.ts";
import { subject } from "../subjects.ts";
import { Background } from "./background.ts";

const RETRY_MS = 3000;
/** Nothing wakes a resource that is being deleted. */
const DELETION_POLL_MS = 250;

export interface SchemasDeps {
  client: RegistryClient;
  sharedSubjects: readonly string[];
  /** How long an answer of the registry stands. */
  maxAgeMs: number;
  wake: (subject: string) => void;
  mayWrite: () => boolean;
}

type DependOn = (...subjects: string[]) => void;

/** Keeps the registry's subjects in step with the topics that declare a schema. */
export class Schemas {
  readonly #deps: SchemasDeps;
  /** A string is the registry's reason for a refusal. */
  readonly #registrations: Background<Registration | string | undefined>;
  #lastWrite: Promise<unknown> = Promise.resolve();
  readonly #shapes: Background<Shape | undefined>;

  constructor(deps: SchemasDeps) {
    const wake = (name: string): void => deps.wake(subject.schema(name));
    this.#deps = deps;
    this.#registrations = new Background(deps.maxAgeMs, wake);
    this.#shapes = new Background(deps.maxAgeMs, wake);
  }

  /** Registers what a topic of Millrace's own declares, and records the ids. `field` is where that stands in its spec. */
  async ensure(
    session: LedgerSession,
    ref: TopicRef,
    encoding: Encoding,
    field: string,
    dependOn: DependOn,
  ): Promise<Problem | undefined> {
    let problem: Problem | undefined;
    for (const part of PARTS) {
      const [topic, names] = [session.state.topic(ref), FIELDS_OF[part]];
      const [type, text] = [SCHEMA_TYPES[encoding[names.format] ?? ""], encoding[names.schema]];
      if (topic?.state !== "active" || topic.role === "external" || !type || text === undefined) continue;
      const [name, recorded, wanted] = [
        subjectOf(topic.kafkaName, part),
        topic.registered?.[part],
        digest([type, text]),
      ];
      dependOn(subject.schema(name));
      const answer = this.#registrations.answer(name, `${topic.id ?? ""} ${wanted}`, () =>
        this.#register(name, { type, text }, wanted, recorded),
      );
      const value = answer && "value" in answer ? answer.value : undefined;
      if (typeof value === "object") {
        const registration = { ...value, isOurs: value.isOurs ?? recorded?.isOurs };
        await session.commit([
          putTopic({ ...topic, registered: { ...topic.registered, [part]: registration } }),
        ]);
      } else if (typeof value === "string") {
        const remedy = `change it, or the compatibility level of ${name}. It says: ${value}`;
        problem ??= new Problem(
          "IncompatibleSchema",
          `The schema registry refuses ${field}.${names.schema}; ${remedy}`,
        );
      } else if (recorded?.digest !== wanted) {
        problem ??=
          answer && "failure" in answer
            ? unavailable(answer.failure)
            : new Problem("Pending", `Registering ${name}.`);
      }
    }
    return problem;
  }

  /** Writes only if the subject lacks the schema that was recorded. */
  async #register(
    name: string,
    schema: SchemaText,
    digest: string,
    recorded: Registration | undefined,
  ): Promise<Registration | string> {
    const { client } = this.#deps;
    if (recorded?.digest === digest && (await client.subjectsOf(recorded.id)).includes(name)) return recorded;
    const isNew = (await client.versions(name, false)).length === 0;
    const id = await this.#write(() => client.register(name, schema));
    return typeof id === "string" ? id : { id, digest, isOurs: isNew || undefined };
  }

  /** Deletes the subjects that Millrace made for the topic, unless another topic has records that it passed on. */
  release(ledger: LedgerState, topic: TopicEntry): Problem | undefined {
    const { client } = this.#deps;
    const names = PARTS.flatMap((part) =>
      topic.registered?.[part]?.isOurs ? subjectOf(topic.kafkaName, part) : [],
    );
    const isNeededBy = (other: TopicEntry): boolean =>
      other.kafkaName !== topic.kafkaName &&
      formatsOf(ledger, other)?.origins?.includes(topic.kafkaName) === true;
    if (names.length === 0 || !client.isConfigured || ledger.table("topic").values().some(isNeededBy))
      return undefined;
    for (const name of names) {
      const answer = this.#registrations.answer(name, `deletion of ${topic.id ?? ""}`, async () => {
        await this.#write(() => client.delete(name));
        return undefined;
      });
      if (answer === undefined)
        return new Problem("Pending", `Deleting the subject ${name}.`, DELETION_POLL_MS);
      if ("failure" in answer) return unavailable(answer.failure);
    }
    for (const name of names) this.#registrations.forget(name);
    return undefined;
  }

  /** That of the newest schema of a source's values, as far as it is known. */
  shapeOf(ledger: LedgerState, topic: TopicEntry, dependOn: DependOn): Shape | undefined {
    const { client, sharedSubjects } = this.#deps;
    const { format, origins } = formatsOf(ledger, topic) ?? {};
    if (!isFramed(format) || !client.isConfigured) return undefined;
    const name = subjectOf(origins?.at(topic.registered?.value ? 0 : -1) ?? topic.kafkaName, "value");
    dependOn(subject.schema(name));
    const answer = this.#shapes.answer(name, String(topic.registered?.value?.id), async () => {
      const latest = await client.version(name, "latest");
      const loaded =
        latest &&
        (await loadSchema(latest, (...it) => client.version(...it), subjectFilter(origins, sharedSubjects)));
      return typeof loaded?.schema === "object" ? loaded.schema.shape : undefined;
    });
    return answer && "value" in answer ? answer.value : undefined;
  }

  /** One at a time, since some registries fail when two come at once. */
  #write<Result>(request: () => Promise<Result>): Promise<Result> {
    const result = this.#lastWrite.then(() => {
      if (!this.#deps.mayWrite()) throw new Error("This operator no longer leads");
      return request();
    });
    this.#lastWrite = result.catch(() => undefined);
    return result;
  }
}

const unavailable = (failure: string): Problem => new Problem("RegistryUnavailable", `${failure}.`, RETRY_MS);
