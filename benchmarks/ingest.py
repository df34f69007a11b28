"""Ingest, disk, memory and start-up, beside MLflow: `python -m benchmarks.ingest`."""

import argparse
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks import workload
from benchmarks.contenders import Mlflow, Turnscope
from benchmarks.load import ingest

WARM_UP_RUNS = 300
ROWS = [
    ("Ingest, spans/s", "rate", True),
    ("Ingest without content, spans/s", "bare_rate", True),
    ("CPU per span, µs", "cpu", False),
    ("Disk per span, bytes", "disk", False),
    ("Peak memory, MB", "memory", False),
    ("Start to healthy, ms", "start", False),
]


def measure(kind, folder, warm_up, full, bare):
    with kind(folder / f"{kind.name}-full") as contender:
        warmed = ingest(contender, warm_up)
        result = ingest(contender, full)
    figures = {
        "rate": result.rate,
        "cpu": result.cpu_seconds / result.spans * 1e6,
        "disk": contender.disk() / (result.spans + warmed.spans),
        "memory": max(result.memory) / 1e6,
        "start": contender.start_seconds * 1000,
    }
    with kind(folder / f"{kind.name}-bare") as contender:
        ingest(contender, warm_up)
        figures["bare_rate"] = ingest(contender, bare).rate
    # The first start of a new installation also fills the system's file cache.
    figures["start"] = min(figures["start"], contender.start_seconds * 1000)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--no-peer", action="store_true", help="measure Turnscope alone")
    options = parser.parse_args()
    kinds = [Turnscope] if options.no_peer else [Turnscope, Mlflow]
    if not options.no_peer:
        Mlflow.install()
    warm_up = list(workload.requests(WARM_UP_RUNS, seed=0))
    full, bare = (list(workload.requests(options.runs, content=content)) for content in (True, False))
    with tempfile.TemporaryDirectory() as folder:
        results = [measure(kind, Path(folder), warm_up, full, bare) for kind in kinds]
    title = f"{options.runs:,} runs, {sum(spans for _, spans in full):,} spans"
    table = Table("Measure", *(kind.name for kind in kinds), *["Times better"] * (len(kinds) - 1), title=title)
    for label, name, more_is_better in ROWS:
        ours, *peers = (result[name] for result in results)
        ratios = (f"{ours / peer if more_is_better else peer / ours:.1f}" for peer in peers)
        table.add_row(label, *(f"{figure:,.0f}" for figure in (ours, *peers)), *ratios)
    Console().print(table)


if __name__ == "__main__":
    main()
