"""Where each model call goes on the report's timeline."""

from collections import defaultdict
from typing import NamedTuple

from gauntlet.core.records.calls import Call
from gauntlet.core.records.receipt import Receipt

LONGEST_GAP_SECONDS = 600
"""A run that was resumed the next day would otherwise be all gap."""


class Bar(NamedTuple):
    call: Call
    start: float
    """In seconds along the timeline."""


class Timeline(NamedTuple):
    lanes: dict[str, list[list[Bar]]]
    """For each role, as many lanes as it had calls at once."""
    seconds: float
    shortened: bool


def timeline(receipt: Receipt) -> Timeline:
    lanes: defaultdict[str, list[list[Bar]]] = defaultdict(list)
    origin = busy_until = receipt.started
    for call in sorted(receipt.calls, key=lambda call: call.started):
        origin += max(0, call.started - busy_until - LONGEST_GAP_SECONDS)
        busy_until = max(busy_until, call.started + call.seconds)
        bar, own = Bar(call, max(0, call.started - origin)), lanes[call.step.role]
        if free := next((lane for lane in own if lane[-1].start + lane[-1].call.seconds <= bar.start), None):
            free.append(bar)
        else:
            own.append([bar])
    end = busy_until + min(max(0, receipt.ended - busy_until), LONGEST_GAP_SECONDS)
    return Timeline(dict(lanes), max(end - origin, 0.001), origin > receipt.started)
