"""Refuses options that the command takes, but that this particular run would ignore."""

from typing import Any

from gauntlet.core.journal import Journal
from gauntlet.core.status import GauntletError
from gauntlet.engine.flags import FLAGS
from gauntlet.engine.options import Options, choose_settings
from gauntlet.engine.state import entries
from gauntlet.engine.state.folders import run_to_resume
from gauntlet.engine.state.to_receipt import calls_of


def refuse_public_without_push(options: Options, *earlier_settings: dict[str, Any]) -> None:
    """Refuse --public unless the flags, the config files or a resumed run's earlier settings turn pushing on."""
    if not options.settings.get("delivery", {}).get("public"):
        return
    settings, _ = choose_settings(options, *earlier_settings)
    if not settings.delivery.push:
        raise GauntletError("--public has no effect unless the result is pushed.", "Add --push, or leave it out.")


def refuse_unused_on_resume(run: str, flags: dict[str, Any], options: Options) -> None:
    """Refuse the flags that mean nothing to the run that is resumed.

    `--resume` takes the options of a build, but the run may be of any kind, and at any step.
    """
    journal = Journal(run_to_resume(run).journal_file)
    start = journal.get(entries.START)
    assert start
    for flag in FLAGS:
        if flags.get(flag.name) and start.mode not in flag.modes:
            raise GauntletError(f"{flag.option} has no effect on this {start.mode} run.", "Leave it out.")
    if options.plan_only and start.mode not in ("build", "refactor"):
        raise GauntletError(f"--plan-only has no effect on this {start.mode} run.", "Leave it out.")
    if options.plan_only and any(call.step.role == "coder" for call in calls_of(journal)):
        raise GauntletError("This run is past its plan, so --plan-only would not stop it.", "Leave it out to go on.")
    refuse_public_without_push(options, journal.all(entries.SESSION)[-1].chosen)
