"""What models may answer. Field docstrings become the schema's descriptions, so they are written for the model."""

import graphlib
from collections import Counter
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

MAX_TASKS = 500
MAX_FINDINGS = 100
MAX_PATH_BYTES = 240


def _project_path(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    escapes = path.is_absolute() or any(part.lower() in ("..", ".git") or ":" in part for part in path.parts)
    if escapes or not path.parts or not name.isprintable():
        raise ValueError("must be a path inside the project, relative to its root")
    if len(name.encode()) > MAX_PATH_BYTES:
        raise ValueError(f"must be at most {MAX_PATH_BYTES} bytes long")
    return str(path)


ProjectPath = Annotated[str, AfterValidator(_project_path)]
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")]
_LOWER = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Severity = Annotated[Literal["critical", "high", "medium", "low"], _LOWER]


class AnswerModel(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, values: Any) -> Any:
        # Strict output schemas make a model spell out every field, with null for those it has no use for.
        return {k: v for k, v in values.items() if v is not None} if isinstance(values, dict) else values


class Gap(AnswerModel):
    """Something that you cannot settle with confidence, reported in place of a guess."""

    question: str
    """The one thing that you need to know or have decided."""
    tried: str = ""
    """What you checked, and why it did not settle the question."""
    options: list[str] = []
    """The ways forward that you can see, best first."""


class Answer(AnswerModel):
    gap: Gap | None = None
    """Only when you cannot finish. The other fields are then not used."""

    @field_validator("gap")
    @classmethod
    def _asks_something(cls, gap: Gap | None) -> Gap | None:
        # A model that must spell out every field may fill this one with blanks.
        return gap if gap and gap.question.strip() else None


class Requirement(AnswerModel):
    id: Id
    text: str
    """One behaviour that a test could check."""


class Task(AnswerModel):
    id: Id
    title: str
    """An imperative phrase that fits a commit subject."""
    detail: str = ""
    """What the coder must know beyond the interface."""
    files: list[str] = []
    """The files that it creates or changes, tests included."""
    needs: list[str] = []
    """Ids of the tasks whose code it calls or edits."""
    covers: list[str] = []
    """Ids of the requirements that it serves."""
    dependencies: list[str] = []
    """Third-party packages to install before it starts, as `pypi:NAME` or `npm:NAME`."""


class TestClaim(AnswerModel):
    """A test that should no longer bind, and why."""

    test: str
    """Its id as the verifier shows it, or its file."""
    reason: str


class Plan(Answer):
    summary: str = ""
    interface: str = ""
    """Every public name, signature, command, output format and error, exactly enough to write tests from."""
    requirements: list[Requirement] = []
    tasks: list[Task] = Field(default=[], max_length=MAX_TASKS)
    assumptions: list[str] = []
    """What you decided where the requirements are silent."""
    handles_money: bool = False
    """True if the program computes with money, or places orders or payments."""
    changes_behaviour: bool = False
    """For existing code: true for a feature or bug fix, false for a pure refactoring."""
    supersedes: list[TestClaim] = []
    """For existing code: tests whose expected behaviour the new requirements change."""

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        if self.gap:
            return self
        if not self.tasks or not self.requirements:
            raise ValueError("a plan needs at least one requirement and one task")
        _require_unique("requirement", [requirement.id for requirement in self.requirements])
        _require_unique("task", [task.id for task in self.tasks])
        tasks, requirements = {task.id for task in self.tasks}, {each.id for each in self.requirements}
        for task in self.tasks:
            if unknown := [*sorted(set(task.needs) - tasks), *sorted(set(task.covers) - requirements)]:
                raise ValueError(f"task {task.id} names {', '.join(unknown)}, which the plan does not have")
        if uncovered := requirements.difference(*(task.covers for task in self.tasks)):
            raise ValueError(f"no task covers requirement {', '.join(sorted(uncovered))}")
        try:
            self.in_order()
        except graphlib.CycleError as error:
            raise ValueError(f"the tasks form a cycle: {' -> '.join(error.args[1])}") from None
        return self

    def in_order(self) -> list[Task]:
        """The tasks, each after those that it needs, in an order that depends on the plan alone."""
        tasks = {task.id: task for task in self.tasks}
        sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter(dict.fromkeys(tasks, ()))
        for task in self.tasks:
            sorter.add(task.id, *task.needs)
        return [tasks[name] for name in sorter.static_order()]


class RefactorPlan(Plan):
    # A model must commit itself, since a gate depends on it. A replay script may leave it out.
    model_config = ConfigDict(json_schema_extra={"required": ["changes_behaviour"]})


def _require_unique(kind: str, ids: list[str]) -> None:
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise ValueError(f"{kind} id {repeated[0]} is used twice")


class Work(Answer):
    """What an author did. The edits themselves are read from the files."""

    summary: str = ""
    """What changed and why, for the commit body."""
    commit_subject: str = ""
    """Imperative, under 60 characters, with no prefix."""
    dependencies: list[str] = []
    """Packages (`pypi:NAME`, `npm:NAME`) that you need installed before you can finish. You will be called again."""
    appeals: list[TestClaim] = []
    """Protected tests that are wrong or no longer apply. Someone else rules on each."""
    lessons: list[str] = []
    """General rules that would have prevented a bug that you fixed, with no name, path or detail of this project."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.gap or self.summary.strip()):
            raise ValueError("summary must say what you did")
        return self


class TestFile(AnswerModel):
    path: ProjectPath
    """A new file, named so that the project's test runner collects it."""
    content: str
    covers: list[str] = []
    """Ids of the requirements that it checks."""


class Acceptance(Answer):
    tests: list[TestFile] = []


class Finding(AnswerModel):
    id: str = ""
    """Only when you raise a listed finding again: its id."""
    title: str
    severity: Severity = "high"
    file: Annotated[str, AfterValidator(lambda name: name.replace("\0", "")[:4000])] = ""
    line: int | None = None
    requirement: str = ""
    """The id of the requirement that is broken or missing."""
    detail: str = ""
    """The input, the wrong result, the right one and the cause."""
    test: TestFile | None = None
    """A test that fails now and will pass once this is fixed."""

    @property
    def is_serious(self) -> bool:
        return self.severity in ("critical", "high")


class Review(Answer):
    verdict: str | None = None
    summary: str = ""
    findings: list[Finding] = Field(default=[], max_length=MAX_FINDINGS)
    notes: Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = []
    """Remarks worth keeping that need no fix."""

    @field_validator("verdict", mode="before")
    @classmethod
    def _in_capitals(cls, verdict: object) -> object:
        return verdict.upper() if isinstance(verdict, str) else verdict  # Providers do not guarantee an enum's case.

    @model_validator(mode="after")
    def _has_verdict(self) -> Self:
        if not (self.gap or self.verdict):
            raise ValueError("verdict is required")
        if self.verdict == "ISSUES_FOUND" and not self.findings:
            raise ValueError(f"{self.verdict} needs at least one finding")
        return self


class TesterReview(Review):
    verdict: Literal["NO_ISSUES_FOUND", "ISSUES_FOUND"] | None = None


class SecurityReview(Review):
    verdict: Literal["CLEAN", "BLOCK"] | None = None


class QAReview(Review):
    verdict: Literal["APPROVE", "APPROVE_WITH_NOTES", "BLOCK"] | None = None


class RoundReview(QAReview):
    granted: list[str] = []
    """The tests, among those that the author asked to waive, for which you grant the waiver."""


Remedy = Literal["supply_context", "record_assumption", "stronger_model", "split_task", "replan", "ask_user"]


class Routing(AnswerModel):
    """The Weakness Router's answer to a gap."""

    remedy: Annotated[Remedy, _LOWER]
    text: str
    """The context, the assumption, the question for the user, or else your reason."""
    subtasks: list[Task] = Field(default=[], max_length=10)
    """For split_task: the parts, in the order in which they are to be done."""

    @model_validator(mode="after")
    def _split_has_parts(self) -> Self:
        if self.remedy == "split_task" and len(self.subtasks) < 2:
            raise ValueError("split_task needs at least two subtasks")
        _require_unique("subtask", [task.id for task in self.subtasks])
        return self


class Ruling(AnswerModel):
    """The Weakness Router's answer to an appeal."""

    upheld: bool
    """True if the test is wrong by the requirements, so that the author may correct it."""
    reason: str
    lesson: str = ""
    """A general rule to take from this, with no name, path or detail of this project."""
