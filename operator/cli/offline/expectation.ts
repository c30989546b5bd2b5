/** Compares a preview's rows with a file's, as JSON values and in any order, since Kafka keeps none among keys. */
import { budget } from "../../sql/budget.ts";
import { canonicalJson } from "../../sql/json/canonical.ts";
import { decodeValue } from "../../sql/json/decode.ts";
import { membersOf } from "../../sql/json/text.ts";
import { OPEN_OBJECT } from "../../sql/json/tokens.ts";
import { compactJson, entriesOf } from "../records/json-entries.ts";

export class Expectation {
  readonly count: number;
  readonly #rows: string[] = [];
  /** With `--records`, the members that the file gives. The others are not compared. */
  readonly #members: Set<string> | undefined;

  constructor(path: string, file: Buffer, enveloped: boolean) {
    this.#members = enveloped ? new Set(["value"]) : undefined;
    for (const { line, text } of Iterator.from(entriesOf(path, file))) {
      const row = compactJson(text);
      if (row === undefined)
        throw new Error(
          `${path}, line ${line}: this is not valid JSON; write each row as preview prints it.`,
        );
      this.#rows.push(row);
      if (this.#members === undefined) continue;
      const names =
        row.charCodeAt(0) === OPEN_OBJECT ? [...budget.waived(() => membersOf(Buffer.from(row))).keys()] : [];
      if (!names.includes("value"))
        throw new Error(
          `${path}, line ${line}: with --records, a line is {"key","value","time","headers"}, of which value must be given.`,
        );
      for (const name of names) this.#members.add(name);
    }
    this.count = this.#rows.length;
  }

  compare(given: string[]): { missing: string[]; unexpected: string[] } {
    const waiting = Map.groupBy(this.#rows, identityOf);
    const unexpected = given
      .map((row) => this.#comparedPart(row))
      .filter((row) => waiting.get(identityOf(row))?.pop() === undefined);
    return { missing: [...waiting.values()].flat(), unexpected };
  }

  #comparedPart(row: string): string {
    if (this.#members === undefined) return row;
    const members = [...budget.waived(() => membersOf(Buffer.from(row)))].filter(([name]) =>
      this.#members?.has(name),
    );
    return `{${members.map(([name, value]) => `${JSON.stringify(name)}:${value.toString()}`).join(",")}}`;
  }
}

const identityOf = (row: string): string => budget.waived(() => canonicalJson(decodeValue(Buffer.from(row))));
