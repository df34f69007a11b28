"""Redaction's quality, over-masking and speed, beside Presidio's stock AnalyzerEngine.

    python -m benchmarks.redaction --model en_core_web_sm

Quality needs ../shared/pii/labelled.jsonl. Speed is CPU time on one core.
"""

import argparse
import gc
import json
import random
import sysconfig
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from benchmarks import workload
from turnscope.config.redaction import RedactionSettings
from turnscope.redaction.redactor import Redactor

Span = tuple[str, int, int]
Find = Callable[[str], list[Span]]

LABELLED = Path(__file__).resolve().parents[2] / "shared" / "pii" / "labelled.jsonl"
TYPES = (
    "EMAIL_ADDRESS",
    "IBAN_CODE",
    "CREDIT_CARD",
    "PHONE_NUMBER",
    "PERSON",
    "STREET_ADDRESS",
    "US_SSN",
    "IP_ADDRESS",
)
KEY = b"a key for the benchmark"


def finder(redactor: Redactor) -> Find:
    return lambda text: [(found.type, found.start, found.end) for found in redactor.find(text)]


def stock_finder(model: str) -> Find:
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import SpacyNlpEngine

    # The one change: its email check reads the bundled suffix list instead of downloading one.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # type: ignore[assignment]
    engine = AnalyzerEngine(nlp_engine=SpacyNlpEngine(models=[{"lang_code": "en", "model_name": model}]))
    return lambda text: [(found.entity_type, found.start, found.end) for found in engine.analyze(text, "en")]


def labelled_texts() -> list[dict[str, Any]]:
    return [json.loads(line) for line in LABELLED.read_text("utf-8").splitlines()]


def quality(find: Find, rows: Sequence[dict[str, Any]]) -> dict[str, tuple[float, float]]:
    """Precision and recall by type. A hit is any overlap of the same type."""
    right, found, recalled, labelled = (Counter[str]() for _ in range(4))
    for row in rows:
        ours, theirs = find(row["text"]), [(span["type"], span["start"], span["end"]) for span in row["spans"]]
        for spans, others, hits, total in ((ours, theirs, right, found), (theirs, ours, recalled, labelled)):
            for kind, start, end in spans:
                total[kind] += 1
                hits[kind] += any(kind == other and start < stop and begin < end for other, begin, stop in others)
    return {kind: (right[kind] / (found[kind] or 1), recalled[kind] / (labelled[kind] or 1)) for kind in TYPES}


def share_masked(find: Find, texts: Sequence[str]) -> float:
    masked = sum(len({place for _, start, end in find(text) for place in range(start, end)}) for text in texts)
    return masked / sum(map(len, texts))


def workload_content(runs: int) -> list[Any]:
    """Each text, argument object and result of the standard workload, once: resent history is left out."""
    values: dict[bytes, Any] = {}
    for span in workload.spans(runs, seed=1, content=True):
        for attribute in span.attributes:
            if attribute.key.endswith((".messages", ".arguments", ".result")):
                for value in _values(attribute.key, orjson.loads(attribute.value.string_value)):
                    values.setdefault(orjson.dumps(value), value)
    return list(values.values())


def _values(key: str, value: Any) -> Iterator[Any]:
    if key.endswith(".messages"):
        yield from (part["content"] for message in value for part in message["parts"] if part["type"] == "text")
    else:
        yield value


def harmless_payloads() -> dict[str, list[str]]:
    """What agents read and write that holds nobody's data."""
    rng, packages = random.Random(1), Path(sysconfig.get_path("purelib"))

    def sources(pattern: str) -> list[str]:
        files = sorted(packages.glob(pattern))
        return [text[:4000] for file in rng.sample(files, min(40, len(files))) if (text := file.read_text("utf-8"))]

    return {
        "business JSON": [json.dumps(workload.tool_result(rng, "", "")["rows"]) for _ in range(60)],
        "source code": sources("fastapi/**/*.py") + sources("clickhouse_connect/**/*.py"),
        "API reference": sources("mcp/**/*.py") + sources("opentelemetry/semconv/**/*.py"),
    }


def megabytes_a_second(redact: Callable[[Any], object], values: Sequence[Any]) -> float:
    size = sum(len(value.encode() if isinstance(value, str) else orjson.dumps(value)) for value in values)
    # Otherwise each full collection also walks the peer's model and the inputs, which a worker does not hold.
    gc.collect()
    gc.freeze()
    start = time.process_time()
    for value in values:
        redact(value)
    return size / (time.process_time() - start) / 1e6


def report_speed(stock: Find, runs: int, with_model: Redactor) -> None:
    values = workload_content(runs)
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    # Each pass has a new redactor and meets each value once.
    ours = max(megabytes_a_second(Redactor(RedactionSettings(), KEY).redact, values) for _ in range(3))
    as_text = max(megabytes_a_second(Redactor(RedactionSettings(), KEY).redact, texts) for _ in range(3))
    own_pattern = Redactor(RedactionSettings(patterns={"BADGE": r"EMP-\d{6}"}), KEY)
    anchored = Redactor(RedactionSettings(patterns={"BADGE": r"^EMP-\d{6}"}), KEY)
    theirs = megabytes_a_second(stock, texts[:: len(texts) // 300 or 1])
    print(f"\nSpeed on {len(values):,} distinct values of the standard workload, MB/s")
    print(f"  {'Turnscope':34}{ours:8.1f}   {ours / theirs:,.0f} times stock")
    print(f"  {'  the same as JSON text':34}{as_text:8.1f}")
    print(f"  {'  with an own pattern':34}{megabytes_a_second(own_pattern.redact, values):8.1f}")
    print(f"  {'  with an anchored own pattern':34}{megabytes_a_second(anchored.redact, values):8.1f}")
    print(f"  {'  with the model':34}{megabytes_a_second(with_model.redact, values[:300]):8.3f}")
    print(f"  {'stock AnalyzerEngine':34}{theirs:8.3f}")
    code = [text for texts in list(harmless_payloads().values())[1:] for text in texts]
    print(
        f"  {'Turnscope on source code':34}{megabytes_a_second(Redactor(RedactionSettings(), KEY).redact, code):8.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="en_core_web_sm", help="a small spaCy model's name or folder")
    parser.add_argument("--runs", type=int, default=1000, help="runs of the standard workload")
    options = parser.parse_args()
    with_model = Redactor(RedactionSettings(model=options.model), KEY)
    ours, stock = finder(Redactor(RedactionSettings(), KEY)), stock_finder(options.model)

    if LABELLED.exists():
        rows = labelled_texts()
        columns = {
            "tuning half": quality(ours, rows[0::2]),
            "held-out half": quality(ours, rows[1::2]),
            "all": quality(ours, rows),
            "with model": quality(finder(with_model), rows),
            "stock": quality(stock, rows),
        }
        print(f"{'Precision / recall':20}" + "".join(f"{name:>15}" for name in columns))
        for kind in TYPES:
            print(f"  {kind:18}" + "".join("{:8.2f} / {:.2f}".format(*scores[kind]) for scores in columns.values()))
    else:
        print(f"No quality figures: {LABELLED} is absent.")

    print(f"\n{'Harmless characters masked':28}{'Turnscope':>10}{'stock':>10}")
    for name, texts in harmless_payloads().items():
        print(f"  {name:26}{share_masked(ours, texts):10.3%}{share_masked(stock, texts):10.3%}")
    report_speed(stock, options.runs, with_model)


if __name__ == "__main__":
    main()
