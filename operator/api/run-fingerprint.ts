import * as z from "zod";

export const stageFingerprint = z.object({
  version: z.int().describe("Digests compare only within one version."),
  parts: z
    .record(z.string(), z.string())
    .describe("Digests, under the names by which a user knows the parts."),
});

/** All of a run's definition that decides whether an edit needs a new run. It reveals nothing of what is upstream. */
export const runFingerprint = z.object({
  gives: z.enum(["stream", "table", "revisions"]).describe("What the query makes of its topic."),
  isLinear: z.boolean().describe("Whether the linear planner plans it."),
  parts: z.record(z.string(), z.string()).describe("Digests of the definition, and of its formats."),
  stages: z
    .array(
      z.object({
        kind: z.string().describe("source, or a kind of step."),
        inputs: z.array(z.int()).describe("The stages whose rows it gets."),
        fingerprint: stageFingerprint.describe("What its state depends on."),
      }),
    )
    .optional()
    .describe("Absent if the query can no longer be planned."),
});

export type RunFingerprint = z.infer<typeof runFingerprint>;
