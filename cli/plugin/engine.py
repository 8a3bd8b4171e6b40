"""The detached process behind a slash command: the ordinary command line, with the session as its runtime."""

import io
import re
import shlex
from dataclasses import replace
from pathlib import Path

import click

from gauntlet.cli.main import gauntlet, main
from gauntlet.cli.plugin.guard import Guard
from gauntlet.cli.plugin.host import Host
from gauntlet.cli.plugin.mailbox import Mailbox
from gauntlet.core.status import GauntletError
from gauntlet.engine.options import Options
from gauntlet.engine.run import Run

# Each slash command's own command, and how many words stand before its free text. None if it takes no text.
COMMANDS = {
    "pipeline": ("build", 0),
    "refactor": ("refactor", 1),
    "audit": ("audit", None),
    "quality": ("quality", None),
}


def serve(mailbox: Mailbox) -> None:
    host = Host(mailbox)

    def adjust(options: Options) -> Options:
        if "profile" in options.settings:
            raise GauntletError("A run in Claude Code has its own profile.", "For --profile, run gauntlet in a shell.")
        return replace(options, host=host, on_open=lambda run: host.begin(_guard_for(run)))

    slash_command, typed = mailbox.get("command")
    mailbox.drop("command")  # The journal keeps the request, with any secret taken out.
    try:
        main(arguments_of(slash_command, typed), adjust)
    except SystemExit as ended:
        click.echo(nl=False)  # Flushes the summary, which is read as soon as the exit code is there.
        mailbox.put("exit", ended.code)
        raise


def _guard_for(run: Run) -> Guard:
    """A build's workspace needs none: the engine itself notices edits there, and merges them."""
    if run.start.mode == "build":
        return Guard([Path.cwd()], spared=[Path("workspace"), run.folder.checkout.root])
    logs = run.start.job.get("log_folder")
    return Guard([Path.cwd(), run.folder.checkout.root], spared=[Path(logs)] if logs else [])


def arguments_of(slash_command: str, typed: str) -> list[str]:
    """Options and paths come first, and may be quoted. The rest is the request, exactly as it was typed."""
    name, paths = COMMANDS[slash_command]
    command = gauntlet.get_command(click.Context(gauntlet), name)
    assert command
    takes_value = {flag for p in command.params if isinstance(p, click.Option) and not p.is_flag for flag in p.opts}
    stream = io.StringIO(typed)
    lexer = shlex.shlex(stream, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # Windows paths keep their backslashes.
    words = [name]
    while rest := typed[stream.tell() :].strip():
        is_path = words[-1] not in takes_value and not re.match(r"--[a-z]", rest)
        if is_path and paths is not None:
            if name == "build" and rest.isascii() and len(rest.split()) == 1:
                remedy = "Say what to build, or give a file with --requirements-file. See /pipeline --help."
                raise GauntletError(f"{rest!r:.80} is not a request.", remedy)
            if paths == 0:
                _refuse_options_at_end(rest, command)
                return [*words, "--", rest]
            paths -= 1
        try:
            words.append(lexer.get_token() or "")
        except ValueError:
            raise GauntletError(f"A quote is not closed in: {rest[:80]}", "Close it, and try again.") from None
    return words


def _refuse_options_at_end(request: str, command: click.Command) -> None:
    """`Build a todo app --budget 5` would run with no such budget. Text of several lines is taken to be prose."""
    if "\n" in request:
        return
    *_, before_last, last = ["", *request.split()]
    for param in command.params:
        # --json does nothing in a slash command, so there it is always about what to build.
        if not isinstance(param, click.Option) or param.name == "json":
            continue
        for name in (*param.opts, *param.secondary_opts):
            if name == last.partition("=")[0] or (name == before_last and not param.is_flag):
                raise GauntletError(
                    f"{name} comes after the request, where it would be read as text.",
                    "Put options first. If it is part of the request, put it in backticks.",
                )
