/** Which versions of the broker's APIs a relay offers. */
import { WireReader, WireWriter } from "../network/wire.ts";
import * as api from "./header.ts";
import { MAX_METADATA_VERSION } from "./metadata.ts";

const NONE = -1;

/** By API, the newest version that a relay passes on. */
export type Ceilings = ReadonlyMap<number | undefined, number>;

/** For a relay that must let no broker's address through, and no topic's name but by Metadata. */
export const IN_THE_PATH: Ceilings = new Map([
  [api.PRODUCE, 13],
  // A later reply may end with addresses. Changing them would change its size, so it could not be streamed.
  [api.FETCH, 15],
  [api.FIND_COORDINATOR, 6],
  [api.DESCRIBE_CLUSTER, 2],
  // Clients turn to Metadata instead.
  [api.DESCRIBE_TOPIC_PARTITIONS, NONE],
  // Every version of their replies may end with addresses.
  [api.SHARE_GROUP_HEARTBEAT, NONE],
  [api.SHARE_FETCH, NONE],
  [api.SHARE_ACKNOWLEDGE, NONE],
]);

/** A broker's ApiVersions reply, within the ceilings, and with the versions of Metadata that the relay speaks. */
export function offerVersions(request: Buffer, reply: Buffer, ceilings?: Ceilings): Buffer {
  const reader = new WireReader(reply);
  const correlationId = reader.int32();
  if (reader.int16() !== 0) return reply;
  reader.flexible = api.versionOf(request) >= 3;
  const offered = (
    reader.array(() => reader.tagged([reader.int16(), reader.int16(), reader.int16()] as const)) ?? []
  )
    .map(([key, min, max]) =>
      key === api.METADATA
        ? { key, min: 0, max: MAX_METADATA_VERSION }
        : { key, min, max: Math.min(max, ceilings?.get(key) ?? max) },
    )
    .filter(({ min, max }) => min <= max);
  const writer = new WireWriter(reader.flexible).int32(correlationId).int16(0);
  writer.array(offered, ({ key, min, max }) => writer.int16(key).int16(min).int16(max).tagged());
  return writer.copy(reader.rest()).view();
}
