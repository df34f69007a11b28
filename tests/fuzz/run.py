"""Coverage-guided fuzzing: `python -m tests.fuzz.run TARGET [libFuzzer flags]`. Needs `pip install atheris`.

A failing input is written to `found/TARGET/`. Give it a telling name and commit it with its fix.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import atheris
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.shared import SHARED

with atheris.instrument_imports(include=["turnscope"]):
    from tests.fuzz.targets import SEEDS, TARGETS

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    2**70,
    "",
    "\ud83e",
    "NaN",
    [],
    {},
    [[]],
    [None],
    [{}],
    {"type": []},
    "{",
    "[1]",
]
ODD_ATTRIBUTES = [{"intValue": "7"}, {"doubleValue": "NaN"}, {"boolValue": True}, {"arrayValue": {"values": [{}]}}, {}]


def requests():
    """The captures' requests in JSON, whose structure `mutate` can follow."""
    for file in SHARED.glob("captures/*/*/[0-9]*"):
        if file.suffix == ".json":
            document = json.loads(file.read_bytes())
        else:
            kind = ExportLogsServiceRequest if ".logs." in file.name else ExportTraceServiceRequest
            document = json_format.MessageToDict(kind.FromString(file.read_bytes()))
        yield json.dumps(document).encode()


def alter(value, rng):
    """Change one place in a document, reaching into the JSON that its strings hold."""
    if isinstance(value, str) and value.startswith(("{", "[")) and rng.random() < 0.9:
        try:
            return json.dumps(alter(json.loads(value), rng))
        except ValueError:
            pass
    if isinstance(value, dict | list) and value and rng.random() < 0.95:
        places = list(value) if isinstance(value, dict) else range(len(value))
        place = rng.choices(places, [len(repr(value[each])) ** 0.7 for each in places])[0]
        if rng.random() < 0.03:
            del value[place]
        else:
            value[place] = (
                rng.choice(ODD_ATTRIBUTES) if place == "value" and rng.random() < 0.2 else alter(value[place], rng)
            )
        return value
    if isinstance(value, str) and rng.random() < 0.4:
        return atheris.Mutate(value.encode(errors="replace"), len(value) + 50).decode(errors="replace")
    return rng.choice(ODD_VALUES)


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    try:
        document = json.loads(data) if rng.random() < 0.95 else None
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        return atheris.Mutate(data, max_size)
    for _ in range(rng.randint(1, 6)):
        document = alter(json.loads(json.dumps(document)), rng)
    return json.dumps(document).encode()[:max_size]


def main():
    name, *flags = sys.argv[1:]
    seeds = [*SEEDS[name], *(requests() if name == "request" else ())]
    found = Path(__file__).with_name("found") / name
    found.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        arguments = [sys.argv[0], corpus, f"-artifact_prefix={found}/", "-max_total_time=60", "-timeout=20", *flags]
        atheris.Setup(arguments, TARGETS[name], **({"custom_mutator": mutate} if name == "request" else {}))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
