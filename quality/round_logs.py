"""A text file for each round, which says what each of its attempts did and how it was judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gauntlet.checks.scanners.secrets import SecretScanner
from gauntlet.core.files import write_atomically
from gauntlet.core.records.receipt import RoundResult
from gauntlet.core.repo.store import Store
from gauntlet.core.text import with_margin
from gauntlet.quality.drafts import RoundDraft
from gauntlet.quality.gate import RoundVerdict


class Attempt(NamedTuple):
    draft: RoundDraft
    verdict: RoundVerdict


@dataclass(frozen=True, kw_only=True)
class RoundLogs:
    folder: Path
    first_number: int
    store: Store
    scanner: SecretScanner

    def write(self, index: int, result: RoundResult, attempts: Sequence[Attempt]) -> None:
        """Write the log of the run's round at `index`, from 0."""
        parts = [f"{result.name}: {result.outcome} {result.commit}".strip()]
        for number, attempt in enumerate(attempts, 1):
            parts += [f"== Attempt {number}", *self._describe(attempt)]
        # Redacted first, since the margin would break up a secret of several lines.
        text = "\n\n".join(with_margin(part) for part in self.scanner.redact(parts) if part)
        write_atomically(self.folder / f"{self.first_number + index:02}-{result.name}.log", f"{text}\n")

    def _describe(self, attempt: Attempt) -> list[str]:
        draft, verdict = attempt
        summary = draft.work.summary if draft.work else draft.cut_short
        parts = [f"Summary: {summary}", self.store.diff(draft.before, draft.after, "--stat")]
        if verdict.verification:
            parts += [f"$ {command.command}\n{command.output}" for command in verdict.verification.commands]
        for tracked in verdict.findings:
            parts.append(f"{tracked.source}: {tracked.finding.title}\n{tracked.finding.detail}")
        parts += [f"Note: {note}" for note in verdict.notes]
        if verdict.failure or verdict.detail:
            parts.append(f"Failed: {verdict.failure}\n{verdict.detail}")
        return parts
