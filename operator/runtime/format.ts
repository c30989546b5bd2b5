import type { z } from "zod";

/** Stored data that a later release wrote. Reading it anyway could lose what this release does not know. */
export class NewerFormatError extends Error {
  constructor(what: string, found: number, known: number) {
    super(`The ${what} has format ${found}, and this release reads up to ${known}; upgrade Millrace.`);
  }
}

/** A stored JSON format. Each document carries the format's version. */
export class Format<Value extends object> {
  readonly #name: string;
  readonly #version: number;
  readonly #schema: z.ZodType<Value>;

  constructor(name: string, version: number, schema: z.ZodType<Value>) {
    this.#name = name;
    this.#version = version;
    this.#schema = schema;
  }

  /** Throws rather than give a document that `parse` would refuse. */
  stamp(value: Value): object {
    const issue = this.#schema.safeParse(value).error?.issues[0];
    if (issue)
      throw new Error(`A ${this.#name} cannot be stored: ${issue.path.join(".")}: ${issue.message}.`);
    return { version: this.#version, ...value };
  }

  parse(text: string): Value {
    const document: unknown = JSON.parse(text);
    const version = (document as { version?: unknown } | null)?.version;
    if (typeof version !== "number") throw new Error(`The ${this.#name} has no format version.`);
    if (version > this.#version) throw new NewerFormatError(this.#name, version, this.#version);
    return this.#schema.parse(document);
  }
}
