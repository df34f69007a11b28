"""How often `turnscope compare` is wrong, by simulation: python -m benchmarks.compare_errors [TRIALS]

The peer is the usual way: a 5% test on each measure, with normal intervals.
"""

import math
import sys

import numpy as np

from turnscope.model.comparison import Group, Moments
from turnscope.runs.compare import compare_groups, conclude

FINDING_RATES = {"redundant_call": 0.1, "cache_miss": 0.3, "oversized_result": 0.02, "unknown_status": 0.005}
SIZES = [(10, 10), (30, 30), (200, 200), (2000, 2000), (20, 2000), (2000, 20)]
TAILS = {
    "log-normal, σ 1": lambda random, runs: random.lognormal(0, 1, runs),
    "log-normal, σ 2": lambda random, runs: random.lognormal(0, 2, runs),
    "Pareto, α 1.5": lambda random, runs: 1 + random.pareto(1.5, runs),
}
USUAL_TAIL = TAILS["log-normal, σ 1"]


def _moments(values: np.ndarray) -> Moments:
    return Moments(len(values), float(values.mean()), float(values.var(ddof=1)))


def simulate(random, runs, tail=USUAL_TAIL, *, cost=1.0, loops=0.03, errors=0.05) -> Group:
    """A run that loops hits its cap and costs ten times as much."""
    looping, failing = random.random(runs) < loops, random.random(runs) < errors
    turns = np.where(looping, 20, 2 + random.poisson(2, runs))
    return Group(
        runs=runs,
        successes=int((~looping & ~failing).sum()),
        failures=int((looping | failing).sum()),
        turn_caps=int(looping.sum()),
        turns=_moments(turns),
        cost=_moments(cost * tail(random, runs) * np.where(looping, 10, 1)),
        log_duration=_moments(np.log(turns * 900 * random.lognormal(0, 0.7, runs))),
        findings={kind: int(random.binomial(runs, rate)) for kind, rate in FINDING_RATES.items()}
        | {"loop": int(looping.sum())},
        tools={},
    )


def regressed(a: Group, b: Group) -> bool:
    return conclude(compare_groups(a, b))[0]


def regressed_by_plain_tests(a: Group, b: Group) -> bool:
    def measures(group: Group) -> list[Moments]:
        rates = [count / group.runs for count in (group.failures, group.turn_caps, *group.findings.values())]
        return [group.turns, group.cost, group.log_duration, *(Moments(group.runs, p, p * (1 - p)) for p in rates)]

    return any(
        y.mean - x.mean > 1.96 * math.sqrt(x.variance / x.runs + y.variance / y.runs)
        for x, y in zip(measures(a), measures(b), strict=True)
    )


def alarm_rate(trials, sizes, tail=USUAL_TAIL, judge=regressed, **change) -> float:
    random = np.random.default_rng(1)
    pairs = ((simulate(random, sizes[0], tail), simulate(random, sizes[1], tail, **change)) for _ in range(trials))
    return sum(judge(*pair) for pair in pairs) / trials


def cost_coverage(trials, sizes, tail=USUAL_TAIL) -> float:
    """How often the interval of the change in cost holds the true change, a doubling."""
    random = np.random.default_rng(2)
    pairs = ((simulate(random, sizes[0], tail), simulate(random, sizes[1], tail, cost=2)) for _ in range(trials))
    changes = (next(each.change for each in compare_groups(*pair) if each.name == "cost") for pair in pairs)
    return sum(change.low <= 1 <= change.high for change in changes) / trials


def main(trials: int) -> None:
    def row(title, rate):
        print(f"| {title} | " + " | ".join(f"{rate(sizes):.1%}" for sizes in SIZES) + " |", flush=True)

    print("| Runs, baseline / candidate | " + " | ".join(f"{a:,} / {b:,}" for a, b in SIZES) + " |")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, tail in TAILS.items():
        row(f"False regression, costs {name}", lambda sizes, tail=tail: alarm_rate(trials, sizes, tail))
    row("The same (σ 1) by plain 5% tests", lambda sizes: alarm_rate(trials, sizes, judge=regressed_by_plain_tests))
    row("Cost interval holds the truth (σ 2)", lambda sizes: cost_coverage(trials, sizes, TAILS["log-normal, σ 2"]))
    row("Found: cost doubles (σ 1)", lambda sizes: alarm_rate(trials, sizes, cost=2))
    row("Found: loops rise from 3% to 30%", lambda sizes: alarm_rate(trials, sizes, loops=0.3))
    row("Found: errors rise from 5% to 20%", lambda sizes: alarm_rate(trials, sizes, errors=0.2))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
