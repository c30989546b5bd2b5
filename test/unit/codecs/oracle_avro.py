"""Random Avro schemas, with values that fastavro writes and reads."""

import collections
import datetime
import decimal
import io
import itertools
import json
import uuid

import fastavro
from oracle_values import Sample, blob, blob_json, instant, integer, real, real_json, text

VALUES_PER_SCHEMA = 8

# `make` takes a depth, and gives a value for fastavro and its JSON. A union has one branch of each `kind`, since JSON could
# not tell two apart. `label` is how fastavro is told the branch.
Type = collections.namedtuple("Type", "schema kind label make")


class Types:
    def __init__(self, rng):
        self.rng, self.numbers, self.named = rng, itertools.count(), []

    def name(self):
        return f"{self.rng.choice(['a', 'a.b'])}.N{next(self.numbers)}"

    def define(self, schema, kind, make):
        name = self.name()
        space, short = name.rsplit(".", 1)
        self.named.append(Type(name, kind, name, make))
        spelling = self.rng.choice([dict(name=name), dict(name=short, namespace=space)])
        return Type({**schema, **spelling}, kind, name, make)

    def scalar(self):
        rng = self.rng

        def plain(name, kind, value, as_json=lambda it: it, **logical):
            schema = dict(type=name, **logical) if logical else rng.choice([name, dict(type=name)])
            return Type(schema, kind, None, lambda _: (it := value(), as_json(it)))

        def timestamp(unit, is_local):
            digits, spec = (3, "milliseconds") if unit == "millis" else (6, "microseconds")
            zone = None if is_local else datetime.UTC
            value = lambda: instant(rng, digits).replace(tzinfo=zone)
            as_json = lambda it: it.isoformat(timespec=spec).replace("+00:00", "Z")
            return plain("long", "text", value, as_json, logicalType=f"{'local-' * is_local}timestamp-{unit}")

        def time(name, unit, digits, spec):
            return plain(name, "text", lambda: instant(rng, digits).time(), lambda it: it.isoformat(spec), logicalType=f"time-{unit}")

        def number():
            precision = rng.randint(1, 40)
            scale = rng.randint(0, precision)
            logical = dict(logicalType="decimal", precision=precision, scale=scale)
            units = lambda: max(1 - 10**precision, min(10**precision - 1, integer(rng, 4 * precision)))
            value = lambda: decimal.Decimal(units()).scaleb(-scale)
            if rng.random() < 0.5:
                return plain("bytes", "number", value, **logical)
            return self.define(dict(type="fixed", size=precision // 2 + 1, **logical), "number", lambda _: (it := value(), it))

        def fixed():
            size = rng.randint(1, 5)
            return self.define(dict(type="fixed", size=size), "text", lambda _: (it := rng.randbytes(size), blob_json(it)))

        def enum():
            symbols = [f"S{at}" for at in range(rng.choice([1, 3, 70]))]
            return self.define(dict(type="enum", symbols=symbols), "text", lambda _: (it := rng.choice(symbols), it))

        return rng.choice([
            lambda: plain("null", "null", lambda: None),
            lambda: plain("boolean", "boolean", lambda: rng.random() < 0.5),
            lambda: plain("int", "number", lambda: integer(rng, 32)),
            lambda: plain("long", "number", lambda: integer(rng, 64)),
            lambda: plain("float", "real", lambda: real(rng, 32), lambda it: real_json(it, 32)),
            lambda: plain("double", "real", lambda: real(rng, 64), lambda it: real_json(it, 64)),
            lambda: plain("string", "text", lambda: text(rng)),
            lambda: plain("bytes", "text", lambda: blob(rng), blob_json),
            lambda: plain("string", "text", lambda: uuid.UUID(bytes=rng.randbytes(16)), str, logicalType="uuid"),
            lambda: plain("int", "text", lambda: instant(rng, 0).date(), str, logicalType="date"),
            lambda: time(*rng.choice([("int", "millis", 3, "milliseconds"), ("long", "micros", 6, "microseconds")])),
            lambda: timestamp(rng.choice(["millis", "micros"]), rng.random() < 0.3),
            number,
            fixed,
            enum,
        ])()

    def record(self, depth):
        fields = []

        def make(left):
            made = {name: type.make(left - 1) for name, type in fields}
            return {name: it[0] for name, it in made.items()}, {name: it[1] for name, it in made.items()}

        # No two records share a field's name, so a union may have several.
        names = [f"f{next(self.numbers)}" for _ in range(self.rng.randint(1, 6))]
        fields += [(name, self.any(depth - 1)) for name in names]
        record = self.define(dict(type="record"), "record", make)
        if self.rng.random() < 0.3:
            again = lambda left: (None, None) if left <= 0 else ((record.label, (it := make(left))[0]), it[1])
            fields.append((f"f{next(self.numbers)}", Type(["null", record.label], None, None, again)))
        record.schema["fields"] = [dict(name=name, type=type.schema) for name, type in fields]
        return record

    def collection(self, depth):
        rng, item = self.rng, self.any(depth - 1)
        items = lambda left: [item.make(left - 1) for _ in range(rng.choice([0, 1, 3]) if left > 0 else 0)]

        def entries(left):
            made = {text(rng): it for it in items(left)}
            return {key: it[0] for key, it in made.items()}, {key: it[1] for key, it in made.items()}

        if rng.random() < 0.5:
            return Type(dict(type="map", values=item.schema), "map", "map", entries)
        as_lists = lambda made: ([it[0] for it in made], [it[1] for it in made])
        return Type(dict(type="array", items=item.schema), "array", "array", lambda left: as_lists(items(left)))

    def union(self, depth):
        branches, taken = [], set()
        for _ in range(self.rng.randint(1, 4)):
            known = len(self.named)
            branch = self.any(depth - 1, may_be_union=False)
            base = branch.label or (branch.schema["type"] if isinstance(branch.schema, dict) else branch.schema)
            # A float may be text, and a map takes what a record does.
            claims = {"real": {"number", "text"}, "record": set()}.get(branch.kind, {branch.kind}) | {f"type {base}"}
            rival = {"record": "map", "map": "record"}.get(branch.kind)
            if claims & taken or any(it.kind == rival for it in branches):
                del self.named[known:]
            else:
                taken |= claims
                branches.append(branch._replace(label=base))

        def make(left):
            branch = self.rng.choice(branches)
            value, as_json = branch.make(left)
            return (branch.label, value), as_json

        return Type([it.schema for it in branches], "union", None, make)

    def any(self, depth, may_be_union=True):
        roll = self.rng.random()
        if self.named and roll < 0.1:
            return self.rng.choice(self.named)
        if depth <= 0 or roll < 0.55:
            return self.scalar()
        return self.rng.choice([self.record, self.collection] + [self.union] * may_be_union)(depth)


def read(schema, data):
    stream = io.BytesIO(data)
    # As text, so that NaN equals itself and a decimal's scale counts.
    return repr(fastavro.schemaless_reader(stream, schema, return_record_name=True)), stream.read()


def cases(rng, count):
    for _ in range(count):
        types = Types(rng)
        root = types.record(3) if rng.random() < 0.8 else types.any(3)
        schema, samples = fastavro.parse_schema(root.schema), []
        for _ in range(VALUES_PER_SCHEMA):
            (value, as_json), out = root.make(4), io.BytesIO()
            fastavro.schemaless_writer(out, schema, value)
            is_same = lambda ours, theirs=out.getvalue(): read(schema, ours) == read(schema, theirs)
            samples.append(Sample(out.getvalue(), as_json, is_same))
        yield "Avro", dict(type="AVRO", text=json.dumps(root.schema)), samples
