"""The time of a live evaluation and of a back-test, on the embedded engine."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import pyarrow as pa

from benchmarks.simulated_traffic import EPOCH, OUTCOMES, Fault, Runs, SimulatedAgent
from turnscope.alerts.backtest import backtest
from turnscope.alerts.overview import list_alerts
from turnscope.alerts.service import AlertService
from turnscope.config import Settings
from turnscope.model.reader import DEFAULT_PROJECT, Reader
from turnscope.model.traffic import DAY
from turnscope.store.store import Store

_READER = Reader(DEFAULT_PROJECT, may_see_content=False)


def store_runs(store: Store, agents: dict[str, Runs], project: str = DEFAULT_PROJECT) -> None:
    """Write simulated runs straight into the `runs` table. Each has a search for every turn but the last."""
    store.db.execute(
        """CREATE OR REPLACE TABLE simulated (name String, time Float64, result UInt8, turns UInt32, cost Float64,
        user UInt32, refunds UInt32, amount Float64, closes_account Bool, exports_data Bool) ENGINE = Memory"""
    )
    for name, runs in agents.items():
        columns = {"result" if key == "outcome" else key: column for key, column in vars(runs).items()}
        table, sink = pa.table(columns | {"name": pa.repeat(name, len(runs.time))}), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        store.db.insert_raw("simulated", sink.getvalue().to_pybytes(), "ArrowStream")
    store.db.execute(
        """INSERT INTO runs (project, started_at, trace_id, version, arrived_at, last_arrived_at, agent, outcome,
            turn_count, user_id, prompt_version, models, input_tokens, cost_usd, sensitive_calls,
            call_tool, call_agent, call_status, call_result_size, call_sensitive, call_numbers)
        WITH arrayConcat(arrayWithConstant(turns - 1, 'search'), arrayWithConstant(refunds, 'refund'),
            arrayWithConstant(closes_account, 'close_account'), arrayWithConstant(exports_data, 'export_data')) AS tools
        SELECT {project:String}, fromUnixTimestamp64Micro(toInt64(time * 1e6)), lower(hex(sipHash128(name, time))), 1,
            now64(6), now64(6), name, {outcomes:Array(String)}[result + 1], turns, concat('user-', user), 'v1',
            ['model-a'], turns * 1000, cost, refunds + closes_account + exports_data, tools,
            arrayMap(tool -> name, tools), arrayMap(tool -> 'ok', tools), arrayMap(tool -> 200, tools),
            arrayMap(tool -> tool != 'search', tools),
            arrayMap(tool -> if(tool = 'refund', map('amount', amount), map()), tools)
        FROM simulated""",
        {"project": project, "outcomes": list(OUTCOMES)},
    )
    store.db.execute("DROP TABLE simulated")


def report_evaluation(first_seed: int, days: int) -> None:
    """100 agents and about a million runs, of which one agent in twenty doubled its cost the day before."""
    with _empty_store() as store:
        agents = {
            f"agent-{number}": SimulatedAgent(first_seed + number, 10_500 // days).runs(
                days, Fault("cost", 2, days - 1) if number % 20 == 0 else None
            )
            for number in range(100)
        }
        store_runs(store, agents)
        size = f"100 agents, {sum(len(runs.time) for runs in agents.values()):,} runs in {days} days"
        service = AlertService(store, b"benchmark", "http://127.0.0.1")
        # The last second of the day, where the most runs are read in their finest slots.
        times = [_time(days) - timedelta(seconds=30 * back + 1) for back in reversed(range(7))]
        _, catch_up, *steady = [_measure(lambda now=now: service.tick(now)) for now in times]
        overview = list_alerts(store, _READER, times[-1])
        assert len(overview.rules) == 400 and not [rule for rule in overview.rules if rule.state == "broken"]
        firing = sum(alert.state == "firing" for alert in overview.alerts)
        _print(f"One evaluation: {size} (median of 5; {firing} firing)", *map(median, zip(*steady, strict=True)))
        _print("The catch-up after importing them all", *catch_up)


def report_backtest(first_seed: int, volume: int) -> None:
    with _empty_store() as store:
        faults = [Fault("cost", 2, 30, 2), Fault("caps", 10, 25, 1), Fault("failures", 50, 35, 1), None, None]
        agents = {
            f"agent-{number}": SimulatedAgent(first_seed + number, volume).runs(44, fault)
            for number, fault in enumerate(faults)
        }
        store_runs(store, agents)
        alerts = []
        spent = _measure(lambda: alerts.extend(backtest(store, _READER, _time(14), _time(44))))
        _print(f"Back-test: 5 agents, 30 days, {volume:,} runs a day each ({len(alerts)} alerts)", *spent)


@contextmanager
def _empty_store() -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as folder, closing(Store(Settings(data=Path(folder)), "benchmark")) as store:
        yield store


def _time(days: float) -> datetime:
    return datetime.fromtimestamp(EPOCH + days * DAY, UTC)


def _measure(work: Callable[[], object]) -> tuple[float, float]:
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - processor


def _print(what: str, wall: float, processor: float) -> None:
    print(f"| {what} | {wall:.2f} s | {processor:.2f} s |", flush=True)
