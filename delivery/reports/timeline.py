"""Where each model call goes on the HTML report's timeline."""

from collections import defaultdict
from typing import NamedTuple

from gauntlet.core.records.calls import Call
from gauntlet.core.records.receipt import Receipt

LONGEST_GAP_SECONDS = 600
"""A longer pause is drawn this long. A run that was resumed the next day would otherwise be all gap."""
_SHORTEST_TIMELINE_SECONDS = 0.001
"""The template divides by the length."""


class Bar(NamedTuple):
    call: Call
    start: float
    """In seconds along the timeline."""

    @property
    def end(self) -> float:
        return self.start + self.call.seconds


class Timeline(NamedTuple):
    lanes: dict[str, list[list[Bar]]]
    """For each role, as many lanes as it had calls at once."""
    seconds: float
    shortened: bool
    """Whether a long pause between calls was cut."""


def lay_out_timeline(receipt: Receipt) -> Timeline:
    lanes: defaultdict[str, list[list[Bar]]] = defaultdict(list)
    origin = receipt.started  # The time at the left edge. Cutting a pause moves it on, for all that comes after.
    busy_until = receipt.started
    for call in sorted(receipt.calls, key=lambda call: call.started):
        pause = call.started - busy_until
        origin += max(0, pause - LONGEST_GAP_SECONDS)
        busy_until = max(busy_until, call.started + call.seconds)
        _add_to_free_lane(lanes[call.step.role], Bar(call, max(0, call.started - origin)))
    last_pause = max(0, receipt.ended - busy_until)
    end = busy_until + min(last_pause, LONGEST_GAP_SECONDS)
    seconds = max(end - origin, _SHORTEST_TIMELINE_SECONDS)
    return Timeline(dict(lanes), seconds, shortened=origin > receipt.started)


def _add_to_free_lane(lanes: list[list[Bar]], bar: Bar) -> None:
    for lane in lanes:
        if lane[-1].end <= bar.start:
            lane.append(bar)
            return
    lanes.append([bar])
