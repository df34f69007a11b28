"""The frameworks' recorded exports, each with what really happened."""

import json

from tests.support.otlp import ingest
from tests.support.shared import SHARED

FOLDER = SHARED / "captures"
CAPTURES = sorted(str(file.parent.relative_to(FOLDER)) for file in FOLDER.glob("*/*/expected.json"))


def expected(capture):
    return json.loads((FOLDER / capture / "expected.json").read_text())


def requests(capture):
    return [
        (
            file.read_bytes(),
            "logs" if ".logs." in file.name else "traces",
            "json" if file.suffix == ".json" else "protobuf",
        )
        for file in sorted((FOLDER / capture).glob("[0-9]*"))
    ]


def ingest_capture(capture, **settings):
    return ingest(*requests(capture), **settings)
