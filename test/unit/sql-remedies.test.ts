/** Each piece of advice that the SQL gives is drawn by a mistake, and then followed. */
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { ROOT } from "../stack/tools.ts";
import { declare, runToEnd } from "../support/offline.ts";
import { tableOf } from "../support/tables.ts";
import { EXPRESSIONS, RECORD } from "./remedies/expressions.ts";
import { QUERIES, TOPICS, type Spec } from "./remedies/queries.ts";
import { COMPOSED } from "./remedies/composed.ts";
import { OVER_TABLES } from "./remedies/tables.ts";
import * as fixture from "./tables/fixture.ts";

const RECORDS = {
  ...fixture.RECORDS,
  t: [{ value: RECORD, headers: [["type", "paid"]] }],
  ...Object.fromEntries(
    Object.entries(TOPICS).map(([name, rows]) => [name, rows.map((it) => JSON.stringify(it))]),
  ),
};

/** `message` is the refusal, or the first dead letter's. `values` are a stream's, or those that stand in a table. */
function run(given: Spec, step = []): { message?: string; written?: object[]; values?: string[] } {
  const spec = typeof given === "string" ? { query: given } : given;
  const { message, sources, definition } = declare(spec);
  if (message !== undefined) return { message };
  const { written, rejected } = runToEnd(spec, ...sources.map(({ name }) => ({ ...RECORDS, step })[name]));
  const values = definition.relational?.givesTable
    ? [...tableOf(written).values()]
    : written.map(({ value }) => value);
  return { message: rejected[0]?.message, written, values };
}

const selecting = (sql: string) => `SELECT ${sql} AS r FROM t`;

const REMEDIES = [
  ...EXPRESSIONS.map(([mistake, advice, followed, result]) => ({
    advice,
    mistake: selecting(mistake),
    steps: [selecting(followed)],
    values: [`{"r":${result}}`],
  })),
  ...[...QUERIES, ...OVER_TABLES, ...COMPOSED].map(([mistake, advice, followed, rows]) => ({
    advice,
    mistake,
    steps: [followed].flat(),
    values: rows.map((it) => JSON.stringify(it)),
  })),
];

test.each(REMEDIES)("the advice $advice works, case %#", ({ mistake, advice, steps, values }) => {
  expect(run(mistake).message).toContain(advice);
  let last: ReturnType<typeof run> = {};
  for (const step of steps) {
    last = run(step, last.written);
    expect(last.message).toBeUndefined();
  }
  expect(last.values.sort()).toEqual(values.toSorted());
});

const VERBS =
  "add|calculate|cast|check|compare|do|give|group|join|keep|list|lower|make|move|multiply|name|put|quote|read|remove|rename|round|say|select|set|shorten|simplify|subtract|swap|take|test|type|unnest|use|wrap|write";
const ADVICE = new RegExp(`(^|[;,:] )(${VERBS}) |(as in|such as) `);
/** These are the reference page's, and no messages. */
const REFERENCE = /^(notes|means|usage|example)$/;

/** The fixed parts of a source file's strings. */
function textsIn(node: ts.Node): string[] {
  if (ts.isPropertyAssignment(node) && REFERENCE.test(node.name.getText())) return [];
  if (ts.isStringLiteral(node) || ts.isTemplateLiteralToken(node)) return [node.text];
  return node.getChildren().flatMap(textsIn);
}

test("every message that gives advice has a case here", () => {
  const advice = globSync(join(ROOT, "operator/sql/**/*.ts"))
    .flatMap((path) =>
      textsIn(ts.createSourceFile(path, readFileSync(path, "utf8"), ts.ScriptTarget.Latest, true)),
    )
    .filter((text) => ADVICE.test(text));
  const drawn = REMEDIES.map(({ mistake }) => run(mistake).message).join("\n");
  expect(advice.length).toBeGreaterThan(100);
  expect(advice.filter((text) => !drawn.includes(text))).toEqual([]);
});
