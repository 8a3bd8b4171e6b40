"""plugin: installs the Claude Code plugin. Its hidden subcommands are the plugin's own working parts."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import click

from gauntlet.cli.options import json_option
from gauntlet.cli.output.ending import Ending
from gauntlet.cli.plugin.hooks import answer, verdict
from gauntlet.cli.plugin.mailbox import Mailbox, wait_until
from gauntlet.cli.plugin.permissions import NEXT, SUBCOMMAND
from gauntlet.core.paths import SHIPPED
from gauntlet.core.status import GauntletError, Status
from gauntlet.core.text import clip_log, one_line

# Under the five minutes for which Claude caches a prompt, so that each poll is cheap.
WAIT_SECONDS = 240
# Steps that begin together are posted moments apart, and each poll costs a turn of the host's.
GATHER_SECONDS = 0.2
SHELL_SECONDS = 570
MAX_OUTPUT = 25_000


def _reachable(folder: str) -> Mailbox:
    if Path(folder).exists() and not os.access(folder, os.W_OK):
        entry = json.dumps(f"{shlex.join(SUBCOMMAND)} *")
        raise GauntletError(
            "Claude Code's own sandbox keeps this command from the run.",
            f"The user can add {entry} to sandbox.excludedCommands in its settings, and resume."
            " That covers only plain commands of one line.",
        )
    return Mailbox(Path(folder))


_mailbox = click.argument("mailbox", type=_reachable)


@click.group()
def plugin() -> None:
    """Run Gauntlet inside Claude Code, with /pipeline, /refactor, /audit and /quality.

    \b
    Example:
      gauntlet plugin install
    """


@plugin.command()
@json_option
def install() -> Ending:
    """Install the plugin for this user, and point it at this Gauntlet. Run it again after an upgrade."""
    if not (claude := shutil.which("claude")):
        raise GauntletError("Claude Code is not on PATH.", "Install it: npm install -g @anthropic-ai/claude-code.")

    def run(*words: str, may_fail: bool = False) -> None:
        done = subprocess.run([claude, "plugin", *words], stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode and not may_fail:
            said = one_line((done.stderr or done.stdout).decode(errors="replace"), 600)
            raise GauntletError(f"`claude plugin {words[0]}` failed: {said}", "Mend that, or run `claude update`.")

    # Claude Code keeps its copy of a version that it has, and a marketplace's first address.
    run("marketplace", "remove", "gauntlet", may_fail=True)
    run("marketplace", "add", str(SHIPPED))
    run("install", "gauntlet@gauntlet", "--config", f"python={sys.executable}")
    return Ending(Status.CLEAN, "The plugin is installed. Start Claude Code, and type /pipeline and what to build.")


@plugin.command(hidden=True)
def hook() -> None:
    """Answer the hook event on stdin."""
    if output := answer(json.loads(sys.stdin.buffer.read())):
        click.echo(json.dumps(output))


@plugin.command(hidden=True)
@_mailbox
def engine(mailbox: Mailbox) -> None:
    """Run the slash command that the mailbox holds."""
    from gauntlet.cli.plugin.engine import serve

    serve(mailbox)


@plugin.command("next", hidden=True)
@_mailbox
def next_steps(mailbox: Mailbox) -> None:
    """Wait until a step is ready or the run is over, and tell the host what to do."""
    wait_until(lambda: not mailbox.is_live() or mailbox.untaken(), WAIT_SECONDS)
    time.sleep(GATHER_SECONDS)
    log, shown = mailbox.text("log"), mailbox.get("shown") or 0
    mailbox.put("shown", len(log))
    click.echo(clip_log(log[shown:], MAX_OUTPUT // 2))
    if not mailbox.is_live():
        click.echo(f"The run is over. {verdict(mailbox)}")
        return
    for step in mailbox.untaken():
        call = {"subagent_type": step.subagent, "description": one_line(step.name, 60), "prompt": step.id}
        click.echo(f"Start with the Agent tool: {json.dumps(call)}")
    click.echo(f"The run is not over. Run `{NEXT}` again.")


@plugin.command(hidden=True)
@_mailbox
def stop(mailbox: Mailbox) -> None:
    """Pause the run."""
    mailbox.pause("The run was stopped from Claude Code.")
    click.echo(f"The run is over. {verdict(mailbox)}")


@plugin.command(hidden=True)
@_mailbox
@click.argument("step_id")
@click.argument("command")
def shell(mailbox: Mailbox, step_id: str, command: str) -> None:
    """Run an author's command in its step's worktree and sandbox."""
    import asyncio

    from pydantic import TypeAdapter

    from gauntlet.core.sandbox.policy import Sandbox

    if not (step := next((each for each in mailbox.steps() if each.id == step_id), None)):
        raise GauntletError("This step is over.", "Stop now.")
    worktree = Path(step.worktree)
    sandbox = TypeAdapter(Sandbox).validate_python(step.sandbox).allowing(writable=[worktree])
    argv = ["bash", "-c", command]
    done = asyncio.run(sandbox.run(argv, cwd=worktree, timeout=SHELL_SECONDS, max_output=MAX_OUTPUT))
    click.echo(done.output, nl=False)
    sys.exit(f"Stopped after {SHELL_SECONDS} s." if done.exit_code is None else done.exit_code)
