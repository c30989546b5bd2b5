/** Refusals of a command's files and flags are provoked, and then what each says to do is done. */
import { describe, test } from "vitest";
import { folderWith, millrace } from "../support/command-line.ts";
import { materializedTopic, namespace } from "../support/resources.ts";

const SHOP = JSON.stringify(namespace("shop", { topics: [{ name: "a" }] }));
const view = (name, more = {}) =>
  JSON.stringify(materializedTopic(name, { namespace: "shop", query: "SELECT n FROM a", ...more }));
const ROW = '{"n":1}\n';

const validate = (files) => ({ args: ["validate", "."], files: { "shop.yaml": SHOP, ...files } });
const preview = (args, files = {}, input?) => ({
  args: ["preview", ...args],
  files: { "v.yaml": view("v"), "a.jsonl": ROW, ...files },
  input,
});
const FROM_FILES = ["v.yaml", "--input", "a=a.jsonl"];
const expecting = (rows) => preview([...FROM_FILES, "--expect", "want.jsonl"], { "want.jsonl": rows });
const chain = (...paths) =>
  preview([...paths, "last.yaml", "--resource", "last", "--input", "a=a.jsonl"], {
    "rival.yaml": view("rival", { topic: { name: "v" } }),
    "last.yaml": view("last", { query: "SELECT n FROM v" }),
  });

/** The message's advice, what provokes it, and then one command for each remedy. */
const CASES = [
  [
    "rename or remove one",
    validate({ "1.yaml": view("v"), "2.yaml": view("v") }),
    validate({ "1.yaml": view("v"), "2.yaml": view("w") }),
    validate({ "1.yaml": view("v") }),
  ],
  [
    "write Namespace, MaterializedTopic or Subscription",
    validate({ "v.yaml": view("v").replace("MaterializedTopic", "Stream") }),
    validate({ "v.yaml": view("v") }),
  ],
  [
    "put all but one of the inputs in files",
    preview(["-", "--input", "a=-"], {}, ROW),
    preview(["v.yaml", "--input", "a=-"], {}, ROW),
    preview(["-", "--input", "a=a.jsonl"], {}, view("v")),
  ],
  [
    "look for a stray comma",
    preview(FROM_FILES, { "a.jsonl": '[\n{"n":1},\n]' }),
    preview(FROM_FILES, { "a.jsonl": '[\n{"n":1}\n]' }),
  ],
  ["write each row as preview prints it", expecting(`${ROW}{n: 1}\n`), expecting(ROW)],
  ["leave one out", chain("v.yaml", "rival.yaml"), chain("v.yaml")],
];

describe.concurrent("the command line", () => {
  const run = ({ args, files, input }) => millrace(args, { cwd: folderWith(files), input });

  test.for(CASES)("%s", async ([advice, broken, ...remedies], { expect }) => {
    const { code, stdout, stderr } = await run(broken);
    expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(advice)]);
    for (const mended of remedies) expect(await run(mended)).toMatchObject({ code: 0 });
  });
});
