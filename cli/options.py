"""The options that several commands share, and the engine's Options that they become."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from gauntlet.engine.options import Options

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(path_type=Path, readable=False)


def _all_of(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def json_option(command: F) -> F:
    help = "Print one JSON object; progress goes to stderr."
    return click.option("--json", is_flag=True, expose_value=False, help=help)(command)


def config_option(command: F) -> F:
    return click.option("--config", type=FILE, metavar="FILE", help="Settings, as JSON or pipeline YAML.")(command)


def profile_option(command: F) -> F:
    return click.option("--profile", metavar="NAME", help="Where roles run: mixed, claude, codex or api.")(command)


def verifier_options(command: F) -> F:
    return _all_of(
        config_option,
        click.option("--test-command", metavar="CMD", help="In place of the one that is detected."),
        click.option("--carry", multiple=True, metavar="PATH", help="Give test runs this ignored path, such as .env."),
        click.option("--allow-path", multiple=True, metavar="PATH", help="Let the sandbox read this."),
        click.option("--allow-variable", multiple=True, metavar="NAME", help="Pass this variable into the sandbox."),
        click.option(
            "--allow-port",
            multiple=True,
            type=click.IntRange(1, 65535),
            metavar="N",
            help="Let the sandbox reach this local port.",
        ),
        click.option("--allow-network", is_flag=True, help="Give the sandbox the whole network."),
        click.option("--forget-allowed", is_flag=True, help="Drop the --allow choices remembered for this repository."),
        click.option(
            "--no-sandbox", "sandbox", flag_value=False, default=None, help="Run the project's code unconfined."
        ),
        json_option,
    )(command)


def model_options(command: F) -> F:
    return _all_of(
        click.option("--budget", type=click.FloatRange(0, min_open=True), metavar="USD", help="Pause at this cost."),
        click.option("--jobs", type=click.IntRange(1), metavar="N", help="Model calls at once (default 4)."),
        profile_option,
        click.option("--replay", type=FILE, metavar="FILE", help="Answer every model call from this script."),
        click.option("--wait", is_flag=True, default=None, help="Wait out a subscription's usage limit."),
        click.option("--note", multiple=True, metavar="TEXT", help="Answer a question, or steer every role."),
        click.option("--allow-secret", multiple=True, metavar="FINGERPRINT", help="This finding is not a secret."),
        verifier_options,
    )(command)


def push_option(command: F) -> F:
    return click.option("--push/--no-push", default=None, help="Push the result if it is clean.")(command)


def loop_options(command: F) -> F:
    return _all_of(
        click.option(
            "--requirements-file",
            type=FILE,
            multiple=True,
            metavar="FILE",
            help="Read the request from each such file.",
        ),
        click.option(
            "--max-iterations", type=click.IntRange(1), metavar="N", help="Times to face the gates (default 5)."
        ),
        click.option("--plan-only", is_flag=True, help="Pause after the plan, so that you can read it."),
        push_option,
        model_options,
    )(command)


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
