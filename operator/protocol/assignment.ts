/** What workers tell each other through their group. The operator reads it too. */
import { deflateRawSync, inflateRawSync } from "node:zlib";
import * as z from "zod";
import { Format } from "../runtime/format.ts";

const claim = z.object({
  /** The source partitions that the member had, which it would like to keep. */
  held: z.array(z.string()),
  /** Differs at each join, since Kafka starts no new generation for a member that says nothing new. */
  attempt: z.int(),
  /** Absent from the claim of the first release, which stops all its work before it joins. */
  features: z.array(z.string()).optional(),
  /** The pipelines that go on while the member joins. */
  running: z.array(z.string()).optional(),
});

const assignment = z.object({
  /** A member runs a pipeline only if its own catalog has this very revision. */
  pipelines: z.array(
    z.object({
      id: z.string(),
      run: z.string(),
      revision: z.string() /** By stage. */,
      partitions: z.array(z.array(z.int())),
    }),
  ),
  /** The revisions that this generation knows to be stopped. One member's assignment carries them. */
  stopped: z.array(z.string()),
  /** Those that every member has. */
  features: z.array(z.string()).optional(),
  /**
   * The member is to commit what it has of these, stop, and join again. Until then nobody else gets the source
   * partitions, and the pipelines do not count as stopped.
   */
  revoked: z.object({ units: z.array(z.string()), pipelines: z.array(z.string()) }).optional(),
});

export type Claim = z.infer<typeof claim>;
export type Assignment = z.infer<typeof assignment>;

/** Kafka stores a generation's claims and assignments in one record, so they are packed. */
function packed<Value extends object>(
  format: Format<Value>,
): { encode(value: Value): Buffer; decode(bytes: Buffer): Value } {
  return {
    encode: (value) => deflateRawSync(JSON.stringify(format.stamp(value))),
    decode: (bytes) => format.parse(inflateRawSync(bytes).toString()),
  };
}

export const claims = packed(new Format("group claim", 1, claim));
export const assignments = packed(new Format("group assignment", 1, assignment));
