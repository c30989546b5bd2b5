/** Two days of an auction site, in short bursts, so that windows and sessions are both full and apart. */
import { pick, type Random } from "../../support/random.ts";
import type { Change } from "./examples.ts";

export const SCHEMA = `
  CREATE TABLE people (id int, name text, city text, state text, time timestamptz);
  CREATE TABLE auctions (
    id int, item text, seller int, category int, reserve int, time timestamptz, expires timestamptz);
  CREATE TABLE bids (
    auction int, bidder int, price bigint, channel text, url text, time timestamptz, extra text,
    arrived timestamptz);
  CREATE TABLE labels (id int, label text);`;

/** Each starts just before an hour at which the day, or the part of it, changes. */
const BURSTS = ["01T06", "01T07", "01T18", "01T19", "01T23"].map((it) => Date.parse(`2025-06-${it}:59:40Z`));
const BURST_MS = 45_000;
const STEP_MS = 250;
/** Less than the default `grace`. */
const MAX_DELAY_MS = 4000;
/** Round ones make ties, and stand on both sides of the queries' bounds. */
const PRICES = [50, 9999, 10_000, 999_999, 1_000_000, 1_101_321, 1_101_322, 55_066_079, 55_066_080];
const CHANNELS = ["Apple", "Google", "facebook", "BAIDU", "partner-1", "partner-2"];

const iso = (time: number): string => new Date(time).toISOString();

/** By topic, the records in their order of arrival. No two events have one time. */
export function auctionSite(random: Random): Record<string, Change[]> {
  const [people, auctions, bids] = [[], [], []];
  const recent = (rows, count) => pick(random, rows.slice(-count)).id;
  const word = () => Array.from({ length: 1 + random(5) }, () => pick(random, [..."abcCé"])).join("");

  const person = (time) => ({
    id: people.length + 1,
    name: word(),
    city: word(),
    state: pick(random, ["OR", "ID", "CA", "WA", "AZ"]),
    time: iso(time),
  });
  const auction = (time) => ({
    id: 9922 + 41 * auctions.length,
    item: word(),
    // One seller has more than ten auctions.
    seller: random(2) === 0 ? 1 : recent(people, 2),
    category: 10 + random(3),
    reserve: random(5000),
    time: iso(time),
    expires: iso(time + STEP_MS * (8 + random(80))),
  });
  const bid = (time) => ({
    auction: random(4) === 0 ? auctions[0].id : recent(auctions, 3),
    bidder: recent(people, 5),
    price: random(2) === 0 ? pick(random, PRICES) : 1 + random(10 ** (3 + random(5))),
    channel: pick(random, CHANNELS),
    url:
      `https://auctions.example/${word()}/${word()}/${word()}/item?page=1` +
      pick(random, ["", `&channel_id=${random(99)}`, `&channel_id=${random(99)}&x=1`, "&no_channel_id=7"]),
    time: iso(time),
    extra: word(),
  });

  for (const start of BURSTS)
    for (let time = start; time < start + BURST_MS; time += STEP_MS * (1 + random(3))) {
      const roll = random(100);
      if (people.length === 0 || roll < 6) people.push(person(time));
      else if (auctions.length === 0 || roll < 18) auctions.push(auction(time));
      else bids.push(bid(time));
    }

  const labels = auctions.filter(() => random(4) > 0).map(({ id }) => ({ id: id % 10_000, label: word() }));
  const arriving = (rows) =>
    rows
      .map((row) => ({
        key: "id" in row ? String(row.id) : null,
        row,
        time: (row.time ? Date.parse(row.time) : BURSTS[0]) + random(MAX_DELAY_MS),
      }))
      .sort((a, b) => a.time - b.time);
  return {
    people: arriving(people),
    auctions: arriving(auctions),
    bids: arriving(bids),
    labels: arriving(labels),
  };
}
