"""Random scalars, and the JSON that Millrace should have for them."""

import base64
import collections
import datetime
import decimal
import json
import math
import struct

decimal.getcontext().prec = 200

# `is_same` says whether other bytes have the same value. It is None if Millrace cannot write this one.
Sample = collections.namedtuple("Sample", "bytes json is_same")

EPOCH = datetime.datetime(1970, 1, 1)


class Single(float):
    """Any digits will do that give the same 32 bits."""


def integer(rng, bits, signed=True):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    size = 2 ** rng.randint(0, bits)
    value = rng.choice([0, size + rng.randint(-1, 1), rng.randrange(size), rng.randrange(size)])
    return max(low, min(high, value * rng.choice([1, -1] if signed else [1])))


def real(rng, bits):
    code = "f" if bits == 32 else "d"
    plain = rng.choice([math.nan, math.inf, -math.inf, 0.0, 0.1, rng.randint(-9999, 9999) / 100])
    value = struct.unpack(code, rng.choice([rng.randbytes(bits // 8), struct.pack(code, plain)]))[0]
    return math.nan if math.isnan(value) else value


def real_json(value, bits):
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return Single(value) if bits == 32 else value


def text(rng):
    return "".join(rng.choices('abcxyz "\\/\n\0\x1f\x7fé€\u2028\uffff😀', k=rng.choice([0, 1, 3, 8, 70])))


def blob(rng):
    return rng.randbytes(rng.choice([0, 1, 2, 3, 130]))


def blob_json(value):
    return base64.b64encode(value).decode()


def instant(rng, digits):
    seconds = rng.choice([rng.randint(-62135596800, 253402300799), rng.randint(-9, 9), rng.randint(0, 2**31)])
    return EPOCH + datetime.timedelta(seconds=seconds, microseconds=rng.randrange(10**digits) * 10 ** (6 - digits))


def dumps(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}:{dumps(it)}" for name, it in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return format(value, "f") if isinstance(value, decimal.Decimal) else json.dumps(value)


def agrees(wanted, text):
    return same(wanted, json.loads(text, parse_float=decimal.Decimal))


def same(wanted, given):
    if isinstance(wanted, dict):
        return isinstance(given, dict) and wanted.keys() == given.keys() and all(same(wanted[it], given[it]) for it in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(wanted) == len(given) and all(map(same, wanted, given))
    if isinstance(wanted, (float, decimal.Decimal)) and type(given) not in (int, decimal.Decimal):
        return False
    if isinstance(wanted, Single):
        return struct.pack("f", wanted) == struct.pack("f", float(given))
    if isinstance(wanted, float):
        return wanted == float(given)
    if isinstance(wanted, decimal.Decimal):
        return wanted.as_tuple() == decimal.Decimal(given).as_tuple()
    return type(wanted) is type(given) and wanted == given
