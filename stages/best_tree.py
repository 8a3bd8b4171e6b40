"""What a build ends with: the tree that passed, or else the best one that it had."""

from gauntlet.core.status import Status
from gauntlet.engine.learning import learn
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import Result
from gauntlet.engine.state.to_receipt import resume_command
from gauntlet.stages.gates import Gates, Verdict


class BestTree:
    def __init__(self, run: Run, gates: Gates) -> None:
        self._run, self._gates = run, gates
        self._best: Verdict | None = None
        self.change_is_shown = True
        self.lessons: list[str] = []
        """From the fixes. They are learned only if the gates pass."""

    def consider(self, verdict: Verdict) -> None:
        if not verdict.has_secret and (self._best is None or verdict.distance <= self._best.distance):
            self._best = verdict

    def forget_best(self) -> None:
        """An older tree would undo the user's edits, or was judged on other terms."""
        self._best = None

    def success(self, verdict: Verdict) -> Result:
        for lesson in self.lessons:
            learn(self._run, lesson, "a bug that was fixed", verdict.commit)
        status, reason = verdict.verification.status, verdict.verification.reason
        if status is not Status.CLEAN:
            reason = f"The reviewers passed it. {reason} {verdict.verification.blocks[0].remedy}"
        elif not self.change_is_shown:
            status, reason = Status.NOT_REVIEWED, "No acceptance test failed at the base, so nothing shows the change."
        else:
            reason = f"All four gates passed this tree: {reason}"
        return Result(status=status, reason=reason, commit=verdict.commit, verification=verdict.verification)

    def failure(self, last: Verdict, why: str, *resume_flags: str) -> Result:
        kept = self._best or last
        self._gates.reinstate(kept)
        unchecked = kept.verification.status is Status.NOT_REVIEWED and not kept.cases and not last.cases
        also = f" The best tree is kept; the last had: {last.blockers}" if last.blockers != kept.blockers else ""
        return Result(
            status=Status.NOT_REVIEWED if unchecked else Status.FAILED,
            reason=f"{why} {kept.blockers}{also}",
            next_step=resume_command(self._run.folder, *resume_flags),
            commit=kept.commit if self._best else None,
            verification=kept.verification,
        )
