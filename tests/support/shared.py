"""Framework captures and labelled texts live beside the checkout, as their licences keep them out of it."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"

# In CI a missing folder must fail the tests, not skip them.
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir() and not os.environ.get("CI"), reason="../shared (captures and labelled texts) is absent"
)
