import { metadataV12 } from "@platformatic/kafka";
import * as fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { SETTINGS, settingsOf, variableOf } from "../../operator/cli/settings.ts";
import { Decisions } from "../../operator/gateway/auth/decisions.ts";
import { Budget, Share } from "../../operator/gateway/budget.ts";
import { gatewaySettings } from "../../operator/gateway/settings.ts";
import { decodeMetadataRequest } from "../../operator/kafka/relay/metadata.ts";
import { MalformedFrame } from "../../operator/kafka/network/wire.ts";
import { KubeError } from "../../operator/kube/client.ts";

describe("decisions", () => {
  const MINUTE = 60_000;
  beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"] }));
  afterEach(() => void vi.useRealTimers());
  const [yes, no] = [async () => true, async () => false];
  const failing = (status) => () => Promise.reject(new KubeError(status, `HTTP ${status}`));

  test("are asked for once, however many wait, and stand for a minute", async () => {
    const [decisions, ask] = [new Decisions(), vi.fn(yes)];
    expect(await Promise.all([decisions.get("q", ask), decisions.get("q", ask)])).toEqual([true, true]);
    expect(ask).toHaveBeenCalledOnce();
    vi.advanceTimersByTime(MINUTE - 1);
    expect(await decisions.get("q", no)).toBe(true);
    vi.advanceTimersByTime(1);
    expect(await decisions.get("q", no)).toBe(false);
    vi.advanceTimersByTime(MINUTE);
    expect(await decisions.get("q", failing(0))).toBe(false);
  });

  test.each([0, 429, 503])(
    "stand for 15 minutes, and no longer, while the API server gives %i",
    async (status) => {
      const decisions = new Decisions();
      await decisions.get("q", yes);
      vi.advanceTimersByTime(15 * MINUTE - 1);
      expect(await decisions.get("q", failing(status))).toBe(true);
      vi.advanceTimersByTime(1);
      await expect(decisions.get("q", failing(status))).rejects.toThrow(`HTTP ${status}`);
    },
  );

  test("do not stand in for an API server that refuses the gateway", async () => {
    const decisions = new Decisions();
    await decisions.get("q", yes);
    vi.advanceTimersByTime(MINUTE);
    await expect(decisions.get("q", failing(403))).rejects.toThrow("HTTP 403");
  });

  test("do not wait long for a silent API server, and take its late answer", async () => {
    const [decisions, late] = [new Decisions(), Promise.withResolvers()];
    await decisions.get("q", yes);
    vi.advanceTimersByTime(MINUTE);
    const waiting = decisions.get("q", () => late.promise);
    await vi.advanceTimersByTimeAsync(2000);
    expect([await waiting, decisions.get("q", no)]).toEqual([true, true]);
    late.resolve(false);
    await vi.advanceTimersByTimeAsync(0);
    expect(decisions.get("q", yes)).toBe(false);
  });

  test("are bounded, and refusals push out no grant", async () => {
    const decisions = new Decisions();
    await decisions.get("good", yes);
    for (let n = 0; n <= 10_000; n++) await decisions.get(`bad ${n}`, no);
    expect([await decisions.get("good", no), await decisions.get("bad 0", yes)]).toEqual([true, true]);
    for (let n = 0; n < 256; n++) void decisions.get(`slow ${n}`, () => new Promise(() => undefined));
    const ask = vi.fn(yes);
    const oneMore = decisions.get("one more", ask).catch((error) => error.message);
    await vi.advanceTimersByTimeAsync(10_000);
    expect([await oneMore, ask.mock.calls]).toEqual([expect.stringContaining("Too many"), []]);
  });

  /** With every turn taken. `asked` has the questions that have been put since, which are answered at once. */
  function crowded() {
    const [decisions, asked, first] = [new Decisions(), [], Promise.withResolvers()];
    for (let n = 0; n < 256; n++)
      void decisions.get(`slow ${n}`, () => (n === 0 ? first.promise : new Promise(() => undefined)));
    const get = (question, party, line, isGone?) =>
      decisions.get(question, async () => asked.push(question), { party, line, isGone });
    return { asked, get, freeOne: () => first.resolve(false) };
  }

  test("wait for turns that go round the addresses, and round each one's connections", async () => {
    const { asked, get, freeOne } = crowded();
    const waiting = ["a1x", "a1y", "a1z", "a2x", "a2y", "b1x", "b1y"].map((it) => get(it, it[0], it[1]));
    freeOne();
    await Promise.all(waiting);
    expect(asked).toEqual(["a1x", "b1x", "a2x", "b1y", "a1y", "a2y", "a1z"]);
  });

  test("are not asked for on behalf of a client that has gone, nor twice for those who waited", async () => {
    const { asked, get, freeOne } = crowded();
    const waiting = [
      get("gone", "a", 1, () => true),
      get("q", "a", 2, () => true),
      get("q", "a", 3),
      get("q", "a", 4),
    ];
    freeOne();
    const outcomes = (await Promise.allSettled(waiting)).map(({ status }) => status);
    expect([outcomes, asked]).toEqual([["rejected", "rejected", "fulfilled", "fulfilled"], ["q"]]);
  });

  test("let one connection hold only so many places", async () => {
    const { get, freeOne } = crowded();
    const waiting = Array.from({ length: 64 }, (_, n) => get(`q${n}`, "a", 1));
    await expect(get("one more", "a", 1)).rejects.toThrow("Too many");
    waiting.push(get("another", "a", 2));
    freeOne();
    expect((await Promise.all(waiting)).length).toBe(65);
  });
});

