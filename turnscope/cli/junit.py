"""The results of `turnscope check` as JUnit XML."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from turnscope.runs.checks import Result

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)


def junit_xml(results: Sequence[Result]) -> bytes:
    totals = {
        "name": "turnscope check",
        "tests": str(len(results)),
        "failures": str(sum(bool(result.failures) for result in results)),
        "errors": "0",
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
    suites = Element("testsuites", totals)
    suite = SubElement(suites, "testsuite", totals)
    for result in results:
        case = SubElement(
            suite, "testcase", classname=_legal(result.group), name=result.name, time=f"{result.seconds:.3f}"
        )
        if result.failures:
            # Most readers show only one failure of a case, so one holds them all.
            kind, sentence = result.failures[0]
            failure = SubElement(case, "failure", type=kind, message=_legal(sentence))
            failure.text = _legal("\n".join(f"{kind}: {sentence}" for kind, sentence in result.failures))
    indent(suites)
    return bytes(tostring(suites, "utf-8", xml_declaration=True)) + b"\n"
