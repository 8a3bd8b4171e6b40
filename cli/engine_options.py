"""Turns the flags of a command into the engine's Options."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from gauntlet.core.settings import SandboxSettings
    from gauntlet.engine.options import Options


@contextlib.contextmanager
def options_from(flags: dict[str, Any]) -> Iterator["Options"]:
    """Yield the engine's Options for these flags, and show the live view until the block ends."""
    from gauntlet.cli.output.live_view import open_view
    from gauntlet.engine.options import Options

    grants = _sandbox_grants(flags)
    is_interactive = sys.stdin.isatty() and sys.stderr.isatty()
    with open_view() as view:
        options = Options(
            config=flags.get("config"),
            settings=settings_from(flags),
            replay=flags.get("replay"),
            note="\n".join(flags.get("note", ())).strip(),
            plan_only=bool(flags.get("plan_only")),
            grants=grants,
            forget_grants=bool(flags.get("forget_allowed")),
            progress=view,
            ask=view.confirm if is_interactive else None,
        )
        # The plugin and the fleet run commands for the user, and leave a function here that changes the options.
        adjust = click.get_current_context().obj
        if adjust:
            options = adjust(options)
        yield options


def settings_from(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that these flags give, in the shape of config.json."""
    from gauntlet.engine.flags import settings_of

    carried = list(flags.get("carry", ()))
    for paths in flags.get("worktree_symlinks", ()):
        carried += paths.split()
    lists = {
        "carry": list(dict.fromkeys(carried)) or None,
        "allow_secret": _split_values(flags.get("allow_secret", ())),
        "rounds": _split_values(flags.get("rounds", ())),
    }
    return settings_of(flags | lists)


def _split_values(values: tuple[str, ...]) -> list[str] | None:
    """Split the values of a repeatable option at spaces and commas. Return None if it was not given."""
    if not values:
        return None
    distinct = dict.fromkeys(values)
    return " ".join(distinct).replace(",", " ").split()


def _sandbox_grants(flags: dict[str, Any]) -> "SandboxSettings":
    """Return what the --allow flags let into the sandbox."""
    from gauntlet.core.settings import SandboxSettings

    return SandboxSettings(
        enabled=True,
        paths=[str(Path(path).expanduser().resolve()) for path in flags.get("allow_path", ())],
        variables=list(flags.get("allow_variable", ())),
        ports=list(flags.get("allow_port", ())),
        network=bool(flags.get("allow_network")),
    )
