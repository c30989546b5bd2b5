/** The fields that a query reads and that a source does not have. */
import type { Warning } from "../api/warnings.ts";
import type { Shape } from "../formats/schema.ts";
import { describeTopic } from "../plan/definition.ts";
import { hintFor, spell } from "../plan/field-hints.ts";
import type { Evidence } from "./warnings.ts";

/** Of the members of a schema that a hint is sought among. */
const SAMPLE = { members: 1000, depth: 4 };

export function fieldsNeverSeen({ graph, sources, tasks }: Evidence): Warning[] {
  return sources.flatMap(({ shape: whole, ...source }, stage) => {
    const [topic, planned] = [describeTopic(source), graph.stages[stage]];
    const witnesses = (tasks[stage] ?? []).flatMap(({ fields }) => fields ?? []);
    const reports = Map.groupBy(
      witnesses.flatMap(({ missing = [] }) => missing),
      ({ name }) => name,
    );
    const isUnseen = (name: string): boolean => (reports.get(name)?.length ?? 0) === witnesses.length;
    const found = new Map<string, [fact: string, hint: string | undefined]>();
    for (const [name, each] of reports) {
      if (isUnseen(name) && each.some(({ records }) => records > 0))
        found.set(name, [
          `None of the first records of ${topic} has the field ${name}`,
          each.find((it) => it.hint)?.hint,
        ]);
    }
    const { fields = [], decoding } = planned?.kind === "source" ? planned : {};
    const shape = decoding?.envelope ? whole?.()?.get("after") : whole;
    for (const field of fields) {
      const name = spell(field.path);
      if (shape && !found.get(name)?.[1] && isUnseen(name) && lacks(shape, field.path))
        found.set(name, [`The schema of ${topic} has no field ${name}`, hintFor(field, sampleOf(shape))]);
    }
    return Array.from(found.values(), ([fact, hint = "check its name and letter case"]): Warning => ({
      reason: "FieldNeverSeen",
      message: `${fact}, so it is NULL; ${hint}${hint.endsWith("?") ? "" : "."}`,
    }));
  });
}

function lacks(shape: Shape, path: string[]): boolean {
  let members = shape();
  for (const name of path.slice(0, SAMPLE.depth)) {
    if (members?.has(name) === false) return true;
    members = members?.get(name)?.();
  }
  return false;
}

/** A record with the schema's members, the shallowest first. */
function sampleOf(shape: Shape): object {
  const sample = Object.create(null) as Record<string, unknown>;
  const pending = [{ shape, into: sample, depth: 0 }];
  for (const { shape, into, depth } of pending) {
    if (depth === SAMPLE.depth || pending.length > SAMPLE.members) break;
    for (const [name, inner] of shape() ?? [])
      pending.push({
        shape: inner,
        into: (into[name] = Object.create(null) as typeof sample),
        depth: depth + 1,
      });
  }
  return sample;
}
