"""The command that starts quality rounds again at the round that stopped a run."""

from ..core.text import command_line
from ..engine.entries import SITTING
from ..engine.receipts import shown_path
from ..engine.run import Run


def start_from_command(run: Run, number: int) -> str:
    """The command that tries that round again, with the choices that this run was given."""
    sitting, settings = run.journal.all(SITTING)[-1], run.settings
    flags = {
        "--project-dir": shown_path(run.store.checkout.project),
        "--config": sitting.config,
        "--replay": sitting.replay,
        "--profile": sitting.chosen.get("profile"),
        "--budget": settings.budget_counts_subscriptions and f"{settings.budget_usd:g}",
        "--rounds": " ".join(settings.quality.rounds or ()),
        "--test-command": settings.verify.test_command,
        "--worktree-symlinks": " ".join(settings.verify.carry),
        "--start-from": str(number),
    }
    switches = {"--allow-red": run.start.allow_red, "--no-sandbox": not settings.sandbox.enabled}
    switches |= {"--review": settings.quality.review is True, "--no-review": settings.quality.review is False}
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    return command_line("gauntlet", "quality", *filter(switches.get, switches), *words)
