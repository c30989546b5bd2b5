import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { limitOf } from "../../operator/api/quotas.ts";
import { parseQuotas } from "../../operator/cli/quotas.ts";

test("in the manual's values, an override replaces only the limits that it names", () => {
  const [, values] = /```yaml\n([^`]*)```/.exec(readFileSync("docs/quotas.md", "utf8"));
  const quotas = parseQuotas(JSON.stringify(parse(values).quotas));
  expect(limitOf(quotas, "analytics", "stateBytes")).toBe(500 * 2 ** 30);
  expect(limitOf(quotas, "analytics", "topics")).toBe(100);
  expect(limitOf(quotas, "millrace", "namespaces")).toBe(Infinity);
  expect(limitOf(quotas, "constructor", "namespaces")).toBe(3);
});

test.for([
  ["", Infinity],
  ["defaults: {stateBytes: 0}", 0],
  ["\uFEFFdefaults:\r\n  stateBytes: 1.5k # a comment\r\n", 1500],
  ['{"defaults": {"stateBytes": 1e10}}', 1e10],
] as const)("%j gives %d bytes", ([text, limit]) => {
  expect(limitOf(parseQuotas(text), "shop", "stateBytes")).toBe(limit);
});

test.for([
  ["{topics: 3}", '"topics"'],
  ["{defaults: {topic: 3}}", 'defaults: Unrecognized key: "topic"'],
  ["{defaults: {topics: -1}}", "defaults.topics: expected a whole number"],
  ["{defaults: {topics: 1.5}}", "defaults.topics: expected a whole number"],
  ["{overrides: {shop: {stateBytes: 10GB}}}", "overrides.shop.stateBytes: expected a number of bytes"],
  ["{overrides: {Shop: {}}}", "overrides.Shop"],
  ["{defaults: {topics: 1, topics: 2}}", "unique"],
  ["{defaults: {", "write YAML or JSON"],
])("%s is refused, with %s", ([text, message]) => {
  expect(() => parseQuotas(text)).toThrow(message);
});
