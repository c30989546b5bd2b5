import { giveHeapRoom } from "../../runtime/v8.ts";

const LOOK_AT_BYTES = 2 * 1024 * 1024;

/** Fits the collector to the work. A filter keeps the small heap, and work that writes or holds much gets a roomier one. */
export class HeapKeeper {
  fetchedBytes = 0;
  sentBytes = 0;

  tend(unsealedBytes: number): void {
    if (this.fetchedBytes < LOOK_AT_BYTES) return;
    if (this.sentBytes + unsealedBytes > this.fetchedBytes / 4 + LOOK_AT_BYTES / 2) giveHeapRoom();

    this.fetchedBytes = this.sentBytes = 0;
  }
}
