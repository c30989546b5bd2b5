import { parse } from "yaml";
import { quotaSettings, type QuotaSettings } from "../api/quotas.ts";
import { describeError } from "../runtime/log.ts";

const EXAMPLE = "{defaults: {topics: 100}, overrides: {shop: {topics: 500}}}";

export function parseQuotas(text: string): QuotaSettings {
  const invalid = (fault: string): Error =>
    new Error(`--quotas: ${fault}; write YAML or JSON such as ${EXAMPLE}.`);
  let document: unknown;
  try {
    document = parse(text, { prettyErrors: false });
  } catch (error) {
    throw invalid(describeError(error));
  }
  const { data, error } = quotaSettings.safeParse(document ?? {});
  if (data !== undefined) return data;
  const { path = [], message = "invalid" } = error.issues[0] ?? {};
  throw invalid(path.length > 0 ? `${path.join(".")}: ${message}` : message);
}
