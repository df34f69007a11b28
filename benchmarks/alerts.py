"""Alerts on simulated traffic: python -m benchmarks.alerts [--seed N] [false-pages] [delays] [speed]"""

import argparse
import secrets

from benchmarks.alerts_detection import QUIET_DAYS, report_delays, report_false_pages

_PARTS = ("false-pages", "delays", "speed")


def _table(title: str, *columns: str) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(_PARTS)}. By default all.")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="The first seed. By default fresh.")
    parser.add_argument("--agents", type=int, default=60, help="Agents for each row of false pages and delays.")
    options = parser.parse_args()
    parts = options.parts or _PARTS
    if unknown := set(parts) - set(_PARTS):
        parser.error(f"there is no part named {unknown.pop()}")
    seeds = range(options.seed, options.seed + options.agents)
    print(f"Seeds {seeds[0]} to {seeds[-1]}")
    if "false-pages" in parts:
        title = f"False pages per agent per 30 days, over {QUIET_DAYS} days from a cold start"
        _table(title, "Runs a day", "Turnscope, with 95% interval", "Worst agent", "Fixed thresholds", "Causes")
        for volume in (100, 2000):
            report_false_pages(seeds, volume)
    if "delays" in parts:
        title = "Detection at 2,000 runs a day: Turnscope, then fixed thresholds"
        _table(title, "Fault", "Detected", "Median", "p90", "Detected", "Median", "p90")
        report_delays(seeds, 2000)
    if "speed" in parts:
        from benchmarks.alerts_speed import report_backtest, report_evaluation

        _table("Speed", "What", "Wall clock", "CPU")
        for days in (30, 5):
            report_evaluation(options.seed, days)
        report_backtest(options.seed, 2000)


if __name__ == "__main__":
    main()
