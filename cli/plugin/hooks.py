"""What the plugin does at each of Claude Code's hook events, but for the rules on tools."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from gauntlet.cli.plugin.mailbox import PLUGIN, SESSION_ENDED, Mailbox, wait_until
from gauntlet.cli.plugin.permissions import NEXT, STOP, SUBCOMMAND, Json, rule_on
from gauntlet.core.files import remove
from gauntlet.core.status import Status
from gauntlet.core.text import clip, clip_log


def answer(event: Json) -> Json | None:
    mailbox = Mailbox(Path(os.environ["CLAUDE_PLUGIN_DATA"], event["session_id"]))
    handlers: dict[str, Callable[[Mailbox, Json], Json | None]] = {
        "UserPromptExpansion": _start_engine,
        "PreToolUse": rule_on,
        "PostToolUse": _note_launch,
        "SubagentStop": _hand_over,
        "StopFailure": _note_failure,
        "Stop": _end_turn,
        "SessionEnd": _end_session,
    }
    return handlers[event["hook_event_name"]](mailbox, event)


def verdict(mailbox: Mailbox) -> str:
    """In the engine's own words."""
    code, summary, log = mailbox.get("exit"), mailbox.text("summary").strip(), mailbox.text("log").strip()
    if not mailbox.get("begun"):  # A mistake in the command, its help or a dry run, whose exit code judges no code.
        return clip_log(f"{log}\n{summary}".strip(), 8000)
    if code is None:
        summary = f"The engine was cut off; `gauntlet status` says how to go on.\n{clip_log(log, 1000)}"
    status = next((each for each in Status if each.exit_code == code), Status.PAUSED)
    return f"Gauntlet's verdict: {status.replace('_', ' ')}.\n{clip_log(summary or log, 8000)}"


def _start_engine(mailbox: Mailbox, event: Json) -> Json | None:
    """The user's text goes from the prompt to the engine in a file. Neither a shell nor a model has it on the way."""
    if mailbox.is_live():
        return _block("A Gauntlet run is at work in this session. Tell Claude to go on with it, or to stop it.")
    if event.get("permission_mode") == "plan":
        return _block("A Gauntlet run writes files and runs commands. Leave plan mode with Shift+Tab, and try again.")
    if os.environ.get("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "").lower() in ("1", "true", "yes", "on"):
        return _block("Gauntlet runs its subagents in the background. Unset CLAUDE_CODE_DISABLE_BACKGROUND_TASKS.")
    if "CLAUDE_PID" not in os.environ:
        return _block("The plugin needs Claude Code 2.1.214 or later. Run `claude update`.")
    remove(mailbox.folder)
    mailbox.folder.mkdir(parents=True, mode=0o700)
    mailbox.put("command", [event["command_name"].removeprefix(PLUGIN), event["command_args"]])
    with (mailbox.folder / "summary").open("wb") as summary, (mailbox.folder / "log").open("wb") as log:
        engine = subprocess.Popen(
            [*SUBCOMMAND, "engine", str(mailbox.folder)],
            cwd=event["cwd"],
            stdin=subprocess.DEVNULL,
            stdout=summary,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    mailbox.put("engine", engine.pid)
    wait_until(lambda: mailbox.get("begun") or engine.poll() is not None)
    if engine.poll() is None or mailbox.get("begun"):
        return None
    said = verdict(mailbox)
    remove(mailbox.folder)
    return _block(said)  # The user reads it, and no model is called.


def _note_launch(mailbox: Mailbox, event: Json) -> None:
    """Only a subagent that was given the engine's own prompt, whole, can take a step."""
    asked = event["tool_input"]
    for step in mailbox.steps():
        if (step.subagent, step.prompt) == (asked.get("subagent_type"), asked.get("prompt")):
            mailbox.take(step, event["tool_response"]["agentId"])


def _hand_over(mailbox: Mailbox, event: Json) -> Json | None:
    if not (step := mailbox.step_of(event["agent_id"], event["agent_type"])):
        return None
    from gauntlet.runtimes.schemas import parsed

    given = parsed(mailbox.get(f"report-{step.id}") or event.get("last_assistant_message"))
    mailbox.drop(f"report-{step.id}")
    if not (isinstance(given, dict) or event["stop_hook_active"]):  # Cheaper than the engine's repair, a fresh call.
        return _block("Give your answer again, as the JSON object alone.")
    mailbox.settle(step, answer=given)
    return None


def _note_failure(mailbox: Mailbox, event: Json) -> None:
    failure = event.get("last_assistant_message") or event["error"]
    if "agent_id" in event and (step := mailbox.step_of(event["agent_id"], event["agent_type"])):
        mailbox.settle(step, failure=failure)
    elif "agent_id" not in event and not any(map(mailbox.taker, mailbox.steps())):  # Else a subagent will wake it.
        mailbox.pause(f"Claude Code could not go on ({clip(failure, 300)}).")


def _end_turn(mailbox: Mailbox, event: Json) -> Json | None:
    """No gate: a host that stops early is reminded once, and then its run is paused."""
    if mailbox.is_live():
        working = {task["id"] for task in event.get("background_tasks", ())}
        takers = [mailbox.taker(step) for step in mailbox.steps()]
        if takers and working.issuperset(takers):
            return None  # Claude Code wakes the host when one of them finishes.
        if not mailbox.get("reminded"):
            mailbox.put("reminded", True)
            return _block(f"The Gauntlet run is not over. Run `{NEXT}`, or `{STOP}` if the user asked you to stop.")
        mailbox.pause("Claude Code stopped serving the run before it was over.")
    if mailbox.is_live() or not mailbox.folder.exists():
        return None
    message = verdict(mailbox)
    remove(mailbox.folder)
    return {"systemMessage": message}


def _end_session(mailbox: Mailbox, event: Json) -> None:
    mailbox.pause(SESSION_ENDED)
    if not mailbox.is_live():
        remove(mailbox.folder)


def _block(reason: str) -> Json:
    return {"decision": "block", "reason": reason}
