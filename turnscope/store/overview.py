"""The overview's figures. Each query reads few columns, as a month can hold millions of runs."""

import time
from dataclasses import replace
from typing import get_args

from msgspec import Struct

from turnscope.model.clock import from_micros, to_micros
from turnscope.model.overview import FAILED, Approvals, LowerCap, Measures, Overview, Period, TurnCount, Waste
from turnscope.model.query import Selection
from turnscope.model.reader import Reader
from turnscope.model.run import Outcome
from turnscope.store.facets import start_range
from turnscope.store.releases import find_releases
from turnscope.store.selection import OUTCOME, Scope, scope
from turnscope.store.store import Store

_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_PERIODS = (_MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 3 * _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY)
_MOST_PERIODS = 60
_HIGHEST_CAP = 100


class _Group(Struct, gc=False):
    of_all_agents: bool
    of_all_periods: bool
    agent: str
    period: int
    by_outcome: list[int]
    looped: int
    cost: float | None
    wasted: float | None
    unpriced: int
    costs: list[float | None]
    durations: list[float | None]


def read_overview(store: Store, reader: Reader, selection: Selection) -> Overview:
    within = scope(store, reader, selection)
    seconds = _period_seconds(store, within, selection)
    within = replace(within, params=within.params | {"seconds": seconds})
    groups = _groups(store, within)
    total = next((_measures(group) for group in groups if group.of_all_agents and group.of_all_periods), _NO_RUNS)
    agents = sorted((group for group in groups if not group.of_all_agents), key=lambda group: -sum(group.by_outcome))
    turns, lower_caps = _turns(store, within)
    return Overview(
        total=total,
        agents={group.agent: _measures(group) for group in agents},
        period_seconds=seconds,
        periods=[
            Period(
                since=from_micros(group.period * seconds * 10**6),
                until=from_micros((group.period + 1) * seconds * 10**6),
                measures=_measures(group),
            )
            for group in groups
            if not group.of_all_periods
        ],
        releases=find_releases(store, within),
        waste=_waste(store, within),
        turns=turns,
        lower_caps=lower_caps,
        approvals=_approvals(store, within),
    )


def _period_seconds(store: Store, within: Scope, selection: Selection) -> int:
    """Fits the runs that there are, so that a new install's first hour is not one bar of a week."""
    first, last = start_range(store, within) or (0, 0)
    # A sender's clock that runs ahead must not squeeze everyone else's runs into one period.
    last = min(last, to_micros(selection.until) if selection.until else time.time_ns() // 1000)
    return next((size for size in _PERIODS if (last - first) / 10**6 <= size * _MOST_PERIODS), _PERIODS[-1])


def _groups(store: Store, within: Scope) -> list[_Group]:
    """Rows are aggregated once, by agent and period; the totals of each come from merging those states."""
    counts = ", ".join(f"countIf(state = '{name}')" for name in _OUTCOMES)
    return store.db.records(
        _Group,
        f"""SELECT * FROM (
            SELECT grouping(agent) = 1 AS of_all_agents, grouping(period) = 1 AS of_all_periods, agent,
                intDiv(toUnixTimestamp64Second(started_at), {{seconds:Int64}}) AS period,
                [{counts}] AS by_outcome, countIf(looped_once) AS looped, sum(cost_usd) AS cost,
                sum(wasted_usd) AS wasted, countIf(unpriced_calls > 0) AS unpriced,
                quantilesIf(0.5, 0.95)(cost_usd, state != 'running' AND unpriced_calls = 0) AS costs,
                quantilesIf(0.5, 0.95)(duration_ms, state != 'running') AS durations
            FROM (
                SELECT agent, started_at, cost_usd, wasted_usd, unpriced_calls, duration_ms,
                    CAST({OUTCOME}, 'Enum8({", ".join(f"''{name}''" for name in _OUTCOMES)})') AS state,
                    has(finding_kind, 'loop') AS looped_once
                FROM runs FINAL WHERE {within.where}
            ) GROUP BY agent, period WITH CUBE
        ) WHERE of_all_agents OR of_all_periods ORDER BY period, agent""",
        within.params,
    )


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _measures(group: _Group) -> Measures:
    outcomes = dict(zip(_OUTCOMES, group.by_outcome, strict=True))
    runs = sum(group.by_outcome)
    ended = runs - outcomes["running"]
    return Measures(
        runs=runs,
        outcomes=outcomes,
        looped=group.looped,
        success_rate=_share(outcomes["success"], outcomes["success"] + sum(outcomes[name] for name in FAILED)),
        turn_cap_rate=_share(outcomes["turn_cap"], ended),
        escalation_rate=_share(outcomes["escalated"], ended),
        cost_usd=group.cost,
        wasted_usd=group.wasted,
        unpriced_runs=group.unpriced,
        median_cost_usd=group.costs[0],
        p95_cost_usd=group.costs[1],
        median_duration_ms=group.durations[0],
        p95_duration_ms=group.durations[1],
    )


_NO_RUNS = _measures(_Group(True, True, "", 0, [0] * len(_OUTCOMES), 0, None, None, 0, [None, None], [None, None]))


def _waste(store: Store, within: Scope) -> list[Waste]:
    rows = store.db.rows(
        f"""SELECT kind, agent, tools, countIf(nth = 1) AS found, sum(usd) AS wasted
        FROM (SELECT agent, finding_kind, finding_tool, finding_usd FROM runs FINAL
            WHERE {within.where} AND notEmpty(finding_kind))
        ARRAY JOIN finding_kind AS kind, finding_tool AS tools, finding_usd AS usd,
            arrayEnumerateUniq(finding_kind, finding_tool) AS nth
        GROUP BY kind, agent, tools ORDER BY wasted DESC, found DESC, kind, agent, tools LIMIT 10""",
        within.params,
    )
    return [
        Waste(kind=kind, agent=agent, tools=tools.split(", ") if tools else [], runs=runs, wasted_usd=usd or None)
        for kind, agent, tools, runs, usd in rows
    ]


def _turns(store: Store, within: Scope) -> tuple[list[TurnCount], list[LowerCap]]:
    rows = store.db.rows(
        f"""SELECT turn_count, {OUTCOME} AS state, count(), sumForEach(turn_usd) FROM runs FINAL WHERE {within.where}
        GROUP BY turn_count, state HAVING state != 'running' ORDER BY turn_count, state""",
        within.params,
    )
    # A cap of n loses the runs of more than n turns, and saves what their turns after the nth cost.
    lower_caps = [
        LowerCap(
            cap=cap,
            saved_usd=sum(sum(costs[cap:]) for turns, _, _, costs in rows if turns > cap),
            runs_cut=sum(runs for turns, _, runs, _ in rows if turns > cap),
            good_runs_cut=sum(runs for turns, outcome, runs, _ in rows if turns > cap and outcome == "success"),
        )
        for cap in range(min(max((turns for turns, *_ in rows), default=0) - 1, _HIGHEST_CAP), 0, -1)
    ]
    return [TurnCount(turns=turns, outcome=outcome, runs=count) for turns, outcome, count, _ in rows], lower_caps


def _approvals(store: Store, within: Scope) -> Approvals:
    [[approved, refused, pending]] = store.db.rows(
        f"""SELECT sum(countEqual(call_approval, 'approved')), sum(countEqual(call_approval, 'refused')),
            sum(countEqual(call_status, 'pending'))
        FROM runs FINAL WHERE {within.where}""",
        within.params,
    )
    rate = _share(approved, approved + refused)
    return Approvals(approved=approved, refused=refused, pending=pending, approval_rate=rate)
