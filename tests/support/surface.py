"""The public surface as lists of plain statements, so that a later release can add to it and not take from it.

Run as a program, it prints the surface of the Gauntlet that is installed.
"""

import dataclasses
import inspect
import json
import os
import tempfile
from pathlib import Path

import click
import yaml

from gauntlet import api
from gauntlet.cli import main
from gauntlet.core.config import config_schema, load_settings
from gauntlet.fleet.jobs import JobsFile
from gauntlet.fleet.overview import Overview
from gauntlet.fleet.sent_batches import SentBatch

from support import ROOT, gauntlet, git, scrubbed_environment, write
from support.loop import APPROVE, GOOD, OWN_TEST, WRONG, edits, existing, plan, saved, script

API_FUNCTIONS = ("audit", "build", "quality", "refactor", "resume", "verify")
# The other fields of Options are internal.
API_OPTIONS = ("config", "settings", "replay", "note", "plan_only")


def commands():
    yield from _command("gauntlet", main.gauntlet)


def _command(name, command):
    context = click.Context(command)
    required = [parameter.human_readable_name for parameter in command.params if parameter.required]
    yield f"{name} requires: {', '.join(required) or 'nothing'}"
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for position, argument in enumerate(arguments, 1):
        yield f"{name}: argument {position} is {argument.human_readable_name}"
    for option in command.params:
        if isinstance(option, click.Option):
            yield from _option(name, option)
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from _command(f"{name} {inner}", command.get_command(context, inner))


def _option(command, option):
    for flag in option.opts + option.secondary_opts:
        if option.is_flag:
            yield f"{command} {flag} is a flag"
        else:
            yield f"{command} {flag} takes a value"
        if option.multiple:
            yield f"{command} {flag} may be repeated"
        for choice in getattr(option.type, "choices", ()):
            yield f"{command} {flag} accepts {choice}"


def settings():
    yield from _keys_in_schema(config_schema())
    shipped = load_settings()
    for section in ("profiles", "roles", "runtimes"):
        for name in getattr(shipped, section):
            yield f"{section}.{name}"
    for key in _keys_in_schema(JobsFile.model_json_schema()):
        yield f"jobs.yaml: {key}"


def python_api():
    for name in api.__all__:
        yield f"api.{name}"
    for name in API_FUNCTIONS:
        yield from _signature(name, getattr(api, name))
    for field in dataclasses.fields(api.Options):
        if field.name in API_OPTIONS:
            yield f"Options.{field.name}"
    for status in api.Status:
        yield f"Status.{status.name} is {status.value} and exits {status.exit_code}"
    for key in _keys_in_schema(api.Receipt.model_json_schema()):
        yield f"Receipt.{key}"
    for name, member in vars(api.Receipt).items():
        if isinstance(member, property):
            yield f"Receipt.{name}"


def _signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    yield f"{name}() requires: {', '.join(required) or 'nothing'}"
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"{name}() takes {parameter.name} by keyword"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{name}() takes {parameter.name} at position {position}"
        if parameter.default is not parameter.empty and parameter.name != "options":
            yield f"{name}(): {parameter.name} defaults to {parameter.default!r}"


def action():
    definition = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
    required = [name for name, about in definition["inputs"].items() if about.get("required")]
    yield f"requires: {', '.join(required) or 'nothing'}"
    for name, about in definition["inputs"].items():
        yield f"input {name} defaults to {about.get('default')!r}"
    for name in definition["outputs"]:
        yield f"output {name}"


def json_keys():
    with tempfile.TemporaryDirectory() as folder:
        for command, ended in _run_commands(Path(folder)):
            for key in _keys_in_value(json.loads(ended.stdout)):
                yield f"{command}: {key}"
    # A batch needs a Temporal server, so its keys are read from the records that are printed.
    for key in _keys_in_schema(Overview.model_json_schema()):
        yield f"status BATCH: {key}"
    for key in _keys_in_schema(SentBatch.model_json_schema()):
        yield f"status: batches[].{key}"


def _run_commands(folder):
    """Run each command that prints JSON, and yield its name and result."""
    repo = existing(folder, {".claude/rounds/tidy.md": "---\ncommit_message_prefix: 'chore: '\n---\nTidy it.\n"})
    git(folder, "clone", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", folder / "origin.git")
    tidy = [edits({"calc.py": GOOD + "# Tidy.\n"})]

    def run(*args):
        return gauntlet(*args, cwd=repo)

    def replay(**roles):
        return "--replay", saved(folder, script(**roles))

    yield "an error", run("verify", "--base", "no-such-branch")
    yield "build", gauntlet("Double numbers.", *replay(), cwd=folder)
    yield "refactor", run("refactor", ".", "Tidy it", "--push", *replay(refactor_architect=[plan()], coder=tidy))
    yield "audit", run("audit", *replay())
    yield "quality --dry-run", run("quality", "--rounds", "tidy", "--dry-run")
    yield "quality", run("quality", "--rounds", "tidy", *replay(round=tidy, reviewer=[APPROVE]))
    yield "status", run("status")
    yield "status RUN", run("status", ".")
    yield "report", run("report")
    yield "report --output -", run("report", "--output", "-")

    write(repo, {"calc.py": WRONG, "tests/test_calc.py": OWN_TEST.replace("10", "15")})
    yield "verify", run("verify", "--base", "main")
    waived = run("verify", "--base", "main", "--waive", "test_five")
    yield "verify", waived
    yield "verify --receipt", run("verify", "--receipt", waived["receipt"])

    added = run("lessons", "add", "Keep money in integer cents")
    yield "lessons add", added
    yield "lessons", run("lessons")
    yield "lessons remove", run("lessons", "remove", added["id"])

    local = {"profile": "api", "runtimes": {"openai": {"base_url": "http://127.0.0.1:1/v1"}}}
    write(folder, {"local.json": json.dumps(local)})
    yield "doctor", run("doctor", "--config", folder / "local.json")


def _keys_in_value(value, path=""):
    if isinstance(value, dict):
        for name, inner in value.items():
            key = f"{path}.{name}".removeprefix(".")
            yield key
            yield from _keys_in_value(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _keys_in_value(inner, f"{path}[]")


def _keys_in_schema(root):
    """Yield a schema's dotted keys and the values that they allow. Class names are not public, so are left out."""

    def keys(schema, path):
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
        for name, inner in schema.get("properties", {}).items():
            key = f"{path}.{name}".removeprefix(".")
            yield key
            yield from keys(inner, key)
        for choice in schema.get("anyOf", ()):
            yield from keys(choice, path)
        for value in schema.get("enum", ()):
            yield f"{path} may be {value}"
        if isinstance(schema.get("items"), dict):
            yield from keys(schema["items"], f"{path}[]")
        if isinstance(schema.get("additionalProperties"), dict):
            yield from keys(schema["additionalProperties"], f"{path}.*")

    return keys(root, "")


AREAS = {area.__name__: area for area in (commands, settings, python_api, action, json_keys)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        environment = scrubbed_environment(home)
        os.environ.clear()
        os.environ.update(environment)
        print(json.dumps({name: sorted(set(area())) for name, area in AREAS.items()}, indent=1))
