"""Every finding of the run, each under one id from pass to pass."""

import re
from collections import Counter
from collections.abc import Sequence

from gauntlet.core.journal import Journal
from gauntlet.core.records.answers import Finding
from gauntlet.core.records.receipt import FindingStatus, TrackedFinding
from gauntlet.engine.state.entries import CASE


class FindingLog:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._cases: dict[str, TrackedFinding] = {}
        self._numbers: Counter[str] = Counter()
        self._versions: Counter[str] = Counter()

    def of(self, source: str) -> list[TrackedFinding]:
        return [case for case in self._cases.values() if case.source == source]

    def open(self) -> list[TrackedFinding]:
        return sorted((case for case in self._cases.values() if case.is_open), key=lambda case: case.source)

    def recall(self, source: str, finding: Finding, unfiled: Sequence[TrackedFinding] = ()) -> TrackedFinding | None:
        """The case that this finding raises again, if any."""
        same = (c for c in (*unfiled, *self.of(source)) if finding.id == c.id or _gist(finding) == _gist(c.finding))
        return max(same, key=lambda case: finding.id == case.id, default=None)

    def new_id(self, source: str) -> str:
        self._numbers[source] += 1
        return f"{source}-{self._numbers[source]}"

    def file(self, case: TrackedFinding) -> None:
        if case != self._cases.get(case.id):
            self._versions[case.id] += 1
            self._journal.put(CASE, f"{case.id}@{self._versions[case.id]}", case)
            self._cases[case.id] = case

    def close(self, case: TrackedFinding, fate: FindingStatus, commit: str) -> None:
        self.file(case.model_copy(update={"fate": fate, "fixed_by": commit if fate == "fixed" else ""}))

    def report(self, source: str, findings: list[Finding], fate: FindingStatus, tree: str, commit: str) -> None:
        """All that a tool now finds. What it found before and finds no longer is fixed."""
        current = set()
        for finding in findings:
            earlier = self.recall(source, finding)
            name = earlier.id if earlier and earlier.id not in current else self.new_id(source)
            current.add(name)
            self.file(TrackedFinding(id=name, source=source, finding=finding, fate=fate, tree=tree))
        for case in self.of(source):
            if case.is_open and case.id not in current:
                self.close(case, "fixed", commit)


def _gist(finding: Finding) -> tuple[str, list[str]]:
    return finding.file, re.findall(r"\w+", finding.title.lower())
