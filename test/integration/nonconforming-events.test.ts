import { expect, test } from "vitest";
import { cloudEvent, GatewayClient } from "../support/gateway-client.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld(["operator", "gateway"]);

test("events that break the specification are taken, counted and reported, or refused under a setting", async () => {
  const strict = await world.launch("gateway", "strict", { "strict-events": "true" });
  await strict.untilReady();
  const lenient = world.processes.get("gateway");
  const [taking, refusing] = [lenient, strict].map(
    (it) => new GatewayClient(it.httpAddress, world.kubernetes.token()),
  );
  for (const client of [taking, refusing]) await client.create("shop");
  const batch = [cloudEvent("1"), cloudEvent("2", { source: "my till" }), cloudEvent("3", { ratio: 1.5 })];

  expect(await refusing.ingest("shop", batch)).toMatchObject({
    status: 400,
    body: { event: 1, field: "source" },
  });
  const warning =
    '299 millrace "2 events break CloudEvents 1.0. In event 1, source is no URI reference; percent-encode it."';
  expect(await taking.ingest("shop", batch)).toMatchObject({ status: 204, headers: { warning } });
  expect((await taking.ingest("shop", cloudEvent("4"))).headers).not.toHaveProperty("warning");
  expect(await lenient.metric("millrace_gateway_nonconforming_events_total", 'namespace="shop"')).toBe(2);
  const stored = await world.kafka.consume(world.topic("shop", "events"));
  expect(stored.map(({ value }) => JSON.parse(value).id)).toEqual(["1", "2", "3", "4"]);

  const remedies = [
    ["reference; percent-encode it", { source: "my till" }, { source: "my%20till" }],
    ["give its scheme, and percent-encode it", { dataschema: "a b" }, { dataschema: "urn:a%20b" }],
    ["write it as type/subtype", { datacontenttype: "json" }, { datacontenttype: "application/json" }],
    ["pad it with =", { data_base64: "AA" }, { data_base64: "AA==" }],
    ["send it as a string, or move it into data", { ratio: 1.5 }, { ratio: "1.5" }, { data: { ratio: 1.5 } }],
    ["noncharacter; remove it", { note: "a\uFFFE" }, { note: "a" }],
  ];
  for (const [advice, broken, ...mended] of remedies) {
    expect((await refusing.ingest("shop", cloudEvent("5", broken))).body.detail).toContain(advice);
    for (const it of mended) expect((await refusing.ingest("shop", cloudEvent("5", it))).status).toBe(204);
  }
});
