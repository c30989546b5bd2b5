import { expect, test } from "vitest";
import { KafkaError } from "../../operator/kafka/errors.ts";
import { sharedRequest } from "../../operator/kafka/network/shared-request.ts";

function requestsFor(items: number[], answer: (items: number[]) => unknown[]) {
  const requests: number[][] = [];
  const send = (batch: number[]) => {
    requests.push(batch);
    return Promise.resolve(answer(batch));
  };
  return { requests, results: Promise.all(items.map(sharedRequest(send, (item) => item))) };
}

test("no shared request asks for more than the controller's 10,000 records", async () => {
  const items = [6000, ...Array<number>(250).fill(100), 101, 6000, 3];
  const { requests, results } = requestsFor(items, (batch) => batch);
  expect(await results).toEqual(items);
  expect(requests).toHaveLength(6);
  for (const batch of requests) expect(batch.reduce((a, b) => a + b)).toBeLessThanOrEqual(10_000);
});

test.for([
  ["POLICY_VIOLATION", [1, "POLICY_VIOLATION", 3]],
  // It may have taken effect, so a second try would be refused because of the first.
  ["REQUEST_TIMED_OUT", Array(3).fill("REQUEST_TIMED_OUT")],
] as const)("a request that fails whole with %s gives %j", async ([code, expected]) => {
  const { results } = requestsFor([1, 2, 3], (batch) =>
    batch.map((item) => (batch.includes(2) ? new KafkaError(code, "No.") : item)),
  );
  expect((await results).map((it) => (it instanceof KafkaError ? it.code : it))).toEqual(expected);
});
