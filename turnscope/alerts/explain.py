"""Adds to an incident what changed with it and its worst runs."""

import logging

from msgspec.structs import replace

from turnscope.alerts.changes import changes_between
from turnscope.alerts.tally import SLOT, slot_start
from turnscope.errors import TurnscopeError
from turnscope.model.alert import Change, Incident
from turnscope.model.reader import Reader
from turnscope.model.traffic import DAY, HOUR
from turnscope.store.alerts_evidence import read_profile, worst_runs
from turnscope.store.store import Store

_WEEK = 7 * DAY

_log = logging.getLogger(__name__)


def explain(store: Store, reader: Reader, incident: Incident, now: float) -> Incident:
    """Reads nothing if the explanation is up to date."""
    if incident.signal.is_about_calls:
        until = float(slot_start(incident.last_breach or incident.onset)) + SLOT
    else:
        # A page rests on few runs, so it is explained once more when an hour of them is in.
        until = incident.opened + HOUR * (now >= incident.opened + HOUR)
    if incident.explained_until is not None and incident.explained_until >= min(until, now):
        return incident
    try:
        return _explained(store, reader, incident, min(until, now))
    except TurnscopeError as error:
        # A page without its explanation is better than none.
        _log.warning("An alert could not be explained. %s", error)
        return incident


def _explained(store: Store, reader: Reader, incident: Incident, until: float) -> Incident:
    def changes(before_until: float, after_since: float) -> tuple[Change, ...]:
        before = read_profile(store, reader, incident.agent, before_until - _WEEK, before_until)
        return changes_between(before, read_profile(store, reader, incident.agent, after_since, until))

    since = incident.opened - _WEEK if incident.signal.test == "creep" else incident.onset
    if not incident.signal.is_about_calls:
        found = changes(incident.onset, since)
    elif incident.explained_until is None:
        # One call has no trend behind it, but a release in the hour before may be its cause.
        found = tuple(each for each in changes(since - HOUR, since - HOUR) if each.kind in ("prompt_version", "model"))
    else:
        found = incident.changes
    examples = worst_runs(store, reader, incident, float(slot_start(since)), until)
    return replace(incident, explained_until=until, example_runs=examples, changes=found)
