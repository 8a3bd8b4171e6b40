"""How a command ends, and the exceptions that end one early."""

from enum import StrEnum


class Status(StrEnum):
    CLEAN = "clean"
    FAILED = "failed"
    ERROR = "error"
    NOT_REVIEWED = "not_reviewed"
    PAUSED = "paused"

    @property
    def exit_code(self) -> int:
        return {"clean": 0, "failed": 1, "error": 2, "not_reviewed": 3, "paused": 4}[self]


class Stop(Exception):
    """Ends the command with one message: what happened, then what to do about it."""

    status: Status

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())


class GauntletError(Stop):
    """Bad usage, input, configuration or environment."""

    status = Status.ERROR


class Paused(Stop):
    """The run can go on later: a limit was reached, or the user has something to decide."""

    status = Status.PAUSED

    def __init__(self, cause: str, remedy: str = "", until: float | None = None) -> None:
        super().__init__(cause, remedy)
        self.until = until
