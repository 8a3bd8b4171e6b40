"""Every kind of entry in a run's journal."""

from typing import Any

from gauntlet.core.journal import Kind
from gauntlet.core.records.answers import Finding, Plan
from gauntlet.core.records.base import Record
from gauntlet.core.records.calls import Call
from gauntlet.core.records.evidence import TestResult, Verification, Waiver
from gauntlet.core.records.receipt import Change, Decision, Delivery, Mode, ReviewPass, RoundResult, TrackedFinding
from gauntlet.core.repo.standards import Standards
from gauntlet.core.settings import Settings
from gauntlet.core.status import Status


class Inheritance(Record):
    """What a refactor takes over from the run that built the project."""

    requirements: str = ""
    locked: list[str] = []
    trading: bool = False


class Start(Record):
    mode: Mode
    name: str
    subfolder: str
    branch: str | None
    commit: str
    """Where the work begins."""
    base: str | None
    """What the result is compared with."""
    started: float
    requirements: str
    standards: Standards
    allow_red: bool
    inherited: Inheritance
    job: dict[str, Any]
    """What only this mode's loop needs."""


class Session(Record):
    """One process's turn at the run: the first, or a resume."""

    settings: Settings
    chosen: dict[str, Any]
    """The settings that came from files and flags given for this run. A resume keeps them."""
    config: str | None
    replay: str | None


class Steering(Record):
    """Something that the user changed between two sittings."""

    after: int
    """How many checkpoints the loop had passed."""
    note: str = ""
    edits: tuple[str, str] | None = None
    """Commits of the user's files as the run last saw them, and as they are now."""
    reopens: bool = False
    """Verdicts given before it no longer stand, even for the same tree."""


class Question(Record):
    text: str
    after: int
    """How many steerings there had been. A later one with a note answers it."""


class Landing(Record):
    commit: str
    secrets: list[Finding]


class Merged(Record):
    tree: str
    conflicts: list[str]


class Locked(Record):
    file: str
    covers: list[str]


class Result(Record):
    """Where the loop ended."""

    status: Status
    reason: str
    next_step: str = ""
    commit: str | None
    verification: Verification | None


class End(Record):
    """How a sitting ended, delivery included."""

    status: Status
    reason: str
    next_step: str
    at: float
    sitting: int
    commit: str | None
    """What the user's branch holds."""
    until: float | None = None
    """When a usage limit lifts."""


START = Kind("start", Start)
SESSION = Kind("sitting", Session)
STEERING = Kind("steering", Steering)
CHECKPOINT = Kind("checkpoint", int)
QUESTION = Kind("question", Question)
NOTICE = Kind("notice", str)

CALL = Kind("call", Call)
LOST_CALL = Kind("lost_call", Call)
DECISION = Kind("decision", Decision)
PLAN = Kind("plan", Plan)
TRADING = Kind("trading", bool)
LEARNED = Kind("learned", str)

COMMIT = Kind("commit", str)
MERGE = Kind("merge", Merged)
LANDING = Kind("landing", Landing)
CHANGE = Kind("change", Change)
ROUND = Kind("round", RoundResult)
HEAD = Kind("head", str)

ITERATION = Kind("iteration", int)
VERIFICATION = Kind("verification", Verification)
TEST_RUN = Kind("test_run", list[TestResult])
LOCKED = Kind("locked", Locked)
WAIVER = Kind("waiver", Waiver)
CASE = Kind("case", TrackedFinding)
GATE = Kind("gate", ReviewPass)

RESULT = Kind("result", Result)
PUBLISHING = Kind("publishing", str)
USER_HAS = Kind("user_has", str)
DELIVERY = Kind("delivery", Delivery)
END = Kind("end", End)
