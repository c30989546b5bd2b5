import { giveHeapRoom } from "../../runtime/v8.ts";

const LOOK_AT_BYTES = 2 * 1024 * 1024;

/** Fits the collector to the work. A filter keeps the small heap, and work that writes much gets a roomier one. */
export class HeapKeeper {
  fetchedBytes = 0;
  sentBytes = 0;

  tend(): void {
    if (this.fetchedBytes < LOOK_AT_BYTES) return;
    if (this.sentBytes > this.fetchedBytes / 4 + LOOK_AT_BYTES / 2) giveHeapRoom();

    this.fetchedBytes = this.sentBytes = 0;
  }
}
