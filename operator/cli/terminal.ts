/** What the commands write. Records, statuses and files are other people's text, and must not drive a terminal. */
import { once } from "node:events";

const CONTROLS = /(?!\n)[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Escapes control characters as JSON does, so that compact JSON means the same afterwards. */
export function printable(text: string): string {
  return text.replace(CONTROLS, escape);
}

/** A newline in a record could pass for the start of another. */
export function oneLine(text: string): string {
  return text.replaceAll("\n", "\\n");
}

/** Writes lines to standard output, and waits for a slow reader. */
export function print(lines: string[]): Promise<void> {
  return printExactly(lines.map(printable));
}

export async function printExactly(lines: string[]): Promise<void> {
  if (lines.length > 0 && !process.stdout.write(`${lines.join("\n")}\n`)) await once(process.stdout, "drain");
}

export function printJson(value: object): Promise<void> {
  return print([JSON.stringify(value, undefined, 2)]);
}

export function complain(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** For `diff`, as for `kubectl diff`, status 1 says that there are changes. */
export const faultStatusOf = (command: string | undefined): number => (command === "diff" ? 2 : 1);

/** A reader such as `head` may have had enough. Any other failure to write, such as a full disk, is an error. */
export function endWithReader(faultStatus: number): void {
  process.stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
    if (code === "EPIPE") process.exit();
    complain(`millrace: Cannot write the output: ${message}`);
    process.exit(faultStatus);
  });
  // The output may still have a reader, who must not get half of it as if it were all.
  process.stderr.on("error", ({ code }: NodeJS.ErrnoException) => {
    if (code !== "EPIPE") process.exit(faultStatus);
  });
}

/** Aligns columns as kubectl does. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => printable(oneLine(cell))));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("   ")
      .trimEnd(),
  );
}

/** The first row is the head. Every cell is text: a backslash takes its meaning from any ASCII punctuation. */
export function markdownTable([head = [], ...rows]: string[][]): string[] {
  const lineOf = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  const asText = (cell: string): string =>
    printable(oneLine(cell)).replace(/[^\P{ASCII}a-zA-Z0-9 ,;]/gu, "\\$&");
  return [
    lineOf(head.map(asText)),
    lineOf(head.map(() => "---")),
    ...rows.map((row) => lineOf(row.map(asText))),
  ];
}

export { counted } from "../runtime/suggest.ts";
