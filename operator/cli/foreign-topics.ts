import { parse } from "yaml";
import * as z from "zod";
import { labelsOrAll } from "../api/fields.ts";
import { RIGHTS, type ForeignTopicRule } from "../catalog/installation.ts";

const rules = z.array(
  z.strictObject({
    prefix: z.string(),
    kubernetesNamespaces: labelsOrAll,
    allow: z.array(z.enum(RIGHTS)).optional(),
  }),
);

export function parseForeignTopics(text: string): ForeignTopicRule[] {
  try {
    return rules.parse(parse(text));
  } catch {
    throw new Error(
      `--foreign-topics is ${text}; write a YAML or JSON list such as [{prefix: pg., kubernetesNamespaces: [shop], allow: [Read]}].`,
    );
  }
}
