"""Which action applies to a tool's data, and to each path inside it."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, get_args

from turnscope.config.redaction import Action, ToolPolicy

UNKNOWN_TOOL = "\0unknown"
"""Stands for the tool where data cannot be attributed to one. The strictest rule applies."""

Part = Literal["arguments", "result"]


class Plan(NamedTuple):
    """The action for a value, and other actions for paths below it."""

    action: Action
    paths: tuple[tuple[tuple[str, ...], Action], ...] = ()

    def below(self, key: str) -> "Plan":
        matching = [(steps[1:], action) for steps, action in self.paths if fnmatchcase(key, steps[0])]
        here = [action for steps, action in matching if not steps]
        return Plan(strictest(here) if here else self.action, tuple(path for path in matching if path[0]))

    @property
    def strictest(self) -> Action:
        return strictest([self.action, *(action for _, action in self.paths)])


SCAN = Plan("scan")


def strictest(actions: Iterable[Action]) -> Action:
    return max(actions, key=get_args(Action).index)


def plan_for(policies: Mapping[str, ToolPolicy], tool: str, part: Part | None) -> Plan:
    """A policy under the tool's own name wins over patterns. Among patterns, the strictest action wins."""
    parts = [part] if part else get_args(Part)
    if tool == UNKNOWN_TOOL:
        # Any tool may have made it, also one with no policy, and its shape is unknown.
        plans = [SCAN, *(_plan(policy, part) for policy in policies.values() for part in parts)]
        return Plan(strictest(plan.strictest for plan in plans))
    matching = [policies[tool]] if tool in policies else [p for name, p in policies.items() if fnmatchcase(tool, name)]
    plans = [_plan(policy, part) for policy in matching for part in parts]
    if not plans:
        return SCAN
    if part is None:
        return Plan(strictest(plan.strictest for plan in plans))
    if len(plans) == 1:
        return plans[0]
    action = strictest(plan.action for plan in plans)
    return Plan(action, tuple((steps, strictest([action, own])) for plan in plans for steps, own in plan.paths))


def _plan(policy: ToolPolicy, part: str) -> Plan:
    paths = tuple((tuple(path.split(".")), action) for path, action in policy.paths.items())
    return Plan(policy.action, paths).below(part)
