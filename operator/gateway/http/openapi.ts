import * as z from "zod";
import manifest from "../../../package.json" with { type: "json" };
import { problem, PROBLEM_TYPE } from "./refusal.ts";
import type { Route } from "./route.ts";

const COMMON_REFUSALS = {
  400: "The request is malformed.",
  401: "There is no valid token.",
  408: "The request took too long to arrive.",
  503: "Send the request again after `Retry-After` seconds.",
};

export function openApiOf(routes: Route[]): object {
  const paths = Array.from(
    Map.groupBy(routes, ({ url }) => url.replace(/:(\w+)/g, "{$1}")),
    ([url, group]) =>
      [url, Object.fromEntries(group.map((it) => [it.method.toLowerCase(), operationOf(it)]))] as const,
  );
  return {
    openapi: "3.1.0",
    info: { title: "Millrace gateway", version: manifest.version },
    security: [{ kubernetes: [] }],
    paths: Object.fromEntries(paths),
    components: {
      securitySchemes: { kubernetes: { type: "http", scheme: "bearer", description: "A Kubernetes token." } },
      schemas: { Problem: schemaOf(problem) },
    },
  };
}

function operationOf({
  operationId,
  summary,
  params,
  query,
  headers,
  bodies,
  answers,
  refusals,
}: Route): object {
  return {
    operationId,
    summary,
    parameters: [
      ...parametersOf("path", params),
      ...parametersOf("query", query),
      ...parametersOf("header", headers),
    ],
    requestBody: bodies && { required: true, content: mapValues(bodies, (it) => ({ schema: schemaOf(it) })) },
    responses: {
      ...mapValues(answers, ({ means, body, orText }) => ({
        description: means,
        content: body && {
          "application/json": { schema: schemaOf(body) },
          ...(orText && { [orText]: { schema: { type: "string" } } }),
        },
      })),
      ...mapValues({ ...COMMON_REFUSALS, ...refusals }, (description) => ({
        description,
        content: { [PROBLEM_TYPE]: { schema: { $ref: "#/components/schemas/Problem" } } },
      })),
    },
  };
}

function parametersOf(place: string, object: z.ZodObject | undefined): object[] {
  return Object.entries<z.ZodType>(object?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: place,
    required: place === "path" || undefined,
    ...(schemaOf(schema).type === "object" && { style: "deepObject", explode: true }),
    description: schema.description,
    schema: schemaOf(schema),
  }));
}

function schemaOf(schema: z.ZodType): { type?: unknown } {
  const json = { ...z.toJSONSchema(schema, { io: "input" }), $schema: undefined };
  return json;
}

function mapValues<Value>(record: Record<string, Value>, map: (value: Value) => object): object {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));
}
