"""doctor: what this machine has, and where each role would run. It spends nothing."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gauntlet.cli.engine_options import settings_from
from gauntlet.cli.options import config_option, json_option, profile_option
from gauntlet.cli.output.ending import Ending
from gauntlet.core.status import GauntletError, Status

if TYPE_CHECKING:
    from gauntlet.core.records.calls import Route
    from gauntlet.core.settings import Role, Settings
    from gauntlet.runtimes.base import Availability


@click.command()
@config_option
@profile_option
@json_option
def doctor(config: Path | None, **flags: Any) -> Ending:
    """Show the runtimes that were found, where each role would run, and whether there is a sandbox.

    \b
    Example:
      gauntlet doctor --profile codex
    """
    import asyncio

    from gauntlet.cli.output.printing import print_lines, print_table
    from gauntlet.core.config import load_settings
    from gauntlet.core.paths import config_folder
    from gauntlet.core.repo.git import git_version
    from gauntlet.core.sandbox.policy import unavailable_because

    settings = load_settings(*filter(None, [config]), settings_from(flags))
    runtimes, routes, problem = asyncio.run(_look(settings))
    git, no_sandbox = git_version(), unavailable_because()
    problem = problem or (no_sandbox if settings.sandbox.enabled else None)
    reason = problem or "Ready. Every role has somewhere to run."

    def render() -> None:
        rows = [(each.runtime, "yes" if each.usable else "no", each.version, each.detail) for each in runtimes]
        print_table(("Runtime", "Usable", "Version", "Detail"), rows)
        if routes:
            rows = [(role, route.runtime, route.model, route.account) for role, route in routes.items()]
            print_table(("Role", "Runtime", "Model", "Account"), rows)
        print_lines(
            f"Git: {git}", f"Sandbox: {no_sandbox or 'works'}", f"Your settings: {config_folder() / 'config.json'}"
        )
        print_lines("", reason, style="red" if problem else "green")

    fields = {
        "runtimes": [each.model_dump() for each in runtimes],
        "roles": {role: route.model_dump() for role, route in routes.items()},
        "git": git,
        "sandbox": no_sandbox is None,
    }
    return Ending(Status.ERROR if problem else Status.CLEAN, reason, fields, render)


async def _look(settings: "Settings") -> tuple[list["Availability"], dict["Role", "Route"], str | None]:
    from gauntlet.runtimes.dispatch import Dispatcher

    dispatcher = Dispatcher(settings, lambda text: None)
    runtimes = await dispatcher.survey()
    try:
        return runtimes, await dispatcher.prepare(list(settings.roles)), None
    except GauntletError as error:
        return runtimes, {}, str(error)
