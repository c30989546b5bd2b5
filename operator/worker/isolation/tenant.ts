import type { Stage } from "../../plan/graph.ts";
import type { SchemaCache } from "../../registry/schema-cache.ts";
import type { Row } from "../../sql/row.ts";
import { rowFor } from "../../stream/decoded-row.ts";
import { Account } from "./scheduler.ts";

/** It doubles each time that the Namespace has made its neighbours abort. */
const PROBATION_MS = { first: 60_000, most: 24 * 3_600_000 };

/** What one Namespace's pipelines share on a worker, and share with no other's. */
export class Tenant {
  readonly name: string;
  readonly account = new Account();
  /** Until then, by `performance.now()`, its pipelines stay out of the shared transaction. */
  apartUntil = 0;
  /** How many its pipelines read on this worker. */
  partitions = 0;
  readonly #schemas: SchemaCache;
  readonly #rows = new Map<string, Row>();
  #probationMs = PROBATION_MS.first / 2;
  #lastInLine: Promise<unknown> = Promise.resolve();

  constructor(name: string, schemas: SchemaCache) {
    this.name = name;
    this.#schemas = schemas;
  }

  /** Call when one of its pipelines has failed. Returns whether that puts it out of the shared transaction. */
  putOnProbation(now: number): boolean {
    const isNews = this.apartUntil <= now;
    if (isNews) this.#probationMs = Math.min(PROBATION_MS.most, 2 * this.#probationMs);
    this.apartUntil = Math.max(this.apartUntil, now + Math.max(PROBATION_MS.first, this.#probationMs));
    return isNews;
  }

  /**
   * All its readers of a topic share one pass over each record, if they decode it alike. That pass gets slower with each field
   * that they ask for.
   */
  rowOf(topicId: string, stage: Stage): Row {
    const key = JSON.stringify([topicId, "decoding" in stage ? stage.decoding : undefined]);
    const row = this.#rows.get(key) ?? this.ownRowOf(stage);
    this.#rows.set(key, row);
    return row;
  }

  /** One that no other pipeline reads into. */
  ownRowOf(stage: Stage): Row {
    return rowFor(stage, ({ origins = [] }) => this.#schemas.sourceFor(origins));
  }

  /** Runs its fetches from changelogs one at a time, in the order asked. That bounds their memory. */
  inLine<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#lastInLine.then(work);
    this.#lastInLine = result.catch(() => undefined);
    return result;
  }
}
