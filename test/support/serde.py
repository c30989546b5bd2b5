"""Confluent's own serializers and deserializers. Reads a job as a line of JSON, and answers with one."""

import base64
import importlib
import json
import os
import sys
import tempfile

import grpc_tools
from confluent_kafka import schema_registry as sr
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import json_format
from grpc_tools import protoc


def message_class(files, name):
    """The first file has the message."""
    with tempfile.TemporaryDirectory() as folder:
        for file, text in files.items():
            with open(os.path.join(folder, file), "w") as out:
                out.write(text)
        known = os.path.join(os.path.dirname(grpc_tools.__file__), "_proto")
        assert protoc.main(["protoc", f"-I{folder}", f"-I{known}", f"--python_out={folder}", *files]) == 0
        sys.path.insert(0, folder)
        found = importlib.import_module(next(iter(files)).replace(".proto", "_pb2"))
    for step in name.split("."):
        found = getattr(found, step)
    return found


def run(job):
    client = sr.SchemaRegistryClient({"url": job["url"]})
    context = SerializationContext(job["topic"], job.get("part", "value"), [])
    form, schema = job["format"], job.get("schema")
    message = message_class(schema, job["message"]) if form == "Protobuf" else None
    if "records" in job:
        records = [base64.b64decode(it) for it in job["records"]]
        if message:
            read = ProtobufDeserializer(message)
            return [json_format.MessageToDict(read(it, context), preserving_proto_field_name=True) for it in records]
        read = AvroDeserializer(client) if form == "Avro" else JSONDeserializer(None, schema_registry_client=client)
        return [read(it, context) for it in records]

    conf = {"subject.name.strategy": getattr(sr, job.get("strategy", "topic") + "_subject_name_strategy")}
    if message:
        write = ProtobufSerializer(message, client, conf)
        values = [json_format.ParseDict(it, message()) for it in job["values"]]
    else:
        text, values = json.dumps(schema), job["values"]
        write = AvroSerializer(client, text, conf=conf) if form == "Avro" else JSONSerializer(text, client, conf=conf)
    return [base64.b64encode(write(it, context)).decode() for it in values]


for line in sys.stdin:
    print(json.dumps(run(json.loads(line)), default=str), flush=True)
