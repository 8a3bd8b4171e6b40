"""The rounds that are settled, the branch that holds them, and their logs."""

from itertools import pairwise
from pathlib import Path
from typing import Literal

from gauntlet.core.files import write_atomically
from gauntlet.core.journal import Kind
from gauntlet.core.records.base import Record
from gauntlet.core.records.evidence import Block, Verification, Waiver
from gauntlet.core.records.receipt import RoundResult
from gauntlet.core.text import hanging, one_line
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import CASE, HEAD, ROUND, STEERING, WAIVER
from gauntlet.engine.user_repo.user_edits import MESSAGE, waivers_for_edits, with_user_edits
from gauntlet.engine.verification.earlier_tests import EarlierTests
from gauntlet.quality.definitions import Round
from gauntlet.quality.drafts import RoundDraft, RoundVerdict

DRAFT_START = Kind("draft_start", str)
PASSED = Kind("passed", Verification)


class QualityJob(Record):
    rounds: list[Round]
    first_number: int = 1
    log_folder: str | None = None
    earlier_waivers: list[Waiver] = []
    """Of the run whose branch this one continues."""


class Ledger:
    def __init__(self, run: Run, job: QualityJob, baseline: Verification, excused: list[Waiver]) -> None:
        self._run = run
        self._job = job
        self.baseline = baseline
        self.earlier_tests = EarlierTests(run)
        self.excused = excused
        self.tolerated: list[Block] = [block for block in baseline.blocks if block not in baseline.fixable]
        self.log_folder = Path(job.log_folder) if job.log_folder else run.folder.path / "logs"
        # Each is recorded once, so the newest is the head.
        for commit in (run.start.commit, *(result.commit for result in self.results if result.commit)):
            run.journal.put(HEAD, commit, commit)
        self._edits = [steering.edits for steering in run.journal.all(STEERING) if steering.edits]
        for before, after in self._edits:
            if not run.journal.has(HEAD, key := _edit_key(before, after)):
                tree = with_user_edits(run, self.head, before, after)
                is_theirs = tree == run.store.tree_of(after)
                run.journal.put(HEAD, key, after if is_theirs else run.store.commit(tree, [after, self.head], MESSAGE))

    async def bind_tests_so_far(self) -> None:
        """Hold the coming rounds to the tests of each commit that the branch has been at."""
        run = self._run
        if run.start.base and run.start.base != run.start.commit:
            self.earlier_tests.bind(run.start.base)
        self.earlier_tests.bind(run.start.commit, self.baseline.tests)
        edits = {_edit_key(before, after) for before, after in self._edits}
        heads = list(zip(run.journal.keys(HEAD), run.journal.all(HEAD), strict=True))
        for (_, parent), (key, commit) in pairwise(heads):
            if key in edits:
                await self.earlier_tests.accept_user_edit(parent, commit)
                for waiver in waivers_for_edits(run, parent, commit):
                    run.journal.put(WAIVER, keys.waiver(waiver.subject, waiver.granted_by), waiver)
            self._bind_tests_of(commit)
        self.earlier_tests.record_waivers()

    def _bind_tests_of(self, commit: str) -> None:
        verification = self._run.journal.get(PASSED, commit)
        self.earlier_tests.bind(commit, verification.tests if verification else None)

    @property
    def head(self) -> str:
        return self._run.journal.last(HEAD) or self._run.start.commit

    @property
    def results(self) -> list[RoundResult]:
        return self._run.journal.all(ROUND)

    @property
    def verification(self) -> Verification:
        """Of the last tree that passed a gate."""
        passed = (self._run.journal.get(PASSED, result.commit) for result in reversed(self.results))
        return next(filter(None, passed), self.baseline)

    @property
    def stopped(self) -> bool:
        """By a hard gate, or because the round that had to supply tests did not."""
        results = self.results
        return bool(results) and (results[-1].outcome == "stopped" or bool(self.verification.fixable))

    @property
    def is_gated_throughout(self) -> bool:
        ungated = any(result.commit and not result.verified for result in self.results)
        is_continued = self._run.start.commit != self._run.start.base
        return not (ungated or is_continued or self._edits or self._run.inbox.epoch)

    def settle(self, round: Round, attempts: list[tuple[RoundDraft, RoundVerdict]], commit: str) -> None:
        run, (draft, judgement), parent = self._run, attempts[-1], self.head
        lands = not judgement.failure and commit != parent
        sizes = [line.split("\t") for line in run.store.diff(parent, commit, "--numstat").splitlines()]
        added, removed = (sum(int(size[column]) for size in sizes if size[column] != "-") for column in (0, 1))
        failed_as: Literal["stopped", "dropped"] = "stopped" if round.gate == "hard" else "dropped"
        result = RoundResult(
            name=round.name,
            outcome=failed_as if judgement.failure else "committed" if lands else "unchanged",
            reason=one_line(judgement.failure or (draft.work.summary if draft.work else ""), 500),
            commit=commit if lands else "",
            verified=lands and judgement.verification is not None,
            files=len(sizes),
            added=added,
            removed=removed,
            tests_passed=judgement.verification.count("passed") if judgement.verification else None,
            notes=judgement.notes,
        )
        for case in judgement.cases:
            run.journal.put(CASE, case.id, case)
        for waiver in judgement.waivers if lands else ():
            run.journal.put(WAIVER, keys.waiver(waiver.subject, round.name), waiver)
        if lands and judgement.verification:
            run.journal.put(PASSED, commit, judgement.verification)
        self._write_log(result, attempts)
        run.journal.put(ROUND, round.name, result)
        if lands:
            run.journal.put(HEAD, commit, commit)
            self.earlier_tests.release_broken(judgement.broken)
            self._bind_tests_of(commit)
            self.publish()

    def publish(self) -> None:
        """A user who has checked the branch out to look at it gets the rest when the run ends."""
        if not self._run.branch.is_in_use():
            self._run.branch.publish(self.head)

    def _write_log(self, result: RoundResult, attempts: list[tuple[RoundDraft, RoundVerdict]]) -> None:
        parts = [f"{result.name}: {result.outcome} {result.commit}".strip()]
        for number, (draft, judgement) in enumerate(attempts, 1):
            parts += [f"== Attempt {number}", f"Summary: {draft.work.summary if draft.work else draft.cut_short}"]
            parts.append(self._run.store.diff(draft.before, draft.after, "--stat"))
            commands = judgement.verification.commands if judgement.verification else []
            parts += [f"$ {each.command}\n{each.output}" for each in commands]
            parts += [f"{case.source}: {case.finding.title}\n{case.finding.detail}" for case in judgement.cases]
            parts += [f"Note: {note}" for note in judgement.notes]
            if judgement.failure or judgement.detail:
                parts.append(f"Failed: {judgement.failure}\n{judgement.detail}")
        number = self._job.first_number + len(self.results)
        # Redacted first, since the margin would break up a secret of several lines.
        text = "\n\n".join(hanging(part) for part in self._run.scanner.redact(parts) if part) + "\n"
        write_atomically(self.log_folder / f"{number:02}-{result.name}.log", text)


def _edit_key(before: str, after: str) -> str:
    return f"{before}..{after}"
