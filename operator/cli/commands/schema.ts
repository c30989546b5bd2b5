import { jsonIn } from "../../formats/data-type.ts";
import { budget } from "../../sql/budget.ts";
import { ChainRun, type ChainOptions } from "../offline/chain-run.ts";
import { PROPOSALS } from "../offline/proposals.ts";
import { Results } from "../offline/results.ts";
import { Sample } from "../offline/sample.ts";
import { print } from "../terminal.ts";

export interface SchemaOptions extends ChainOptions {
  key?: boolean;
  output: keyof typeof PROPOSALS;
}

/** Proposes a schema for a derived topic, from the rows that its query gives on sample records. */
export async function schema(paths: string[], options: SchemaOptions): Promise<void> {
  const [run, sample] = [await ChainRun.open(paths, options, "JSON"), new Sample()];
  const part = options.key ? "key" : "value";
  let rows = 0;
  await run.run(new Results({}, () => undefined), (record) => {
    const bytes = record[part].view();
    if (bytes === null) return;
    const json = jsonIn(bytes) ?? (options.key ? Buffer.from(JSON.stringify(bytes.toString())) : undefined);
    if (json === undefined)
      throw new Error("A row is not JSON; give its source a format, or select its fields.");
    budget.waived(() => sample.add(json));
    rows++;
  });
  if (rows === 0) throw new Error(`The query gives no ${part}s to go by; give it records that pass.`);
  await print([PROPOSALS[options.output](sample, options.key ? `${run.name} key` : run.name)]);
}
