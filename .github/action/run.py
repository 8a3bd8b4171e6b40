"""The Action's main step: run one command, then write the summary, annotations, reports and outputs."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import GitError
from gauntlet.core.status import GauntletError, Status
from gauntlet.core.text import one_line, suggest
from gauntlet.delivery.markdown import inline
from gauntlet.delivery.recheck import read_receipt
from gauntlet.delivery.reports import Format, render
from gauntlet.delivery.reports.annotations import annotation

COMMANDS = ("verify", "audit", "quality", "build")
REPORTS: dict[Format, str] = {"html": "html", "markdown": "md", "sarif": "sarif", "junit": "xml"}


def main() -> int:
    folder = Path(tempfile.mkdtemp(prefix="gauntlet-", dir=os.environ["RUNNER_TEMP"]))
    try:
        result = run(arguments(folder))
    except GauntletError as error:
        result = {"status": Status.ERROR, "reason": str(error)}
    status, reason = Status(result["status"]), one_line(result["reason"], 1000)
    outputs = {"status": status.value, "reason": reason}
    if result.get("receipt"):
        # The command's own verdict stands: `--receipt` can fail a tree whose tests pass.
        receipt = read_receipt(Path(result["receipt"])).model_copy(update={"status": status, "reason": reason})
        outputs |= {"reports": str(folder), "receipt": str(shutil.copy(result["receipt"], folder / "receipt.json"))}
        for format, extension in REPORTS.items():
            outputs[format] = str(folder / f"report.{extension}")
            Path(outputs[format]).write_text(render(receipt, format), encoding="utf-8")
        append("GITHUB_STEP_SUMMARY", render(receipt, "markdown"))
        print(render(receipt, "github"), end="")
    else:
        append("GITHUB_STEP_SUMMARY", f"# Gauntlet: {status}\n\n{inline(reason)}\n")
        print(annotation("notice" if status == Status.CLEAN else "error", reason, title=f"Gauntlet: {status}"))
    append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))
    return status.exit_code


def arguments(folder: Path) -> list[str]:
    command, path, config = (os.environ[f"INPUT_{name}"] for name in ("COMMAND", "PATH", "CONFIG"))
    if command not in COMMANDS:
        raise GauntletError(f"The Action has no command {command!r}.", suggest(command, COMMANDS))
    try:
        args = shlex.split(os.environ["INPUT_ARGS"])
    except ValueError as error:
        raise GauntletError(f"The Action's args cannot be read: {error}.", "Quote them as in a shell.") from None
    words = [command, "--json", *subject(command, path, os.environ["INPUT_REQUIREMENTS_FILE"])]
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))
    if pull_request := event.get("pull_request"):
        checkout = Checkout.find(Path(path))
        tip, base = fetch_base(checkout, pull_request["base"]["ref"])
        config = config and settings_at(checkout, tip, Path(config), folder)
        if command in ("verify", "audit"):
            # On pull_request_target the checkout is the base, which would pass for the pull request.
            if checkout.git.maybe("merge-base", "--is-ancestor", pull_request["head"]["sha"], "HEAD") is None:
                raise GauntletError("The checkout does not hold the pull request.", "Run on the pull_request event.")
            if not any(word.partition("=")[0] == "--base" for word in args):
                words.append(f"--base={base}")
        if command == "verify":
            words += [f"--waive={name}" for name in waivers(pull_request)]
    if config:
        words.append(f"--config={config}")
    return [*words, *args]


def subject(command: str, path: str, requirements_file: str) -> list[str]:
    """What the command works on. An input that is left at its default is not passed, so that `args` may give it."""
    if command == "build":
        if path != ".":
            warn("The `path` input has no effect on build, which makes its project in workspace/.")
        return [f"--requirements-file={requirements_file}"] if requirements_file else []
    if requirements_file:
        warn(f"The `requirements-file` input has no effect on {command}.")
    if path == ".":
        return []
    return [f"--project-dir={path}"] if command == "quality" else [path]


def fetch_base(checkout: Checkout, branch: str) -> tuple[str, str]:
    """The base branch's tip, and its merge base with HEAD. A default checkout has one commit and neither."""
    git, head, tip = checkout.git, checkout.resolve("HEAD"), f"refs/remotes/origin/{branch}"
    for deeper in ("--depth=50", "--deepen=1000", "--unshallow"):
        shallow = git("rev-parse", "--is-shallow-repository") == "true"
        if shallow or not checkout.commit_of(tip):
            try:
                git("fetch", "--no-tags", *([deeper] if shallow else []), "origin", f"+refs/heads/{branch}:{tip}", head)
            except GitError as error:
                raise GauntletError(
                    f"{error}.", "Let the checkout keep its credentials, or set fetch-depth: 0."
                ) from None
        if base := git.maybe("merge-base", head, tip):
            return checkout.resolve(tip), base
    raise GauntletError(f"The checkout shares no commit with {branch}.", "Check out the pull request.")


def settings_at(checkout: Checkout, commit: str, config: Path, folder: Path) -> str:
    """A copy of the base's settings, so that a pull request cannot loosen its own gates."""
    # Not resolved: the pull request may have made it a link.
    name = Path(os.path.relpath(config, checkout.root)).as_posix()
    if name.startswith("../"):
        return str(config)  # Outside the checkout, so the workflow wrote it.
    done = checkout.git.run("cat-file", "blob", f"{commit}:{name}", ok=(0, 128))
    if done.returncode and not config.exists():
        raise GauntletError(f"There is no settings file {name}.", "Check the Action's `config` input.")
    if done.returncode:
        warn(f"The base has no {name} yet, so the default settings apply.")
        return ""
    copy = folder / f"settings{config.suffix}"
    copy.write_bytes(done.stdout)
    return str(copy)


def waivers(pull_request: dict[str, Any]) -> list[str]:
    """Only people with triage rights or more can label a pull request."""
    prefix = os.environ["INPUT_WAIVER_LABEL"]
    labels = [label["name"] for label in pull_request.get("labels", [])]
    return [name for label in labels if prefix and label.startswith(prefix) and (name := label[len(prefix) :].strip())]


def run(words: list[str]) -> dict[str, Any]:
    # Progress quotes the project's output, which the runner must not take for commands.
    token = uuid.uuid4().hex
    print(f"::stop-commands::{token}", flush=True)
    command = [str(Path(sys.executable).with_name("gauntlet")), *words]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=sys.stdout)
    print(f"\n::{token}::")
    try:
        return dict(json.loads(done.stdout))
    except ValueError:
        raise GauntletError(f"Gauntlet ended with exit code {done.returncode} and no result.", "See the log.") from None


def warn(message: str) -> None:
    print(annotation("warning", message, title="Gauntlet"))


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    sys.exit(main())
