/** FORMAT_RUNS makes it so many times as long, with other schemas. */
import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { compileSchema } from "../../operator/formats/compile.ts";
import { PYTHON } from "../stack/tools.ts";
import { read, write } from "./codecs/codec.ts";

const RUNS = Number(process.env.FORMAT_RUNS ?? 1);
const SCHEMAS = 75 * RUNS;

function outcomeOf(work: () => string): object {
  try {
    return { result: work() };
  } catch (error) {
    return { error: String(error) };
  }
}

test(
  "fastavro and Python's protobuf agree with what is read and written",
  { timeout: 120_000 * RUNS },
  async () => {
    const python = spawn(PYTHON, [
      "-B",
      join(import.meta.dirname, "codecs/oracle.py"),
      `${RUNS}`,
      `${SCHEMAS}`,
    ]);
    onTestFinished(() => void python.kill());
    const errors = text(python.stderr);
    let verdict: { counts: Record<string, number>; differences: unknown[] } | undefined;
    for await (const line of createInterface(python.stdout)) {
      const { schema: given, values, ...rest } = JSON.parse(line);
      if (given === undefined) {
        verdict = rest;
        continue;
      }
      let compiled: ReturnType<typeof compileSchema> | undefined;
      const schema = () => (compiled ??= compileSchema(given));
      const answers = values.map(({ bytes, json }) => [
        outcomeOf(() => read(schema(), bytes)),
        json && outcomeOf(() => write(schema(), json).toString("hex")),
      ]);
      python.stdin.write(`${JSON.stringify(answers)}\n`);
    }
    expect(verdict?.differences, (await errors).slice(-2000)).toEqual([]);
    const counts = Object.entries(verdict?.counts ?? {});
    if (RUNS > 1) console.log(verdict?.counts);
    expect(counts.filter(([, count]) => count >= 4 * SCHEMAS).map(([kind]) => kind)).toEqual(
      ["Avro", "Protobuf's text", "Protobuf's descriptor"].flatMap((it) => [`${it}, read`, `${it}, written`]),
    );
  },
);
