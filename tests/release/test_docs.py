"""The manual's commands, settings, code and links are checked against the product."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import click
import jsonschema
import pytest

from gauntlet.cli import main
from gauntlet.core.config import load_settings

from support import ROOT, gauntlet, write
from support.loop import APPROVE, CLEAN, NO_ISSUES, edits, existing, plan, saved, script

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "examples/README.md"]


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())]


def commands(pages=PAGES):
    lines = (line for block in blocks("sh", pages) for line in block.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"(gauntlet|\./start\.sh) ", line)]


@pytest.mark.parametrize("args", commands(), ids=" ".join)
def test_every_command_in_the_docs_parses(args):
    command, args = main.gauntlet, main.with_command_first(args)
    while isinstance(command, click.Group) and args and (inner := command.get_command(None, args[0])):
        command, args = inner, args[1:]
    assert command is not main.gauntlet
    assert command.make_parser(click.Context(command)).parse_args(args)[1] == []


def test_every_flag_in_the_docs_exists():
    top = [main.gauntlet.get_command(None, name) for name in main.COMMANDS]
    everything = top + [inner for each in top for inner in getattr(each, "commands", {}).values()]
    known = {name for each in everything for option in each.params for name in option.opts + option.secondary_opts}
    pages = ("building", "existing-repositories", "configuration", "unattended", "rounds", "safety", "delivery")
    shown = {
        flag for page in pages for flag in re.findall(r"`(--[a-z-]+[a-z])[ `]", (ROOT / f"docs/{page}.md").read_text())
    }
    assert shown - known <= {"--allow", "--kills"}


@pytest.mark.slow
@pytest.mark.parametrize("page", ["building", "existing-repositories"])
def test_the_guides_commands_run_in_order(tmp_path, page):
    repo = existing(tmp_path, {".claude/pipeline.yaml": "rounds: [dead-code, simplify, dependency-hygiene]\n"})
    write(repo, {"spec.md": "Double numbers.", "coupons.md": "Add coupons."})
    reviews = {"tester": [NO_ISSUES], "security": [CLEAN], "qa": [APPROVE], "reviewer": [APPROVE]}
    answers = saved(tmp_path, script(refactor_architect=[plan()], round=[edits({})]) | reviews)
    if page != "building":
        answers = saved(tmp_path, json.loads(answers.read_text()) | {"coder": [edits({"notes.md": ""})]})
    lesson = None
    for args in commands([ROOT / f"docs/{page}.md"]):
        if "--name" in args:
            shutil.rmtree(repo / "workspace", ignore_errors=True)
        args = [*args[:-1], lesson] if "remove" in args else args
        ended = gauntlet(*args, *(["--replay", answers] if args[0] != "lessons" else []), cwd=repo)
        assert ended["status"] == ("paused" if "--plan-only" in args else "clean"), (args, ended["reason"])
        lesson = ended["id"] if "add" in args else lesson


@pytest.mark.parametrize("block", blocks("json"))
def test_every_settings_example_loads_and_fits_the_schema(tmp_path, block):
    write(tmp_path, {"config.json": block})
    assert load_settings(tmp_path / "config.json") != load_settings()
    jsonschema.validate(json.loads(block), json.loads((ROOT / "config.schema.json").read_text()))


@pytest.mark.slow
def test_the_python_example_runs(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (example,) = blocks("python", [ROOT / "docs/python-api.md"])
    assert subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True).startswith("clean ")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
