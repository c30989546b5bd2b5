/** Where the rows, dead letters and warnings of `preview` and `query` go. */
import type { Warning } from "../../api/warnings.ts";
import type { RecordContent } from "../../runtime/record.ts";
import { formatRecord, formatValue } from "../records/record-lines.ts";
import { complain } from "../terminal.ts";
import { Progress } from "./progress.ts";
import type { Work } from "./run.ts";

export interface ResultOptions {
  records?: boolean;
  table?: boolean;
}

export class Results {
  readonly #format: (record: RecordContent) => string;
  readonly #emit: (lines: string[]) => Promise<void> | void;
  readonly #progress = new Progress();
  readonly #lines: string[] = [];
  readonly #letters: string[] = [];
  /** The rows that stand, in the order of their last change. One without a key is never replaced. */
  readonly #table: Map<string | symbol, string> | undefined;
  #tableBytes = 0;

  constructor({ records, table }: ResultOptions, emit: (lines: string[]) => Promise<void> | void) {
    this.#format = records ? formatRecord : formatValue;
    this.#table = table ? new Map() : undefined;
    this.#emit = emit;
  }

  /** Roughly the memory of the rows that wait for the end. */
  get heldBytes(): number {
    return this.#tableBytes;
  }

  write(record: RecordContent): void {
    const table = this.#table;
    if (table === undefined) return void this.#lines.push(this.#format(record));
    const key = record.key.view()?.toString("latin1") ?? Symbol();
    const sizeOf = (line: string | undefined): number =>
      line === undefined ? 0 : line.length + String(key).length;
    const line = record.value.isNull ? undefined : this.#format(record);
    this.#tableBytes += sizeOf(line) - sizeOf(table.get(key));
    table.delete(key);
    if (line !== undefined) table.set(key, line);
  }

  reject(record: RecordContent, facts: object): void {
    this.#letters.push(formatRecord(record, facts));
  }

  /** Does the work, and writes what each slice of it has made, even one that throws. */
  async during(work: Work, describeProgress: () => string): Promise<void> {
    for (let done = false; !done;) {
      try {
        const step = work.next();
        done = step.done ?? false;
        await step.value;
      } finally {
        await this.#drain();
      }
      this.#progress.show(describeProgress);
    }
  }

  /** Comes before anything else is written to the terminal. */
  pause(): void {
    this.#progress.erase();
  }

  /** Programs read standard error as JSON Lines of dead letters, so in a pipe a warning is JSON too. */
  warn(resource: string | undefined, { reason, message }: Warning): void {
    this.pause();
    const sentence = ["millrace: warning", resource ?? [], reason, message].flat().join(": ");
    complain(process.stderr.isTTY ? sentence : JSON.stringify({ warning: reason, resource, message }));
  }

  async end(): Promise<void> {
    this.pause();
    if (this.#table) await this.#emit([...this.#table.values()]);
  }

  async #drain(): Promise<void> {
    const [letters, lines] = [this.#letters.splice(0), this.#lines.splice(0)];
    if (letters.length > 0 || (process.stdout.isTTY && lines.length > 0)) this.pause();
    if (letters.length > 0) complain(letters.join("\n"));
    await this.#emit(lines);
  }
}
