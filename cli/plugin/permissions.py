"""Which tool calls go ahead during a run: the host may only pass steps on, and a subagent stays in its worktree."""

import shlex
import sys
import time
from pathlib import Path
from typing import Any

from gauntlet.cli.plugin.mailbox import PLUGIN, Mailbox, Posted
from gauntlet.core.files import inside

Json = dict[str, Any]

# -P: the user's folder may not stand in for Gauntlet's own modules.
SUBCOMMAND = [sys.executable, "-EP", "-X", "utf8", "-m", "gauntlet.cli", "plugin"]
NEXT, STOP = "gauntlet plugin next", "gauntlet plugin stop"
BASH_MILLISECONDS = 600_000
_HARMLESS = {"Read", "Grep", "Glob", "AskUserQuestion", "ToolSearch", "TodoWrite", "TaskCreate", "TaskUpdate"}
_PATH_FIELDS = {"Read": "file_path", "Write": "file_path", "Edit": "file_path", "Grep": "path", "Glob": "path"}


def rule_on(mailbox: Mailbox, event: Json) -> Json | None:
    """None leaves the call to the user's own permission rules."""
    tool, asked = event["tool_name"], event["tool_input"]
    if event.get("agent_type", "").startswith(PLUGIN):
        step = mailbox.step_of(event.get("agent_id", "host"), event["agent_type"]) if mailbox.is_live() else None
        if step:
            mailbox.put(f"heard-{step.id}", time.time())
        if step and tool == "SubagentHandback":  # In auto mode, this holds the answer in place of the last message.
            mailbox.put(f"report-{step.id}", asked["message"])
        if tool not in (*_PATH_FIELDS, "Bash"):
            return None  # Claude Code added it, since the subagent's own list offers no other.
        return _for_subagent(mailbox, step, tool, asked) if step else _deny("You have no Gauntlet step. Stop now.")
    if tool == "Agent" and asked.get("subagent_type", "").startswith(PLUGIN):
        return _launch(mailbox, asked)
    if tool == "Bash" and (command := asked["command"].strip()) in (NEXT, STOP) and mailbox.folder.exists():
        mailbox.drop("reminded")
        return _ruling("allow", _bash(asked, command.split()[-1], str(mailbox.folder)))
    if mailbox.is_live() and tool not in _HARMLESS:
        return _deny(
            f"While a Gauntlet run is at work, this session only reads files, starts the run's subagents, and runs"
            f" exactly `{NEXT}` or `{STOP}`."
        )
    return None


def _launch(mailbox: Mailbox, asked: Json) -> Json:
    """The host names a step. The engine's prompt takes the place of whatever else it wrote."""
    for step in mailbox.untaken() if mailbox.is_live() else ():
        if step.id in asked["prompt"] and step.subagent == asked["subagent_type"]:
            call = {"subagent_type": step.subagent, "description": asked["description"], "prompt": step.prompt}
            # Only a launch in the background reports the subagent's id before the subagent begins.
            return _ruling("allow", call | {"model": step.model, "run_in_background": True})
    return _deny(f"No step waits for this subagent under that id. In a Gauntlet run, `{NEXT}` lists those that do.")


def _for_subagent(mailbox: Mailbox, step: Posted, tool: str, asked: Json) -> Json:
    if tool in ("Write", "Edit", "Bash") and not step.writes:
        return _deny("Your role only reads.")
    if tool == "Bash":
        call = _bash(asked, "shell", "--", str(mailbox.folder), step.id, asked["command"])
        return _ruling("allow" if step.sandbox["enabled"] else None, call)
    field, worktree = _PATH_FIELDS[tool], Path(step.worktree)
    try:
        path = inside(worktree, str(Path(asked.get(field) or ".").expanduser()))
        if tool == "Glob":
            inside(worktree, str(path / Path(asked["pattern"]).expanduser()))
    except (ValueError, RuntimeError) as error:
        return _deny(f"{error}. Use the files under {worktree}.")
    return _ruling("allow", asked | {field: str(path)})


def _bash(asked: Json, *words: str) -> Json:
    command = shlex.join([*SUBCOMMAND, *words])
    return {"command": command, "description": asked.get("description", "Gauntlet"), "timeout": BASH_MILLISECONDS}


def _ruling(decision: str | None, call: Json) -> Json:
    ruling = {"permissionDecision": decision} if decision else {}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": call, **ruling}}


def _deny(reason: str) -> Json:
    ruling = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **ruling}}
