"""The sums that alert rules read. They are computed from `runs` each time, as runs are reassembled and erased."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from turnscope.model.reader import Reader
from turnscope.model.traffic import COST_BIN_OF_A_DOLLAR, COST_BINS, Column, Peaks, Slots, ToolTraffic, Traffic
from turnscope.store.database import Params
from turnscope.store.selection import OUTCOME, scope
from turnscope.store.store import Store

FAILED = "state IN ('error', 'turn_cap', 'budget', 'incomplete')"
PRICED = "(state != 'running' AND unpriced_calls = 0 AND ifNull(isFinite(cost_usd) AND cost_usd >= 0, 0))"

_END_MS = "toUnixTimestamp64Milli(started_at) + toInt64(duration_ms)"
_SLOT = "if(ended < {fine_since:Int64}, intDiv(ended, 86400) * 86400, intDiv(ended, {slot:Int64}) * {slot:Int64})"
_SENSITIVE_TOOLS = "arrayDistinct(arrayFilter((name, flag) -> flag, call_tool, call_sensitive))"
_PEAK = "argMax(ended, (value, -ended)) AS time, toFloat64(max(value)) AS peak"


@dataclass(frozen=True, slots=True)
class Period:
    """Runs that ended from `since` to `until`: by day before `fine_since`, a midnight, then in slots of `slot` s."""

    since: float
    fine_since: float
    until: float
    slot: int


@dataclass(frozen=True, slots=True)
class AgentExtent:
    agent: str
    runs: int
    first_ended: float


def ended_runs(
    store: Store, reader: Reader, since: float, until: float, agents: Sequence[str] | None
) -> tuple[str, dict[str, object]]:
    """A subquery: the rows of `runs` that ended in the period, with `ended` in seconds and the outcome as `state`."""
    within = scope(store, reader)
    sql = f"""(SELECT *, {OUTCOME} AS state, intDiv({_END_MS}, 1000) AS ended FROM runs FINAL
        WHERE {within.where} AND started_at <= fromUnixTimestamp64Milli({{until_ms:Int64}})
            AND {_END_MS} BETWEEN {{since_ms:Int64}} AND {{until_ms:Int64}} - 1
            {"" if agents is None else "AND agent IN {agents:Array(String)}"})"""
    bounds = {"since_ms": int(since * 1000), "until_ms": int(max(until, 0) * 1000)}
    return sql, within.params | bounds | ({} if agents is None else {"agents": list(agents)})


def agent_extents(store: Store, reader: Reader, until: float) -> list[AgentExtent]:
    runs, params = ended_runs(store, reader, 0, until, None)
    sql = f"SELECT agent, count(), min(ended) FROM {runs} GROUP BY agent ORDER BY agent"
    return [AgentExtent(*row) for row in store.db.rows(sql, params)]


def read_traffic(
    store: Store, reader: Reader, period: Period, limited: Sequence[str], agents: Sequence[str] | None = None
) -> dict[str, Traffic]:
    """By agent. `limited` names the agents whose every call matters, with "*" for all."""
    runs, params = ended_runs(store, reader, period.since, period.until, agents)
    params |= {"fine_since": int(period.fine_since), "slot": period.slot, "limited": list(limited)}
    slots = _slots(store, runs, params)
    tools = _sensitive_tools(store, runs, params)
    _correct_first_uses(store, reader, period, tools)
    calls, arguments = _limited_calls(store, runs, params) if limited else ({}, {})
    return {
        agent: Traffic(agent, slots.get(agent, Slots()), tools[agent], calls.get(agent, {}), arguments.get(agent, {}))
        for agent in sorted({*slots, *tools, *calls})
    }


def _slots(store: Store, runs: str, params: Params) -> dict[str, Slots]:
    cost_bin = f"clamp(round(2 * log2(usd + 1e-30)) + {COST_BIN_OF_A_DOLLAR}, 0., {COST_BINS - 1}.)"
    sql = f"""WITH if({PRICED}, assumeNotNull(cost_usd), 0) AS usd
        SELECT agent, toUInt32({_SLOT}) AS time, toUInt8({cost_bin}) AS cost_bin, count() AS total,
            countIf({FAILED}) AS failures, countIf(state = 'turn_cap') AS caps, countIf({PRICED}) AS priced,
            sum(usd) AS cost
        FROM {runs} WHERE state != 'running' GROUP BY agent, time, cost_bin"""
    columns = ("time", "cost_bin", "total", "failures", "caps", "priced", "cost")
    return {agent: Slots(*values) for (agent,), values in _series(store, sql, params, ("agent",), columns)}


def _sensitive_tools(store: Store, runs: str, params: Params) -> defaultdict[str, dict[str, ToolTraffic]]:
    uses = f"{runs} ARRAY JOIN {_SENSITIVE_TOOLS} AS tool WHERE sensitive_calls > 0"
    tools: defaultdict[str, dict[str, ToolTraffic]] = defaultdict(dict)

    sql = f"""WITH countEqual(call_tool, tool) AS value
        SELECT agent, tool, {_PEAK}, {_SLOT} AS slot, countIf(state != 'running') AS users, min(ended) AS first
        FROM {uses} GROUP BY agent, tool, slot"""
    for (agent, tool), (time, peak, slot, users, first) in _series(
        store, sql, params, ("agent", "tool"), ("time", "peak", "slot", "users", "first")
    ):
        tools[agent][tool] = ToolTraffic(float(first[0]), slot, users, Peaks(time, peak))

    sql = f"""SELECT agent, tool, {_PEAK} FROM (
            SELECT agent, tool, ended, count() OVER (
                PARTITION BY cityHash64(agent, tool, user_id) ORDER BY ended RANGE 3599 PRECEDING) AS value
            FROM {uses} AND user_id != ''
        ) GROUP BY agent, tool, {_SLOT}"""
    for (agent, tool), peaks in _peaks(store, sql, params, ("agent", "tool")):
        if tool in tools[agent]:
            tools[agent][tool] = replace(tools[agent][tool], user_runs=peaks)

    sql = f"""SELECT agent, tool, argument, {_PEAK} FROM {_numbers(runs)} GROUP BY agent, tool, argument, {_SLOT}"""
    for (agent, tool, argument), peaks in _peaks(store, sql, params, ("agent", "tool", "argument")):
        if tool in tools[agent]:
            tools[agent][tool].arguments[argument] = peaks
    return tools


def _correct_first_uses(store: Store, reader: Reader, period: Period, tools: dict[str, dict[str, ToolTraffic]]) -> None:
    """A tool that looks new may have been used before the period, or before it was declared sensitive."""
    seemingly_new = [
        (agent, name) for agent in tools for name, tool in tools[agent].items() if tool.first_used >= period.fine_since
    ]
    if not seemingly_new:
        return
    runs, params = ended_runs(store, reader, 0, period.until, sorted({agent for agent, _ in seemingly_new}))
    sql = f"""SELECT agent, tool, min(ended) FROM {runs} ARRAY JOIN call_tool AS tool GROUP BY agent, tool"""
    for agent, name, first_used in store.db.rows(sql, params):
        if name in tools[agent]:
            tools[agent][name] = replace(tools[agent][name], first_used=first_used)


def _limited_calls(store: Store, runs: str, params: Params) -> tuple[dict[str, Any], dict[str, Any]]:
    recent = """ended >= {fine_since:Int64} AND (has({limited:Array(String)}, '*')
        OR agent IN {limited:Array(String)} OR caller IN {limited:Array(String)})"""
    calls: defaultdict[str, dict[tuple[str, ...], Peaks]] = defaultdict(dict)
    arguments: defaultdict[str, dict[tuple[str, ...], Peaks]] = defaultdict(dict)
    sql = f"""WITH countEqual(call_tool, tool) AS value SELECT agent, caller, tool, {_PEAK}
        FROM (SELECT *, call.1 AS caller, call.2 AS tool FROM {runs}
            ARRAY JOIN arrayDistinct(arrayZip(call_agent, call_tool)) AS call)
        WHERE {recent} GROUP BY agent, caller, tool, {_SLOT}"""
    for key, peaks in _peaks(store, sql, params, ("agent", "caller", "tool")):
        calls[key[0]][key[1:]] = peaks
    sql = f"""SELECT agent, caller, tool, argument, {_PEAK} FROM {_numbers(runs)}
        WHERE {recent} GROUP BY agent, caller, tool, argument, {_SLOT}"""
    for key, peaks in _peaks(store, sql, params, ("agent", "caller", "tool", "argument")):
        arguments[key[0]][key[1:]] = peaks
    return calls, arguments


def _numbers(runs: str) -> str:
    return f"""(SELECT agent, ended, caller, tool, argument, value FROM (
            SELECT agent, ended, caller, tool, numbers FROM {runs}
            ARRAY JOIN call_agent AS caller, call_tool AS tool, call_numbers AS numbers
            WHERE sensitive_calls > 0 AND notEmpty(numbers)
        ) ARRAY JOIN mapKeys(numbers) AS argument, mapValues(numbers) AS value WHERE isFinite(value))"""


def _peaks(store: Store, sql: str, params: Params, keys: Sequence[str]) -> Iterator[tuple[tuple[str, ...], Peaks]]:
    return ((key, Peaks(*values)) for key, values in _series(store, sql, params, keys, ("time", "peak")))


def _series(
    store: Store, sql: str, params: Params, keys: Sequence[str], columns: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], list[Column]]]:
    """For each key, its rows of the query as columns, in the order of the first. Arrays keep Python's work per key."""
    names = ", ".join(f"CAST({key}, 'String')" for key in keys)
    arrays = ", ".join(f"groupArray(toFloat64({column}))" for column in columns)
    table = store.db.arrow(f"SELECT {names}, {arrays} FROM ({sql}) GROUP BY {', '.join(keys)}", params)
    for batch in table.to_batches():
        lists = batch.columns[len(keys) :]
        flat, offsets = [column.values.to_numpy() for column in lists], lists[0].offsets.to_numpy()
        for row, key in enumerate(zip(*(column.to_pylist() for column in batch.columns[: len(keys)]), strict=True)):
            order = offsets[row] + np.argsort(flat[0][offsets[row] : offsets[row + 1]])
            yield key, [column[order] for column in flat]
