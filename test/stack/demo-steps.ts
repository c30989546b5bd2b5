/** What the demos share. Each step is a command that the reader can type too. */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LOCAL } from "./local.ts";
import { run } from "./tools.ts";

const PATIENCE_MS = 90_000;

export const shell = (command: string): Promise<string> =>
  run("sh", ["-c", `. "$STACK_ENV" && ${command}`], { env: { STACK_ENV: join(LOCAL, "env") } });

export const heading = (title: string): void => console.log(`\n# ${title}`);

/** With `isWhole`, the command is one that only reads, and is run until the results have arrived. */
export async function show(command: string, isWhole?: (output: string) => boolean): Promise<void> {
  console.log(`$ ${command}`);
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(200)) {
    const output = await shell(command);
    if (isWhole?.(output) ?? true) return void (output && console.log(output.trimEnd()));
    if (Date.now() > deadline)
      throw new Error(`The results did not arrive; see ${join(LOCAL, "millrace.log")}. So far:\n${output}`);
  }
}

export const read = (topic: string, format = "%k  %s"): string =>
  `kcat -b $KAFKA_BOOTSTRAP -C -e -q -t ${topic} -f '${format}\\n'`;

/** A table gets a row again when it changes, and the last under each key stands. */
export const readTable = (topic: string): string =>
  `${read(topic, "%k\\t%s")} |\n  awk -F '\\t' '{ last[$1] = $2 } END { for (key in last) if (last[key]) print last[key] }' | sort`;
