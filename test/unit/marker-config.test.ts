import { expect, test } from "vitest";
import { refusesTransactions } from "../../operator/api/marker-config.ts";

test.each([
  ["om_a_out", "max.message.bytes", "50", 128],
  ["om_a_out", "max.message.bytes", "100", 128],
  ["om_a_out", "segment.bytes", "14", 128],
  ["om_a_dead_letters", "max.message.bytes", "200", 512],
  ["om_a_out", "message.timestamp.before.max.ms", "0", 100],
  ["om_a_out", "message.timestamp.difference.max.ms", "0", 100],
])("%s with %s at %s is refused, and with %i it is not", (topic, name, value, least) => {
  const message = refusesTransactions(topic, { [name]: value });
  for (const part of [topic, name, `${least} or more`]) expect(message).toContain(part);
  expect(refusesTransactions(topic, { [name]: String(least) })).toBeUndefined();
});

test.each([
  [{}],
  [{ "max.message.bytes": "200" }],
  [{ "max.message.bytes": "" }],
  [{ "message.timestamp.after.max.ms": "0" }],
  [{ "message.timestamp.before.max.ms": "9223372036854775807" }],
  [{ "message.timestamp.before.max.ms": "0", "message.timestamp.type": "LogAppendTime" }],
])("an output may have %j", (config) => {
  expect(refusesTransactions("om_a_out", config)).toBeUndefined();
});
