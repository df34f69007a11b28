"""What changed with an alert's measure: the differences between two periods that are both large and clear."""

from math import sqrt

from turnscope.model.alert import Change, ChangeKind
from turnscope.model.traffic import Profile, Sample

_MOST = 5
_LEAST_SCORE = 3
_LEAST_POINTS: dict[ChangeKind, float] = {"prompt_version": 0.25, "model": 0.25, "cache_hits": 0.15, "tool_errors": 0.1}
_LEAST_FACTOR: dict[ChangeKind, float] = {"turns": 1.2, "tool_result_size": 1.5}
# Likely causes come before likely effects.
_ORDER: list[ChangeKind] = ["prompt_version", "model", "tool_errors", "tool_result_size", "cache_hits", "turns"]


def changes_between(before: Profile, after: Profile) -> tuple[Change, ...]:
    if not before or not after:
        return ()
    found = []
    for (kind, name), new in after.items():
        old = before.get((kind, name))
        if kind in ("prompt_version", "model"):
            old, new = _share_of_runs(old, before) if name else None, _share_of_runs(new, after)
        elif kind == "tool_errors":
            old = old or Sample(new.count, 0, 0)
        if old and _is_large(kind, old.mean, new.mean) and _is_clear(old, new):
            found.append(Change(kind, name, old.mean, new.mean))
    found.sort(key=lambda change: (_ORDER.index(change.kind), change.before - change.after, change.name))
    return tuple(found[:_MOST])


def _share_of_runs(sample: Sample | None, profile: Profile) -> Sample:
    runs = profile["turns", ""].count
    share = sample.count / runs if sample else 0
    return Sample(runs, share, share * (1 - share))


def _is_large(kind: ChangeKind, old: float, new: float) -> bool:
    if kind in _LEAST_FACTOR:
        return max(old, new) >= _LEAST_FACTOR[kind] * min(old, new) and old != new
    # Whatever a version or model lost, another gained; fewer errors explain nothing.
    return (abs(new - old) if kind == "cache_hits" else new - old) >= _LEAST_POINTS[kind]


def _is_clear(old: Sample, new: Sample) -> bool:
    # A few runs can agree by chance, so their variance counts as no less than the longer period's.
    error = sqrt(old.variance / old.count + max(old.variance, new.variance) / new.count)
    return abs(new.mean - old.mean) >= _LEAST_SCORE * error
