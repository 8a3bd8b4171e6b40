"""What reports say about a receipt, worked out in one place. Templates know it as `report`."""

from dataclasses import dataclass
from functools import cached_property

from gauntlet.core.config import known_roles
from gauntlet.core.records.evidence import Block, TestResult, Waiver
from gauntlet.core.records.receipt import Change, Receipt, ReviewPass, Trace, TrackedFinding
from gauntlet.core.text import counted
from gauntlet.delivery.rule_summary import RULES, RuleResult

SEVERITIES = ("critical", "high", "medium", "low")


@dataclass(frozen=True)
class ReportData:
    receipt: Receipt

    @property
    def tests(self) -> list[TestResult]:
        return self.receipt.verification.tests if self.receipt.verification else []

    def tests_that(self, *outcomes: str) -> list[TestResult]:
        return [test for test in self.tests if test.outcome in outcomes]

    @property
    def blocks(self) -> list[Block]:
        return self.receipt.verification.blocks if self.receipt.verification else []

    @cached_property
    def cases(self) -> list[TrackedFinding]:
        """Open ones first, and the most severe among them."""
        cases = self.receipt.cases
        return sorted(cases, key=lambda case: (not case.is_open, SEVERITIES.index(case.finding.severity)))

    @property
    def waivers(self) -> list[Waiver]:
        needed = self.receipt.verification.waivers if self.receipt.verification else []
        return list(dict.fromkeys([*self.receipt.waivers, *needed]))

    @property
    def unproven(self) -> list[Trace]:
        return [trace for trace in self.receipt.trace if not trace.tests]

    @property
    def last_gates(self) -> list[ReviewPass]:
        last = {gate.role: gate for gate in self.receipt.gates}
        return [last[role] for role in known_roles() if role in last]

    @property
    def scripted(self) -> bool:
        return any(call.route.account == "script" for call in self.receipt.calls)

    def is_current(self, tree: str) -> bool:
        """A run that has not ended has no final tree, and stands at the one last verified."""
        seen = self.receipt.verification
        return tree == (self.receipt.tree or (seen.tree if seen else tree))

    @cached_property
    def _files(self) -> dict[str, str]:
        return {test.id: test.file for test in self.tests}

    def files_of(self, trace: Trace) -> list[str]:
        return list(dict.fromkeys(self._files.get(test) or test for test in trace.tests))

    def fix_of(self, case: TrackedFinding) -> Change | None:
        return next((change for change in self.receipt.changes if change.commit == case.fixed_by), None)

    @property
    def provenance(self) -> list[str]:
        """Where the answers came from and what confined them, wherever that is not the usual."""
        accounts = {call.route.account for call in self.receipt.calls}
        said = {
            "The agents' answers were scripted: no model took part in this run.": accounts == {"script"},
            "Some of the agents' answers were scripted, and came from no model.": accounts > {"script"},
            "Some calls ran in Claude Code, outside Gauntlet's sandbox and budget.": "host" in accounts,
            "The project's commands ran without the sandbox.": not self.receipt.sandboxed,
        }
        return [text for text, applies in said.items() if applies]

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting the verdict."""
        skipped, flaky = len(self.tests_that("skipped")), sum(test.flaky for test in self.tests)
        unproven = ", ".join(trace.requirement for trace in self.unproven)
        said = {
            f"{counted(len(self.unproven), 'requirement')} with no passing test: {unproven}.": unproven,
            f"{counted(len(self.waivers), 'waiver')} on the record.": self.waivers,
            f"{counted(skipped, 'test')} skipped.": skipped,
            f"{counted(flaky, 'test')} gave different results on the same code.": flaky,
            f"{counted(len(self.receipt.secret_settings.allow), 'secret finding')} allowed by the user.": (
                self.receipt.secret_settings.allow
            ),
        }
        return [*self.provenance, *(text for text, applies in said.items() if applies)]

    @property
    def rules(self) -> list[RuleResult]:
        if not (seen := self.receipt.verification):
            return []
        planted, broken = ([probe for probe in seen.probes if probe.rule == rule] for rule in ("R2", "R3"))
        checks = [run for run in seen.commands if run.kind in ("build", "lint", "typecheck")]
        failed = seen.count("failed", "error")
        evidence = {
            "R1": seen.tests
            and f"{seen.count('passed'):,} passed, {failed:,} failed, {seen.count('skipped'):,} skipped",
            "R2": planted
            and f"{sum(p.noticed for p in planted)} of {counted(len(planted), 'planted failure')} reported",
            "R3": broken and f"{sum(p.noticed for p in broken)} of {counted(len(broken), 'breakage')} noticed",
            "R4": seen.base and seen.tests and f"against {seen.base[:10]}",
            "R5": checks and ", ".join(dict.fromkeys(run.kind for run in checks)),
        }
        needless = {"R4": "" if seen.base else "no base", "R5": "none declared"}
        results = []
        for rule, meaning in RULES.items():
            detail = str(evidence[rule] or "")
            if blocks := [block for block in seen.blocks if block.rule == rule]:
                outcome = "unchecked" if all(block.unchecked for block in blocks) else "failed"
            elif detail:
                outcome = "passed"
            else:
                detail = needless.get(rule, "")
                outcome = "not applicable" if detail else "not run"
            results.append(RuleResult(rule, meaning, outcome, detail))
        return results
