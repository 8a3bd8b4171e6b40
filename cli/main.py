"""The `gauntlet` command. Each command's module is imported only when it runs, so that help is instant."""

import importlib
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import click

from gauntlet import __version__
from gauntlet.cli.output.ending import INTERRUPTED, Ending, crash, fail
from gauntlet.cli.repeated_options import refuse_dropped_options
from gauntlet.core.status import GauntletError, Stop
from gauntlet.core.text import suggest

# name: (module, summary)
COMMANDS = {
    "build": ("commands.runs", "Build a new project from requirements. The default command."),
    "refactor": ("commands.runs", "Make one change to an existing repository, on a new branch."),
    "quality": ("commands.quality", "Improve an existing repository in gated rounds."),
    "audit": ("commands.runs", "Review a repository without changing it."),
    "verify": ("commands.verify", "Judge a project's files with no model."),
    "demo": ("commands.runs", "Build a todo app from scripted answers. Needs no key."),
    "doctor": ("commands.doctor", "Show what is installed, and where each role would run."),
    "status": ("commands.status", "List runs, with their step, cost and how to go on."),
    "report": ("commands.report", "Write a run's report: HTML, Markdown, SARIF or JUnit."),
    "lessons": ("commands.lessons", "List, add or remove what runs have learned."),
    "plugin": ("plugin.commands", "Install the Claude Code plugin."),
    "submit": ("commands.fleet", "Send a batch of jobs to the fleet."),
    "worker": ("commands.fleet", "Take jobs from the fleet's queue."),
}

CODEX_PROFILE = ["--profile", "codex"]
"""What the Codex start scripts put before the user's arguments, whatever the command."""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f".{COMMANDS[cmd_name][0]}", __package__), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:  # Shell completion parses resiliently, and must not raise.
            refuse_dropped_options(command, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="gauntlet")
def gauntlet() -> None:
    """Requirements in, verified code out.

    \b
    Examples:
      gauntlet demo
      gauntlet "Build a CLI todo app in Python with SQLite"
      gauntlet --requirements-file spec.md --name todo-cli
      gauntlet --resume workspace/todo-cli

    \b
    Exit codes: 0 clean, 1 failed, 2 error, 3 not reviewed, 4 paused.
    """


def with_command_first(args: list[str]) -> list[str]:
    """Options may stand before the command, and without a command the arguments are `build`'s."""
    if args[:2] == CODEX_PROFILE and args[2:3] in ([], ["-h"], ["--help"], ["--version"], ["help"]):
        args = args[2:]
    if not args or args[0] in ("-h", "--help", "--version", *COMMANDS):
        return args or ["--help"]
    if args[0] == "help":
        return [*args[1:2], "--help"]
    from gauntlet.cli.commands.runs import build, refuse_file_name

    takes_value = {name for p in build.params if isinstance(p, click.Option) and not p.is_flag for name in p.opts}
    words = (i for i, arg in enumerate(args) if not arg.startswith("-") and (i == 0 or args[i - 1] not in takes_value))
    first = next(words, None)
    if first is not None and args[first] in COMMANDS:
        return [args[first], *_options_for(args[first], args[:first]), *args[first + 1 :]]
    if first is not None and len((word := args[first]).split()) == 1 and word.isascii():
        refuse_file_name(word)
        remedy = f"{suggest(word, [*COMMANDS, '--resume'])} To build something, put the whole request in quotes."
        raise GauntletError(f"There is no command {word[:80]!r}.", remedy)
    return ["build", *args]


def _options_for(name: str, options: list[str]) -> list[str]:
    """The options that stood before a command, without the Codex scripts' profile if the command calls no model."""
    command = gauntlet.get_command(click.Context(gauntlet), name)
    assert command
    if options[:2] != CODEX_PROFILE or any(param.name == "profile" for param in command.params):
        return options
    if name in ("submit", "worker"):
        raise GauntletError(
            f"--profile codex, which the Codex start scripts add, has no effect on `{name}`.",
            "Use start.sh or start.bat, and put the profile in the jobs' args or the workers' config.json.",
        )
    return options[2:]


def main(args: list[str] | None = None, adjust: Callable[[Any], Any] | None = None) -> NoReturn:
    """`adjust` is for a program that runs a command for the user: it is given the engine's Options to change."""
    args = sys.argv[1:] if args is None else args
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Being told to stop, or losing the terminal, is handled like Ctrl-C.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda *_: signal.raise_signal(signal.SIGINT))
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # As it is in a shell's background job.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        ending = gauntlet.main(
            with_command_first(args), "gauntlet", standalone_mode=False, windows_expand_args=False, obj=adjust
        )
    except Stop as stop:
        ending = fail(stop)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        ending = fail(
            GauntletError(error.format_message(), f"See `{context.command_path if context else 'gauntlet'} --help`.")
        )
    except click.Abort:
        ending = INTERRUPTED
    except OSError as error:
        ending = fail(GauntletError(f"{error}.", "Mend that, and try again."))
    except Exception as error:
        ending = crash(error)
    if not isinstance(ending, Ending):
        sys.exit(ending or 0)
    ending.show("--json" in args)
    sys.exit(ending.code or ending.status.exit_code)


def quality_pipeline() -> NoReturn:
    main(["quality", *sys.argv[1:]])
