"""The detached process behind a slash command: the ordinary command line, with the session as its runtime."""

import asyncio
import io
import re
import shlex
from dataclasses import replace
from pathlib import Path

import click

from ..core.journal import Journal
from ..core.status import GauntletError
from ..engine.options import Options
from ..runtimes.native import Host
from ..runtimes.native_guard import Guard
from ..runtimes.native_mailbox import Mailbox
from .main import gauntlet, main
from .view import View

# Each slash command's own command, and how many words stand before its free text. None if it takes no text.
COMMANDS = {
    "pipeline": ("build", 0),
    "refactor": ("refactor", 1),
    "audit": ("audit", None),
    "quality": ("quality", None),
}


class HostView(View):
    def __init__(self, host: Host, mailbox: Mailbox) -> None:
        super().__init__()
        self._host, self._mailbox = host, mailbox

    def follow(self, journal: Journal) -> None:
        super().follow(journal)
        sitting = asyncio.current_task()
        assert sitting
        self._watching = asyncio.create_task(self._host.watch(sitting))
        self._mailbox.put("begun", True)


def serve(mailbox: Mailbox) -> None:
    def adjust(options: Options) -> Options:
        flags = click.get_current_context().params
        if flags["profile"]:
            raise GauntletError("A run in Claude Code has its own profile.", "For --profile, run gauntlet in a shell.")
        named = [Path(flags[key]).expanduser() for key in ("path", "project_dir", "resume") if flags.get(key)]
        spared = [Path("workspace")] if "resume" in flags else [flags["log_dir"]] if flags.get("log_dir") else []
        host = Host(mailbox, Guard([Path.cwd(), *named], spared))
        return replace(options, host=host, progress=HostView(host, mailbox))

    slash_command, typed = mailbox.get("command")
    mailbox.drop("command")  # The journal keeps the request, with any secret taken out.
    try:
        main(arguments_of(slash_command, typed), adjust)
    except SystemExit as ended:
        click.echo(nl=False)  # Flushes the summary, which is read as soon as the exit code is there.
        mailbox.put("exit", ended.code)
        raise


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
            if paths == 0:
                return [*words, "--", rest]
            paths -= 1
        try:
            words.append(lexer.get_token() or "")
        except ValueError:
            raise GauntletError(f"A quote is not closed in: {rest[:80]}", "Close it, and try again.") from None
    return words
