/** A query that cannot run. `location` counts UTF-8 bytes, as PostgreSQL's syntax tree does. */
export class QueryError extends Error {
  readonly location: number | undefined;

  constructor(message: string, location?: number) {
    super(message);
    this.location = location;
  }
}

/** The query and the fields beside it, or the topics that it reads, do not go together. */
export class MismatchError extends QueryError {}

export const MAX_NESTING = 200;

export function tooDeep(location?: number): QueryError {
  return new QueryError(`this nests deeper than the limit of ${MAX_NESTING}; simplify it`, location);
}

/**
 * A record that a query cannot evaluate. The message reaches status and logs, so it names fields and
 * types and never quotes the record.
 */
export class EvaluationError extends Error {
  readonly reason:
    "InvalidJson" | "EvaluationFailed" | "TooCostly" | "InvalidFormat" | "UnknownSchema" | "SchemaMismatch";

  constructor(message: string, reason: EvaluationError["reason"] = "EvaluationFailed") {
    super(message);
    this.reason = reason;
  }
}
