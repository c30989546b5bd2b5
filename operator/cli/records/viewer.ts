/** Decodes records for a person to read. One that cannot be decoded is shown as its bytes. */
import { FIELDS_OF, PARTS, type Part, type TopicFormats } from "../../api/formats.ts";
import { hasPrefix, idInHeaders } from "../../formats/framing.ts";
import { PartDecoder, SchemaPending } from "../../formats/part-decoder.ts";
import { RegistryError } from "../../registry/client.ts";
import type { RecordContent } from "../../runtime/record.ts";
import { budget } from "../../sql/budget.ts";
import { EvaluationError } from "../../sql/errors.ts";
import { complain } from "../terminal.ts";
import type { Schemas } from "./registry-access.ts";

/** As JSON. */
export type Decoded = Partial<Record<Part, Buffer>>;

export class Viewer {
  readonly #schemas: Schemas;
  readonly #formats: TopicFormats;
  readonly #decoders = new Map<string, PartDecoder>();
  #hasGivenUp = false;

  /** Where a format is not known, a record that seems to name a schema is taken to. */
  constructor(schemas: Schemas, formats: TopicFormats = {}) {
    this.#schemas = schemas;
    this.#formats = formats;
  }

  async decode(records: RecordContent[]): Promise<Decoded[]> {
    const [since, all] = [performance.now(), [] as Decoded[]];
    for (const record of records) {
      const decoded: Decoded = {};
      for (const part of PARTS)
        if (!record[part].isNull) decoded[part] = await this.#decodePart(record, part, since);
      all.push(decoded);
    }
    return all;
  }

  async #decodePart(record: RecordContent, part: Part, since: number): Promise<Buffer | undefined> {
    const seemsFramed = hasPrefix(record[part]) || idInHeaders(record.headers, part) !== undefined;
    const format =
      this.#formats[FIELDS_OF[part].format] ??
      (seemsFramed && this.#schemas.hasRegistry ? "Avro" : undefined);
    if (format === undefined) return undefined;
    const decoder = this.#decoders.get(part) ?? new PartDecoder(part, format, undefined, this.#source);
    this.#decoders.set(part, decoder);
    try {
      budget.renew();
      const json = decoder.decode(record[part], record.headers, () => since).view();
      return json ? Buffer.from(json) : undefined;
    } catch (error) {
      if (error instanceof EvaluationError) return undefined;
      if (!(error instanceof SchemaPending)) throw error;
      await error.arrival.catch((failure: unknown) => this.#giveUp(failure));
      return this.#decodePart(record, part, since);
    }
  }

  readonly #source: Pick<Schemas, "find"> = {
    find: (id, since) => (this.#hasGivenUp ? "is out of reach" : this.#schemas.find(id, since)),
  };

  #giveUp(failure: unknown): void {
    if (!(failure instanceof RegistryError)) throw failure;
    complain(`millrace: ${failure.message}. Records are shown as their bytes.`);
    this.#hasGivenUp = true;
  }
}
