"""Judges Millrace's codecs. Arguments: a seed, and the number of schemas of each format.

It prints a line for each random schema, with values that fastavro or Python's protobuf wrote. It then takes a line with what
Millrace read from those bytes, and what it wrote for the values. Its last line has the counts and the differences.
"""

import collections
import json
import random
import sys

import oracle_avro
import oracle_protobuf
from oracle_values import agrees, dumps

seed, schemas = map(int, sys.argv[1:])
counts, differences = collections.Counter(), []


def judge(kind, fault, schema, sample):
    counts[kind] += 1
    if fault is not None and len(differences) < 5:
        differences.append(dict(kind=kind, fault=fault, schema=schema, json=dumps(sample.json), bytes=sample.bytes.hex()))


def fault_of(answer, is_right):
    if "error" in answer:
        return answer["error"]
    try:
        return None if is_right(answer["result"]) else answer["result"]
    except Exception as error:
        return f"{error!r} on {answer['result']}"


for module in (oracle_avro, oracle_protobuf):
    for name, schema, samples in module.cases(random.Random(seed), schemas):
        values = [dict(bytes=it.bytes.hex(), json=dumps(it.json) if it.is_same else None) for it in samples]
        print(json.dumps(dict(schema=schema, values=values)), flush=True)
        for sample, (read, written) in zip(samples, json.loads(input()), strict=True):
            judge(f"{name}, read", fault_of(read, lambda text: agrees(sample.json, text)), schema, sample)
            if sample.is_same:
                fault = fault_of(written, lambda digits: sample.is_same(bytes.fromhex(digits)))
                judge(f"{name}, written", fault, schema, sample)

print(json.dumps(dict(counts=counts, differences=differences)))
