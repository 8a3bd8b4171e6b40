"""What code can tell each reviewer about where to look."""

from gauntlet.checks.scanners.trading import code_concerns_money, concerns_money
from gauntlet.core.records.evidence import Verification
from gauntlet.core.text import one_line
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import LOCKED, TRADING
from gauntlet.engine.state.to_receipt import trace


def survivors(verification: Verification) -> list[str]:
    unnoticed = (probe for probe in verification.probes if probe.rule == "R3" and not probe.noticed)
    return [f"{probe.file}:{probe.line}: no test noticed {one_line(probe.change)}" for probe in unnoticed]


def unproven(run: Run, verification: Verification) -> list[str]:
    traces = trace(run.situation.plan, run.journal.all(LOCKED), verification)
    return [
        f"{each.requirement} is unproven, with no independent test: {each.text}" for each in traces if not each.tests
    ]


def bind_trading_rules(run: Run, commit: str) -> None:
    """Once they bind, they bind for the rest of the run."""
    situation, setting = run.situation, run.settings.trading_rules
    if situation.trading or setting == "never":
        return
    situation.trading = (
        setting == "always"
        or run.journal.has(TRADING)
        or run.start.inherited.trading
        or bool(situation.plan and situation.plan.handles_money)
        or concerns_money(situation.requirements)
        or code_concerns_money(run.store, commit)
    )
    if situation.trading:
        run.journal.put(TRADING, "", True)
        run.notice("The trading rules bind every role in this run.")
