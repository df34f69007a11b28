"""Which story is played when: the showcase, the weeks before it, and the traffic after it."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from turnscope.demo import other_stories as other
from turnscope.demo import support_faults as faults
from turnscope.demo import support_stories as support
from turnscope.demo.agent import Scene
from turnscope.demo.releases import INCIDENT_HOURS

HISTORY_DAYS = 21

Story = Callable[[Scene], None]


class Booking(NamedTuple):
    story: Story
    minutes_ago: float
    french: bool | None = None


SHOWCASE = (
    Booking(partial(faults.order_loop, order=4512), 1, french=False),
    Booking(support.refund_awaiting_approval, 2, french=True),
    Booking(support.billing_dispute, 4, french=False),
    Booking(other.plan_ride, 5, french=False),
    Booking(faults.reworded_search, 7, french=True),
    Booking(partial(support.order_status, order=4387), 8, french=False),
    Booking(faults.double_refund, 10, french=False),
    Booking(support.change_of_details, 12, french=True),
    Booking(other.telemetry_down, 13),
    Booking(support.corrected_tool_error, 15, french=False),
    Booking(support.approved_refund, 21, french=False),
    Booking(support.escalation, 23, french=False),
    Booking(other.tag_review, 24),
    Booking(support.small_refund, 26, french=True),
    Booking(faults.refund_in_cents, 29, french=False),
    Booking(other.triage_dock, 31),
    Booking(support.help_question, 33, french=False),
    Booking(faults.whole_history, 36, french=False),
    Booking(support.account_deletion, 39, french=True),
)

# Runs a day: as usual, and since the incident.
_RATES: dict[Story, tuple[float, float]] = {
    support.order_status: (34, 6),
    faults.order_loop: (1.2, 32),
    support.help_question: (28, 28),
    support.small_refund: (11, 11),
    support.billing_dispute: (7, 7),
    support.change_of_details: (6, 6),
    support.corrected_tool_error: (3, 3),
    support.approved_refund: (3, 3),
    support.escalation: (3, 3),
    faults.reworded_search: (2, 2),
    faults.provider_overloaded: (1.2, 1.2),
    faults.double_refund: (0.2, 0.2),
    faults.whole_history: (0.2, 0.2),
    other.plan_ride: (48, 48),
    other.triage_dock: (34, 10),
    other.telemetry_down: (1, 28),
    other.tag_review: (5, 5),
}
# Each UTC hour's share of a day's runs: quiet nights, and two rush hours.
_BY_HOUR = (2, 1, 1, 1, 1, 3, 6, 10, 11, 8, 6, 7, 8, 7, 6, 8, 10, 12, 11, 8, 6, 5, 4, 3)


def history(rng: random.Random, now_ns: int) -> Iterator[Booking]:
    """Newest first. Each story keeps close to its rate, so that no alert depends on luck."""
    owed = {story: rng.random() for story in _RATES}
    hour_now = now_ns // (3600 * 10**9)
    for hours_ago in range(HISTORY_DAYS * 24):
        share = _BY_HOUR[(hour_now - hours_ago) % 24] / sum(_BY_HOUR)
        for story, (usual, lately) in _RATES.items():
            owed[story] += share * (lately if hours_ago < INCIDENT_HOURS else usual * rng.uniform(0.2, 1.8))
            while owed[story] >= 1:
                owed[story] -= 1
                # The last ten minutes are left to the showcase, so that it heads the list of runs.
                yield Booking(story, rng.uniform(max(10, 60 * hours_ago), 60 * (hours_ago + 1)))


def live_story(rng: random.Random) -> Story:
    """The incident goes on, so its alerts keep firing."""
    return rng.choices(list(_RATES), [lately for _, lately in _RATES.values()])[0]
