/** Runs the `console` blocks of a Markdown page, as a reader would type them into one shell. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";

const END = "--- end of command, status ";
/** These change nothing, so they may be run until what they read has arrived. */
const ONLY_READS = /^(kcat -[CL] |kubectl (get|auth can-i) |millrace (explain|rows) |invoice |uniq )/;

export interface Step {
  command: string;
  output: string;
}

/** A command follows `$ `, and goes on after a backslash or to the end of its here-document. */
export function stepsIn(markdown: string): Step[] {
  const blocks = Array.from(markdown.matchAll(/^```console\n(.*?)^```$/gms), (match) => match[1]);
  return blocks
    .flatMap((block) => block.split(/^\$ /m).slice(1))
    .map((text) => {
      const [command] = /^.*<<'EOF'\n[^]*?\nEOF\n|^(?:.*\\\n)*.*\n/.exec(text);
      return { command, output: text.slice(command.length) };
    });
}

/** Each command must print what the page shows, on either stream. One that shows nothing must succeed. */
export async function follow(steps: Step[], cwd: string): Promise<void> {
  const shell = spawn("sh", [], {
    cwd,
    env: { ...process.env, TMPDIR: cwd },
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void shell.stdin.end());
  const lines = createInterface(shell.stdout)[Symbol.asyncIterator]();
  const type = async (command: string): Promise<string> => {
    // Its standard input would otherwise be the commands that follow.
    shell.stdin.write(`{\n${command}} </dev/null 2>&1\necho "${END}$?"\n`);
    for (let output = ""; ;) {
      const { value: line, done } = await lines.next();
      if (done) throw new Error(`The shell ended at ${command}${output}`);
      const [text, status] = line.split(END);
      if (status === undefined) output += `${line}\n`;
      else return output + text || (status === "0" ? "" : `(status ${status})`);
    }
  };
  for (const { command, output } of steps) {
    if (ONLY_READS.test(command)) await expect.poll(() => type(command), { message: command }).toBe(output);
    else expect(await type(command), command).toBe(output);
  }
}
