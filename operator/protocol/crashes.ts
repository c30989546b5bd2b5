/** The record, in the checkpoint topic, of the workers that died while they ran a pipeline. */
import * as z from "zod";
import { Format } from "../runtime/format.ts";
import { jsonRecord, type RecordContent } from "../runtime/record.ts";

/** No topic's name has these signs. The first release takes such a record for the run of a pipeline that it never meets. */
export const CRASHES_PREFIX = "@crashes ";
/** Any one worker may have been killed for another reason. */
export const CRASHES_TO_QUARANTINE = 3;

const crashes = z.object({
  run: z.string(),
  revision: z.string(),
  count: z.int(),
  /** When the last was, and in which task. */
  at: z.int(),
  stage: z.int(),
  partition: z.int(),
  /** A task that has come this far has got past the cause. */
  until: z.int(),
});

export type Crashes = z.infer<typeof crashes>;

export const crashesFormat = new Format("record of crashes", 1, crashes);

export function crashesRecord(pipeline: string, value: Crashes | null, now: number): RecordContent {
  return jsonRecord(CRASHES_PREFIX + pipeline, value && crashesFormat.stamp(value), now);
}
