/** Topics in other formats, for tests without a registry. Millrace's own encoders write them. */
import { SCHEMA_TYPES, compileSchema } from "../../operator/formats/compile.ts";
import { compileRecordEncoder } from "../../operator/formats/record-encoder.ts";
import { Span } from "../../operator/runtime/bytes.ts";
import { RecordContent } from "../../operator/runtime/record.ts";
import { budget } from "../../operator/sql/budget.ts";

const registered = [];

export const SCHEMAS = { find: (id) => registered[id] ?? "is unknown" };

/** `encoding` has the fields of a topic. */
export function encodedAs(encoding) {
  const idOf = (format, text) =>
    SCHEMA_TYPES[format] && registered.push(compileSchema({ type: SCHEMA_TYPES[format], text })) - 1;
  const { format, keyFormat, schema, keySchema } = encoding;
  const encode = compileRecordEncoder(encoding, {
    value: idOf(format, schema),
    key: idOf(keyFormat, keySchema),
  });
  const spanOf = (text) => Span.of(text === null ? null : Buffer.from(text));
  return {
    formats: { format, keyFormat },
    encode({ key = null, value, ...rest }) {
      budget.renew();
      const record = encode(Object.assign(new RecordContent(), { key: spanOf(key), value: spanOf(value) }));
      const [ownKey, ownValue] = [record.key, record.value].map((it) => it.view() && Buffer.from(it.view()));
      return { ...rest, key: ownKey, value: ownValue };
    },
  };
}
