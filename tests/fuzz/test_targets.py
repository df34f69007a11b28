"""The fuzzer's targets, on what it has found and on a quick, seeded sample of damaged input."""

import random
from pathlib import Path

import pytest

from tests.fuzz.targets import SEEDS, TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds(name):
    for file in Path(__file__).with_name("found").glob(f"{name}/*"):
        TARGETS[name](file.read_bytes())
    rng = random.Random(name)
    for _ in range(500):
        data = bytearray(rng.choice(SEEDS[name]))
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(data))
            data[place] = rng.choice([rng.randrange(256), rng.choice(data)])
        TARGETS[name](bytes(data))
