"""Random .proto files, with values that Python's protobuf writes and reads."""

import base64
import importlib.resources
import io
import itertools
import json
import pathlib
import tempfile

from confluent_kafka.schema_registry.protobuf import ProtobufSerializer, _create_index_array
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor
from grpc_tools import protoc
from oracle_values import Sample, blob, blob_json, integer, real, real_json, text

FILES_PER_BATCH = 50
VALUES_PER_SCHEMA = 8
KEYS = "int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string".split()
SCALARS = KEYS + ["float", "double", "bytes"]
WRAPPERS = [f"{it}Value" for it in "Double Float Int64 UInt64 Int32 UInt32 Bool String Bytes".split()]
WELL_KNOWN = ["Timestamp", "Duration", "Struct", "Value", "ListValue"] * 2 + ["Empty"] + WRAPPERS
IMPORTS = [f"google/protobuf/{it}.proto" for it in ["timestamp", "duration", "struct", "empty", "wrappers"]]
TYPE_NAMES = {getattr(FieldDescriptor, f"TYPE_{it.upper()}"): it for it in SCALARS + ["enum", "message"]}


def proto_file(rng, package, imports, imported):
    """Gives its text, and the full names of its messages."""
    syntax, numbers = rng.choice(["proto2", "proto3", "proto3", "2023"]), itertools.count()
    messages, enums = [], []

    def outline(scope, depth):
        name = f"{scope}.M{next(numbers)}"
        messages.append(name)
        own = [f"{name}.E{next(numbers)}" for _ in range(rng.randint(0, 1))]
        enums.extend(own)
        return name, own, [outline(name, depth - 1) for _ in range(rng.randint(0, depth))]

    def type_in(scope):
        roll = rng.random()
        if roll < 0.5:
            return rng.choice(SCALARS)
        if roll < 0.65:
            return f"google.protobuf.{rng.choice(WELL_KNOWN)}"
        name = rng.choice(messages + enums * 2 + imported)
        while not name.startswith(f"{scope}.") and "." in scope:
            scope = scope.rsplit(".", 1)[0]
        return rng.choice([f".{name}", name, name.removeprefix(f"{scope}.")])

    def enum(name):
        short = name.rsplit(".", 1)[1]
        values = [0] + rng.sample([1, 2, 300, -1, 2**31 - 1, -(2**31)], 3)
        return f"enum {short} {{ {' '.join(f'{short}_{at} = {it};' for at, it in enumerate(values))} }}"

    def message(name, own, nested):
        tags = rng.sample([*range(1, 20), 300, 2047, 2048, 70000, 2**29 - 1], 16)
        field = lambda type, options="": f"{type} f_{next(numbers)} = {tags.pop()}{options};"

        def member():
            roll, type = rng.random(), type_in(name)
            is_number = type in SCALARS and type not in ("string", "bytes")
            if roll < 0.12:
                return field(f"map<{rng.choice(KEYS)}, {type}>")
            if roll < 0.24:
                return f"oneof o{next(numbers)} {{ {field(type)} {field(type_in(name))} }}"
            if roll < 0.44:
                packing = ["features.repeated_field_encoding = EXPANDED"] if syntax == "2023" else ["packed = true", "packed = false"]
                return field(f"repeated {type}", f" [{rng.choice(packing)}]" if is_number and rng.random() < 0.6 else "")
            if syntax == "2023" and type in SCALARS and rng.random() < 0.5:
                return field(type, f" [features.field_presence = {rng.choice(['IMPLICIT', 'EXPLICIT'])}]")
            return field(f"optional {type}" if syntax == "proto2" or (syntax == "proto3" and roll < 0.6) else type)

        parts = [member() for _ in range(rng.randint(1, 7))] + [enum(it) for it in own]
        rng.shuffle(parts)
        # A nested message after a map may have two readings.
        parts = [message(*it) for it in nested] + parts
        return f"message {name.rsplit('.', 1)[1]} {{ // a comment\n  " + "\n  ".join(parts) + "\n}"

    tops = [outline(package, 2) for _ in range(rng.randint(1, 3))]
    head = [f'edition = "{syntax}";' if syntax == "2023" else f'syntax = "{syntax}";', f"package {package};"]
    head += [f'import "{it}";' for it in IMPORTS + imports]
    if syntax == "2023" and rng.random() < 0.5:
        head.append("option features.field_presence = IMPLICIT;")
    return "\n".join(head + [message(*it) for it in tops]), messages


def scalar(rng, field):
    name = TYPE_NAMES[field.type]
    if name == "enum":
        return rng.choice([it.number for it in field.enum_type.values] + [77] * (not field.enum_type.is_closed))
    if name in ("float", "double"):
        return real(rng, 32 if name == "float" else 64)
    if name[-2:] in ("32", "64"):
        return integer(rng, int(name[-2:]), not name.startswith(("uint", "fixed")))
    return {"bool": lambda _: rng.random() < 0.5, "string": text, "bytes": blob}[name](rng)


