/** Gives the brokers that a reply names other addresses, and keeps its other bytes as they are. */
import { WireReader, WireWriter } from "../network/wire.ts";
import type { Address } from "../settings.ts";
import { CORRELATION_ID_BYTES, versionOf } from "./header.ts";

export type AddressOf = (nodeId: number) => Address;

/** `walk` reads the bytes, and calls `broker` where an id, a host and a port come next. */
export function readdress(
  bytes: Buffer,
  flexible: boolean,
  addressOf: AddressOf,
  walk: (reader: WireReader, broker: () => void) => void,
): Buffer {
  const [reader, writer] = [new WireReader(bytes), new WireWriter(flexible)];
  reader.flexible = flexible;
  let copied = 0;
  walk(reader, () => {
    const nodeId = reader.int32();
    const start = reader.position;
    reader.string();
    reader.int32();
    // An error names no broker.
    if (nodeId < 0) return;
    const { host, port } = addressOf(nodeId);
    writer.copy(bytes.subarray(copied, start)).string(host).int32(port);
    copied = reader.position;
  });
  return writer.copy(bytes.subarray(copied)).view();
}

/** Reads the throttle time, the error's code and its message. */
function skipOutcome(reader: WireReader): void {
  reader.skip(6);
  reader.string();
}

export function readdressCoordinators(request: Buffer, reply: Buffer, addressOf: AddressOf): Buffer {
  const version = versionOf(request);
  return readdress(reply, version >= 3, addressOf, (reader, broker) => {
    reader.tagged(reader.skip(CORRELATION_ID_BYTES));
    if (version < 4) {
      if (version === 0) reader.int16();
      else skipOutcome(reader);
      return broker();
    }
    reader.int32();
    reader.array(() => {
      reader.string();
      broker();
      reader.int16();
      reader.tagged(reader.string());
    });
  });
}

export function readdressCluster(request: Buffer, reply: Buffer, addressOf: AddressOf): Buffer {
  const version = versionOf(request);
  return readdress(reply, true, addressOf, (reader, broker) => {
    reader.tagged(reader.skip(CORRELATION_ID_BYTES));
    skipOutcome(reader);
    // The kind of endpoint, the cluster's id and the controller's.
    reader.skip(Number(version >= 1));
    reader.string();
    reader.int32();
    reader.array(() => {
      broker();
      // Its rack, and whether it is fenced.
      reader.string();
      reader.tagged(reader.skip(Number(version >= 2)));
    });
  });
}
