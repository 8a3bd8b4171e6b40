"""All that Temporal's history holds: numbers, the batch's id and the state remote's address."""

from dataclasses import dataclass, field


@dataclass
class Batch:
    id: str
    state: str
    lease_seconds: float
    left_usd: float | None
    """What no job has spent or holds. None without a budget."""
    waiting: list[tuple[int, float | None, float]]
    """Each job's number, its own budget, and what it has spent."""
    cheapest_usd: float = 0
    lost: list[int] = field(default_factory=list)
    """Jobs that no worker could see through."""


@dataclass
class Turn:
    batch: str
    state: str
    number: int
    allowance: float | None
    """What the job may have cost in all by the end of this turn."""


@dataclass
class TurnEnded:
    spent_usd: float
    paused_until: float | None
