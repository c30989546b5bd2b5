/** Lets calls share a request to the controller, so that no call fails for what another asked. */
import { coalesce } from "../../runtime/coalesce.ts";
import { hasCode } from "../errors.ts";

/** The controller refuses a whole request that would write more than 10,000 records: this many items, of this many each. */
export const BATCH = 100;
const MAX_SHARED_RECORDS = 100;

/** What the controller answers for every item when it has given up a request, and done none of it. */
const REFUSED_WHOLE = ["POLICY_VIOLATION", "INVALID_REQUEST", "UNKNOWN_SERVER_ERROR"];

/** `send` returns a result or a KafkaError for each item. Large items go one by one, in a queue of their own. */
export function sharedRequest<Item, Result>(
  send: (items: Item[]) => Promise<Result[]>,
  recordsOf: (item: Item) => number,
): (item: Item) => Promise<Result> {
  const alone = coalesce(send, 1);
  const together = coalesce(async (items: Item[]) => {
    const results = await send(items);
    if (items.length === 1 || !results.every((result) => hasCode(result, ...REFUSED_WHOLE))) return results;
    const own: Result[] = [];
    for (const item of items) own.push(...(await send([item])));
    return own;
  }, BATCH);
  return (item) => (recordsOf(item) > MAX_SHARED_RECORDS ? alone(item) : together(item));
}
