/**
 * Fuzzes every parser, in a process of its own so that it can be capped. Arguments: a seed, inputs per parser, and
 * `codecs` for those of the formats.
 */
import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { pick, seededRandom } from "../../support/random.ts";
import { mutate } from "./mutate.ts";

const [seed, count] = process.argv.slice(2).map(Number);
const { TARGETS } = await import(process.argv[4] === "codecs" ? "./codecs.ts" : "./targets.ts");
const taken = {};

const namesOfBuiltIns = () =>
  [Object, Array, Function, String, Map].flatMap((it) => [it, it.prototype]).map((it) => Reflect.ownKeys(it));
const builtIns = namesOfBuiltIns();

for (const [name, { samples, refusal, run }] of Object.entries(TARGETS)) {
  const random = seededRandom(seed);
  console.error(`Fuzzing ${name}`);
  taken[name] = 0;
  for (let left = count; left > 0; left--) {
    // Native code gives its memory back between turns, which a worker takes every 10 ms.
    if (left % 100 === 0) await setImmediate();
    const input = mutate(random, pick(random, samples));
    try {
      if (run(Buffer.from(input))) taken[name]++;
    } catch (cause) {
      if (!(refusal && cause instanceof refusal))
        throw new Error(`Failed on ${input.toString("hex")}`, { cause });
    }
  }
  // No input may leave a parser in a state that spoils later ones.
  for (const sample of samples)
    assert(run(Buffer.from(sample)), `${name} no longer takes ${sample.toString("hex")}`);
}
assert.deepEqual(namesOfBuiltIns(), builtIns, "A prototype has been polluted");
console.log(JSON.stringify(taken));
