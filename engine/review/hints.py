"""What the engine can tell a reviewer about where to look."""

from gauntlet.core.journal import Journal
from gauntlet.core.records.answers import Plan
from gauntlet.core.records.evidence import Verification
from gauntlet.core.text import one_line
from gauntlet.engine.state.entries import LOCKED
from gauntlet.engine.state.to_receipt import trace_requirements


def surviving_mutants(verification: Verification) -> list[str]:
    survivors = [probe for probe in verification.probes if probe.rule == "R3" and not probe.noticed]
    return [f"{probe.file}:{probe.line}: no test caught {one_line(probe.change)}" for probe in survivors]


def unproven_requirements(journal: Journal, plan: Plan | None, verification: Verification) -> list[str]:
    traces = trace_requirements(plan, journal.all(LOCKED), verification)
    unproven = [trace for trace in traces if not trace.tests]
    return [f"{trace.requirement} is unproven, with no independent test: {trace.text}" for trace in unproven]
