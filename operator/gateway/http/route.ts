import type { IncomingMessage } from "node:http";
import * as z from "zod";
import { DNS_LABEL } from "../../api/fields.ts";
import type { Cluster } from "../../kafka/cluster.ts";
import type { Resources } from "../../kube/resources.ts";
import type { Caller } from "../auth/callers.ts";
import type { Share } from "../budget.ts";
import type { Directory } from "../directory.ts";
import type { EventSink } from "../ingest/sink.ts";
import type { GatewayMetrics } from "../metrics.ts";
import type { Copy } from "../rows/copy.ts";
import type { ServedTables } from "../rows/served-tables.ts";

export interface RouteDeps {
  /** The gateway's own Kubernetes namespace. */
  home: string;
  directory: () => Directory;
  cluster: Cluster;
  namespaces: Resources;
  sink: EventSink;
  tables: ServedTables;
  metrics: GatewayMetrics;
  strictEvents: boolean;
  stopping: AbortSignal;
}

/** A request from a known caller. Its body is unread, so that one who may not send it costs no memory. */
export interface Call {
  caller: Caller;
  params: Partial<Record<string, string>>;
  query: unknown;
  message: IncomingMessage;
  share: Share;
}

export interface Answer {
  status: number;
  headers?: Record<string, string>;
  body?: object | string;
}

/** A route, with the schemas that its handler checks against. The OpenAPI document is made from these. */
export interface Route {
  method: "GET" | "POST" | "DELETE";
  /** `:name` is a parameter. */
  url: string;
  operationId: string;
  summary: string;
  params?: z.ZodObject;
  query?: z.ZodObject;
  headers?: z.ZodObject;
  /** By media type. */
  bodies?: Record<string, z.ZodType>;
  /** `orText` is another media type that the body can have. */
  answers: Record<number, { means: string; body?: z.ZodType; orText?: string }>;
  /** Besides those that any route can give. */
  refusals: Record<number, string>;
  handle(call: Call): Promise<Answer>;
}

export const namespaceName = z
  .string({ error: "must be one name of up to 63 lower-case letters, digits and inner hyphens" })
  .max(63)
  .regex(DNS_LABEL);

/** A parameter that may not be repeated. */
export const once = z.string({ error: "may be given only once" });

export const ageOf = ({ ageMs }: Copy): { age: string } => ({
  age: String(Math.max(0, Math.floor(ageMs / 1000))),
});
