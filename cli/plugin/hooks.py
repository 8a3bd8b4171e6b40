"""What the plugin does at each of Claude Code's hook events. The rules on tool calls are in `permissions.py`."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from gauntlet.cli.plugin.mailbox import PLUGIN_PREFIX, SESSION_ENDED, Mailbox, wait_until
from gauntlet.cli.plugin.permissions import NEXT_COMMAND, PLUGIN_ARGV, STOP_COMMAND, rule_on_tool_call
from gauntlet.core.files import remove
from gauntlet.core.status import Status
from gauntlet.core.text import clip, clip_log
from gauntlet.runtimes.schemas import Json, parsed

MAX_SUMMARY_CHARACTERS = 8000
MAX_CUT_OFF_LOG_CHARACTERS = 1000
MAX_FAILURE_CHARACTERS = 300
REMINDER = f"The Gauntlet run is not over. Run `{NEXT_COMMAND}`, or `{STOP_COMMAND}` if the user asked you to stop."


def handle_event(event: Json) -> Json | None:
    """Act on one hook event, and return the hook's output if it has any."""
    mailbox = Mailbox(Path(os.environ["CLAUDE_PLUGIN_DATA"], event["session_id"]))
    handlers: dict[str, Callable[[Mailbox, Json], Json | None]] = {
        "UserPromptExpansion": _start_run,
        "PreToolUse": rule_on_tool_call,
        "PostToolUse": _record_launch,
        "SubagentStop": _collect_answer,
        "StopFailure": _record_failure,
        "Stop": _end_turn,
        "SessionEnd": _end_session,
    }
    return handlers[event["hook_event_name"]](mailbox, event)


def describe_ending(mailbox: Mailbox) -> str:
    """Return the verdict and summary of a run that is over, in the engine's own words."""
    summary = mailbox.text("summary").strip()
    log = mailbox.text("log").strip()
    if not mailbox.get("begun"):  # A mistake in the command, its help or a dry run, whose exit code judges no code.
        return clip_log(f"{log}\n{summary}".strip(), MAX_SUMMARY_CHARACTERS)

    exit_code = mailbox.get("exit")
    if exit_code is None:
        short_log = clip_log(log, MAX_CUT_OFF_LOG_CHARACTERS)
        summary = f"The engine was cut off; `gauntlet status` says how to go on.\n{short_log}"
    verdict = _status_with(exit_code).replace("_", " ")
    return f"Gauntlet's verdict: {verdict}.\n{clip_log(summary or log, MAX_SUMMARY_CHARACTERS)}"


def _status_with(exit_code: int | None) -> Status:
    for status in Status:
        if status.exit_code == exit_code:
            return status
    return Status.PAUSED


def _start_run(mailbox: Mailbox, event: Json) -> Json | None:
    """Start the engine for a slash command. If no run begins, the user is told why, and no model is called."""
    if reason := _reason_not_to_start(mailbox, event):
        return _block(reason)
    remove(mailbox.folder)
    mailbox.folder.mkdir(parents=True, mode=0o700)
    # The user's text goes to the engine in a file, so that neither a shell nor a model has it on the way.
    mailbox.put("command", [event["command_name"].removeprefix(PLUGIN_PREFIX), event["command_args"]])
    engine = _spawn_engine(mailbox, event["cwd"])
    mailbox.put("engine", engine.pid)

    wait_until(lambda: mailbox.get("begun") or engine.poll() is not None)
    if engine.poll() is None or mailbox.get("begun"):
        return None
    message = describe_ending(mailbox)
    remove(mailbox.folder)
    return _block(message)


def _reason_not_to_start(mailbox: Mailbox, event: Json) -> str:
    if mailbox.is_live():
        return "A Gauntlet run is at work in this session. Tell Claude to go on with it, or to stop it."
    if event.get("permission_mode") == "plan":
        return "A Gauntlet run writes files and runs commands. Leave plan mode with Shift+Tab, and try again."
    if os.environ.get("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "").lower() in ("1", "true", "yes", "on"):
        return "Gauntlet runs its subagents in the background. Unset CLAUDE_CODE_DISABLE_BACKGROUND_TASKS."
    if "CLAUDE_PID" not in os.environ:
        return "The plugin needs Claude Code 2.1.214 or later. Run `claude update`."
    return ""


def _spawn_engine(mailbox: Mailbox, cwd: str) -> subprocess.Popen[bytes]:
    """Start the engine as a process that outlives this hook."""
    with (mailbox.folder / "summary").open("wb") as summary, (mailbox.folder / "log").open("wb") as log:
        return subprocess.Popen(
            [*PLUGIN_ARGV, "engine", str(mailbox.folder)],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=summary,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _record_launch(mailbox: Mailbox, event: Json) -> None:
    """Give a step to the subagent that was just started. It must have been given the engine's own prompt, whole."""
    arguments = event["tool_input"]
    for step in mailbox.open_steps():
        if step.subagent == arguments.get("subagent_type") and step.prompt == arguments.get("prompt"):
            mailbox.take(step, event["tool_response"]["agentId"])


def _collect_answer(mailbox: Mailbox, event: Json) -> Json | None:
    """Pass a finished subagent's answer to the engine."""
    step = mailbox.step_taken_by(event["agent_id"], event["agent_type"])
    if not step:
        return None
    answer = parsed(mailbox.take_report(step) or event.get("last_assistant_message"))
    if not isinstance(answer, dict) and not event["stop_hook_active"]:
        # Ask once more here. It is cheaper than the engine's repair, which is a fresh call.
        return _block("Give your answer again, as the JSON object alone.")
    mailbox.finish(step, answer=answer)
    return None


def _record_failure(mailbox: Mailbox, event: Json) -> None:
    """Fail a subagent's step, or pause the run if it is the host whose request to the API failed."""
    failure = event.get("last_assistant_message") or event["error"]
    if "agent_id" in event:
        if step := mailbox.step_taken_by(event["agent_id"], event["agent_type"]):
            mailbox.finish(step, failure=failure)
        return
    # A subagent that is still at work will wake the host again.
    if not any(mailbox.taker(step) for step in mailbox.open_steps()):
        mailbox.pause_run(f"Claude Code could not go on ({clip(failure, MAX_FAILURE_CHARACTERS)}).")


def _end_turn(mailbox: Mailbox, event: Json) -> Json | None:
    """Show the verdict of a run that is over. A host that stops early is reminded once, and then its run is paused."""
    if mailbox.is_live():
        if _is_waiting_for_subagents(mailbox, event):
            return None  # Claude Code wakes the host when one of them finishes.
        if not mailbox.get("reminded"):
            mailbox.put("reminded", True)
            return _block(REMINDER)
        mailbox.pause_run("Claude Code stopped serving the run before it was over.")
    if mailbox.is_live() or not mailbox.folder.exists():
        return None
    message = describe_ending(mailbox)
    remove(mailbox.folder)
    return {"systemMessage": message}


def _is_waiting_for_subagents(mailbox: Mailbox, event: Json) -> bool:
    """Whether there are open steps, and a subagent is at work on every one."""
    working = {task["id"] for task in event.get("background_tasks", ())}
    takers = [mailbox.taker(step) for step in mailbox.open_steps()]
    return bool(takers) and working.issuperset(takers)


def _end_session(mailbox: Mailbox, event: Json) -> None:
    mailbox.pause_run(SESSION_ENDED)
    if not mailbox.is_live():
        remove(mailbox.folder)


def _block(reason: str) -> Json:
    return {"decision": "block", "reason": reason}
