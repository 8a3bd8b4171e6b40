"""Turns the flags of a command into the engine's Options."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from gauntlet.engine.options import Options


def settings_from(flags: dict[str, Any]) -> dict[str, Any]:
    """Flags that were given, in the shape of config.json."""
    from gauntlet.engine.flags import settings_of

    carried = list(flags.get("carry", ()))
    for paths in flags.get("worktree_symlinks", ()):
        carried += paths.split()
    lists = {
        "carry": list(dict.fromkeys(carried)) or None,
        "allow_secret": _words(flags.get("allow_secret", ())),
        "rounds": _words(flags.get("rounds", ())),
    }
    return settings_of(flags | lists)


def _words(values: tuple[str, ...]) -> list[str] | None:
    """The words of an option that may be repeated, with spaces or commas between them. None if it was not given."""
    if not values:
        return None
    return " ".join(dict.fromkeys(values)).replace(",", " ").split()


@contextlib.contextmanager
def options_from(flags: dict[str, Any]) -> Iterator["Options"]:
    """The engine's options, with a view that is shown until the block ends."""
    from gauntlet.cli.output.live_view import open_view
    from gauntlet.core.settings import SandboxSettings
    from gauntlet.engine.options import Options

    grants = SandboxSettings(
        enabled=True,
        paths=[str(Path(path).expanduser().resolve()) for path in flags.get("allow_path", ())],
        variables=list(flags.get("allow_variable", ())),
        ports=list(flags.get("allow_port", ())),
        network=bool(flags.get("allow_network")),
    )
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
            ask=view.confirm if sys.stdin.isatty() and sys.stderr.isatty() else None,
        )
        adjust = click.get_current_context().obj
        yield adjust(options) if adjust else options