def any_json(rng, depth, kind=None):
    kind, size = kind or rng.choice(["scalar", "Struct", "ListValue"]), rng.randint(0, depth)
    if kind == "Struct":
        return {text(rng): any_json(rng, depth - 1) for _ in range(size)}
    if kind == "ListValue":
        return [any_json(rng, depth - 1) for _ in range(size)]
    return rng.choice([True, text(rng), rng.randint(-999, 999) / 8] + [None] * (depth < 2))


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def fill(rng, message, depth):
    message.SetInParent()
    name = message.DESCRIPTOR.name
    if name in ("Timestamp", "Duration"):
        unit = 10 ** rng.choice([0, 3, 6, 9])
        message.FromNanoseconds(rng.choice([integer(rng, 64), rng.randint(-62135596800 * 10**9, 253402300799 * 10**9)]) // unit * unit)
    elif name in ("Struct", "ListValue", "Value"):
        json_format.ParseDict(any_json(rng, 2, None if name == "Value" else name), message)
    else:
        for field in message.DESCRIPTOR.fields:
            if rng.random() < 0.8 and (depth > 0 or field.message_type is None):
                fill_field(rng, message, field, depth - 1)


def fill_field(rng, message, field, depth):
    held = getattr(message, field.name)
    for _ in range(rng.randint(1, 3) if field.is_repeated else 1):
        if is_map(field):
            key, value = field.message_type.fields
            if value.message_type:
                fill(rng, held[scalar(rng, key)], depth)
            else:
                held[scalar(rng, key)] = scalar(rng, value)
        elif field.message_type:
            fill(rng, held.add() if field.is_repeated else held, depth)
        elif field.is_repeated:
            held.append(scalar(rng, field))
        else:
            setattr(message, field.name, scalar(rng, field))


def value_json(field, value):
    name = TYPE_NAMES[field.type]
    if name == "enum":
        return field.enum_type.values_by_number[value].name if value != 77 else value
    if name in ("float", "double"):
        return real_json(value, 32 if name == "float" else 64)
    return message_json(value) if name == "message" else blob_json(value) if name == "bytes" else value


def field_json(message, field):
    held = getattr(message, field.name)
    if is_map(field):
        name_of = lambda key: key if isinstance(key, str) else json.dumps(key)
        return {name_of(key): value_json(field.message_type.fields[1], it) for key, it in held.items()}
    if field.is_repeated:
        return [value_json(field, it) for it in held]
    return None if field.has_presence and not message.HasField(field.name) else value_json(field, held)


def message_json(message):
    name = message.DESCRIPTOR.name
    if name in ("Timestamp", "Duration"):
        spelt = message.ToJsonString()[:-1]
        spelt += "" if "." in spelt else ".000"
        return f"{spelt}Z" if name == "Timestamp" else f"PT{spelt}S"
    if name in ("Struct", "ListValue", "Value"):
        return json.loads(json_format.MessageToJson(message), parse_int=float)
    members = {it.name: field_json(message, it) for it in message.DESCRIPTOR.fields}
    return members["value"] if name in WRAPPERS else members


def sample(rng, descriptor):
    message, out = message_factory.GetMessageClass(descriptor)(), io.BytesIO()
    fill(rng, message, 2)
    indexes = _create_index_array(descriptor)
    ProtobufSerializer._encode_varints(out, indexes, zigzag=True)
    canonical = lambda it: it.SerializeToString(deterministic=True)
    is_same = lambda ours: ours[0] == 0 and canonical(type(message).FromString(ours[1:])) == canonical(message)
    # Millrace writes only a file's first message.
    return Sample(out.getvalue() + canonical(message), message_json(message), is_same if list(indexes) == [0] else None)


def compiled(texts):
    with tempfile.TemporaryDirectory() as folder:
        for name, source in texts.items():
            pathlib.Path(folder, name).write_text(source)
        include = importlib.resources.files("grpc_tools") / "_proto"
        flags = [f"-I{folder}", f"-I{include}", "--include_imports", f"--descriptor_set_out={folder}/set"]
        assert protoc.main(["protoc", *flags, *texts]) == 0
        return {it.name: it for it in descriptor_pb2.FileDescriptorSet.FromString(pathlib.Path(folder, "set").read_bytes()).file}


def cases(rng, count):
    for start in range(0, count, FILES_PER_BATCH):
        common, imported = proto_file(rng, "acme.common", [], [])
        size = min(FILES_PER_BATCH, count - start)
        own = {f"{at}.proto": proto_file(rng, f"acme.p{at}", ["common.proto"], imported[:2]) for at in range(size)}
        texts = {"common.proto": common, **{name: source for name, (source, _) in own.items()}}
        files, pool = compiled(texts), descriptor_pool.DescriptorPool()
        for file in files.values():
            pool.Add(file)
        described = {name: base64.b64encode(it.SerializeToString()).decode() for name, it in files.items()}
        for name, (_, messages) in own.items():
            picked = [rng.choice([messages[0], rng.choice(messages)]) for _ in range(VALUES_PER_SCHEMA)]
            samples = [sample(rng, pool.FindMessageTypeByName(it)) for it in picked]
            yield "Protobuf's text", dict(type="PROTOBUF", text=texts[name], references=[common]), samples
            # Some registries have the well-known types as references too.
            references = [described[it] for it in IMPORTS * rng.randint(0, 1) + ["common.proto"]]
            yield "Protobuf's descriptor", dict(type="PROTOBUF", text=described[name], references=references), samples
