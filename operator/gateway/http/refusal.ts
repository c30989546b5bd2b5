import { STATUS_CODES } from "node:http";
import * as z from "zod";

export const PROBLEM_TYPE = "application/problem+json";

export const problem = z.object({
  type: z.literal("about:blank"),
  title: z.string(),
  status: z.int(),
  detail: z.string().describe("The fact, and the remedy."),
  event: z.int().optional().describe("Which event of the request is at fault, counted from 0."),
  field: z.string().optional().describe("Which field or parameter is at fault."),
});

type Problem = z.infer<typeof problem>;
type Culprit = Pick<Problem, "event" | "field">;

const MAX_QUOTED_LENGTH = 80;

/** An answer other than success, as RFC 9457 has it. */
export class Refusal extends Error {
  readonly status: number;
  readonly #culprit: Culprit;

  constructor(status: number, detail: string, culprit: Culprit = {}) {
    super(detail);
    this.status = status;
    this.#culprit = culprit;
  }

  get headers(): Record<string, string> {
    return {
      "content-type": PROBLEM_TYPE,
      ...(this.status === 401 && { "www-authenticate": "Bearer" }),
      ...(this.status === 503 && { "retry-after": "1" }),
    };
  }

  get body(): Buffer {
    const { status, message: detail } = this;
    const title = STATUS_CODES[status] ?? "Error";
    const body: Problem = { type: "about:blank", title, status, detail, ...this.#culprit };
    return Buffer.from(JSON.stringify(body));
  }
}

export const unavailable = (fact: string): Refusal => new Refusal(503, `${fact}; send the request again.`);

export const endsEarly = (): Refusal => new Refusal(400, "The body ends too early; send it again.");

/** A client's own text, short enough to show back to it. */
export function abridged(text: string): string {
  return text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH).toWellFormed()}…` : text;
}

/** Parses one part of a request, or refuses the request for the part's first fault. */
export function parsed<Value>(schema: z.ZodType<Value>, value: unknown, part: string): Value {
  const { data, error } = schema.safeParse(value);
  if (error === undefined) return data;
  const [issue] = error.issues;
  if (issue?.code === "unrecognized_keys") {
    const field = abridged(issue.keys[0] ?? "");
    throw new Refusal(400, `In ${part}, ${field} is not known; correct or remove it.`, { field });
  }
  const field = issue?.path[0]?.toString();
  throw new Refusal(400, `In ${part}, ${field ?? "the whole"} ${issue?.message ?? "is invalid"}.`, { field });
}
