/** A folder of examples/, run in the simulation and loaded into PostgreSQL. */
import { globSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { ROOT } from "../../stack/tools.ts";
import { Simulation } from "../../support/simulation.ts";

export type Change = { key: string | null; row: object | null; time: number };

/** `specs` are those of the derived resources, by their names without the folder's. */
export function manifestsIn(folder: string) {
  const documents = globSync(join(ROOT, "examples", folder, "*.{yaml,yml,json}"))
    .flatMap((file) => parseAllDocuments(readFileSync(file, "utf8")))
    .map((document) => document.toJS());
  const topics = documents.filter(({ kind }) => kind === "Namespace").flatMap(({ spec }) => spec.topics);
  const specs = documents
    .filter(({ kind }) => kind !== "Namespace")
    .map(({ metadata, spec }) => [metadata.name.replace(`${folder}-`, ""), spec]);
  return { topics, specs: Object.fromEntries(specs) };
}

/** The topics are empty, and have two partitions each. */
export function simulationOf(topics, seed: number): Simulation {
  const simulation = new Simulation(seed, mkdtempSync(join(tmpdir(), "millrace-examples-")));
  for (const { name, table } of topics) simulation.addTopic(name, [[], []], true, table ? "table" : "stream");
  return simulation;
}

/** A key keeps to one partition. */
export function send(simulation: Simulation, topic: string, changes: Change[], backlog = false): void {
  const partitions = [[], []];
  for (const [at, { key, row, time }] of changes.entries()) {
    const partition = (key === null ? at : key.charCodeAt(key.length - 1)) % partitions.length;
    partitions[partition].push({ key, value: row && JSON.stringify(row), time });
  }
  simulation.append(topic, partitions, backlog);
}

export async function load(postgres, table: string, rows: object[]): Promise<void> {
  await postgres.exec(`TRUNCATE ${table}`);
  await postgres.query(`INSERT INTO ${table} SELECT * FROM jsonb_populate_recordset(NULL::${table}, $1)`, [
    rows,
  ]);
}
