/** Which version of each request a broker is sent. */
import { apiVersionsV1, protocolAPIsById, protocolAPIsByName, type Connection } from "@platformatic/kafka";

export const OLDEST_KAFKA = "3.2";

/** By API, the oldest version whose bytes are those of the version that is written. */
const SAME_SINCE: Partial<Record<string, number>> = { DescribeAcls: 2, CreateAcls: 2, DeleteAcls: 2 };

/** The newest requests that the roles cannot do without, in the versions that they are written in. */
const NEEDED = {
  Produce: 9,
  Fetch: 13,
  Metadata: 12,
  ListOffsets: 7,
  FindCoordinator: 4,
  JoinGroup: 7,
  LeaveGroup: 5,
  InitProducerId: 4,
  TxnOffsetCommit: 3,
  CreateTopics: 7,
  DeleteTopics: 6,
};

export class UnsupportedVersion extends Error {}

export class Versions {
  readonly #ranges: Map<number, { minVersion: number; maxVersion: number }>;

  constructor({ apiKeys }: apiVersionsV1.ApiVersionsResponse) {
    this.#ranges = new Map(apiKeys.map((it) => [it.apiKey, it]));
  }

  /** A broker answers this before a login too. */
  static async askedOn(connection: Connection): Promise<Versions> {
    return new Versions(await apiVersionsV1.api.async(connection, "", ""));
  }

  /** What the broker lacks, of what any pipeline needs. */
  get lacking(): UnsupportedVersion[] {
    return Object.entries(NEEDED)
      .map(([name, version]) => this.choose(protocolAPIsByName[name] ?? -1, version))
      .filter((it) => it instanceof UnsupportedVersion);
  }

  /** A broker closes the connection at a version that it does not know, and says nothing. */
  choose(key: number, written: number): number | UnsupportedVersion {
    const range = this.#ranges.get(key);
    const name = protocolAPIsById[key] ?? `API ${key}`;
    const oldest = Math.min(written, SAME_SINCE[name] ?? written);
    const version = Math.min(written, range?.maxVersion ?? -1);
    if (range !== undefined && version >= oldest && version >= range.minVersion) return version;
    const offered = range ? `versions ${range.minVersion} to ${range.maxVersion}` : "no version";
    return new UnsupportedVersion(`takes ${offered} of ${name}, and Millrace needs version ${oldest}`);
  }
}