test("each tenant that fills its part of the buffer leaves as much for the others, and gives all of it back", () => {
  const budget = new Budget(32 * 1024);
  const fill = (tenant) => {
    const share = new Share(budget);
    share.chargeTo(tenant);
    for (let kib = 0; ; kib++) if (!share.take(1024)) return { share, kib };
  };
  const filled = ["a", "a", "b", "c"].map(fill);
  expect(filled.map(({ kib }) => kib)).toEqual([32, 0, 16, 8]);
  for (const { share } of filled) share.release();
  expect([budget.used, fill("c").kib]).toEqual([0, 32]);
});

describe("settings", () => {
  const address = { host: "127.0.0.1", port: 1 };
  const of = (flags) => gatewaySettings(settingsOf({ kafkaBootstrap: [address], ...flags }));

  test("nothing listens unless it is given an address", () => {
    expect(of({})).toMatchObject({ http: undefined, metadata: undefined });
  });

  test("no flag reads a variable that clients of the gateway set", () => {
    expect(SETTINGS.map(variableOf).filter((it) => /^MILLRACE_(URL|TOKEN|METADATA)$/.test(it))).toEqual([]);
  });

  test.each([
    [{ httpAddress: address, httpCertFile: "c" }, "both --http-cert-file and --http-key-file"],
    [{ metadataAddress: address, kafkaTls: true }, "give --metadata-cert-file"],
    [
      { metadataAddress: address, metadataCertFile: "c", metadataKeyFile: "k" },
      "remove --metadata-cert-file",
    ],
  ])("%j is refused", (flags, message) => expect(() => of(flags)).toThrow(message));
});

test("a damaged Metadata request is read or called malformed, and nothing else", async () => {
  const header = Buffer.of(0, 3, 0, 12, 0, 0, 0, 1, 255, 255, 0);
  const whole = Buffer.concat([header, metadataV12.createRequest(["a", "bb"]).buffer]);
  expect(decodeMetadataRequest(whole, 2).topics.map(({ name }) => name)).toEqual(["a", "bb"]);
  expect(() => decodeMetadataRequest(whole, 1)).toThrow(MalformedFrame);
  for (let length = 0; length < whole.length; length++)
    expect(() => decodeMetadataRequest(whole.subarray(0, length), 2)).toThrow(MalformedFrame);
  await fc.assert(
    fc.property(fc.nat(13), fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255))), (version, edits) => {
      const frame = Buffer.from(whole);
      for (const [at, byte] of [[3, version], ...edits]) frame[at] = byte;
      try {
        expect(decodeMetadataRequest(frame, Infinity).topics?.length ?? 0).toBeLessThan(frame.length);
      } catch (error) {
        expect(error).toBeInstanceOf(MalformedFrame);
      }
    }),
    { seed: 6, numRuns: 3000 },
  );
});
