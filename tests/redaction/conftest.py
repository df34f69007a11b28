import pytest

from turnscope.config.redaction import RedactionSettings
from turnscope.redaction.redactor import Redactor


@pytest.fixture(scope="session")
def redactor_with():
    return lambda **policy: Redactor(RedactionSettings(**policy), b"a key for the tests")


@pytest.fixture(scope="session")
def redactor(redactor_with):
    return redactor_with()
