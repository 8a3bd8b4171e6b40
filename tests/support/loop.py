"""A tiny project, and replay scripts that build or change it. It needs only unittest, so runs are quick."""

import json
from pathlib import Path

from gauntlet import api

from support import gauntlet, git, repository

GOOD = "def double(n):\n    return n * 2\n"
WRONG = "def double(n):\n    return n * 3\n"
WRONG_FOR_NEGATIVES = "def double(n):\n    return abs(n) * 2\n"


def unit_test(check, name="it", module="calc"):
    """Return a test file whose one test, `test_NAME`, calls `assertEqual(CHECK)`."""
    return (
        f"import unittest\n\nimport {module}\n\n\n"
        f"class Test(unittest.TestCase):\n    def test_{name}(self):\n        self.assertEqual({check})\n"
    )


OWN_TEST = unit_test("calc.double(5), 10", "five")
NEGATIVE_TEST = {"path": "tests/test_negative.py", "content": unit_test("calc.double(-3), -6", "negative")}
ACCEPTANCE_TEST = {"path": "tests/test_accept.py", "content": unit_test("calc.double(4), 8", "four"), "covers": ["R1"]}
PROJECT = {"calc.py": GOOD, "tests/__init__.py": "", "tests/test_calc.py": OWN_TEST}


def says(**answer):
    """Return a script entry that gives this answer."""
    return {"answer": answer}


def edits(files, summary="Edited the code.", **answer):
    """Return a script entry in which an author writes these files. None deletes a file."""
    return {"files": files, "answer": {"summary": summary, **answer}}


def task(name, needs=(), **more):
    return {"id": name, "title": f"Do {name}", "needs": list(needs), "covers": ["R1"], **more}


def plan(*tasks, **more):
    """Return the Architect's entry. By default the plan has one requirement and one task."""
    fields = {
        "summary": "A doubler.",
        "interface": "calc.double(n)",
        "requirements": [{"id": "R1", "text": "Doubles a number."}],
        "tasks": list(tasks) or [task("T1")],
    }
    return says(**fields | more)


def finding(title="Negative numbers lose their sign", **more):
    return {"title": title, "severity": "high", "file": "calc.py", "line": 2, **more}


def issues(*findings):
    """Return the entry of a Tester that reports these findings."""
    return says(verdict="ISSUES_FOUND", findings=list(findings))


def gap(question="Which way?"):
    """Return the entry of a role that asks a question instead of answering."""
    return says(gap={"question": question})


def accepting(*contents):
    """Return the Tester's entries for the acceptance test: one try for each content."""
    return [says(tests=[ACCEPTANCE_TEST | {"content": content}]) for content in contents]


NO_ISSUES = says(verdict="NO_ISSUES_FOUND")
CLEAN = says(verdict="CLEAN")
APPROVE = says(verdict="APPROVE")
WANTS_A_README = says(verdict="BLOCK", summary="There is no README.")
PROVEN_BUG = issues(finding(test=NEGATIVE_TEST))
"""The Tester's finding, with a test that fails on WRONG_FOR_NEGATIVES and passes on GOOD."""


def script(code=GOOD, **roles):
    """Return the script of a build that is right first time, except for the entries that `roles` replaces.

    A keyword `a__b` stands for the key `a:b`.
    """
    base = {
        "architect": [plan()],
        "coder": [edits(PROJECT | {"calc.py": code})],
        "tester:acceptance": [says(tests=[ACCEPTANCE_TEST])],
        "tester": [NO_ISSUES],
        "security": [CLEAN],
        "qa": [APPROVE],
    }
    return base | {key.replace("__", ":"): entries for key, entries in roles.items()}


def saved(folder, answers):
    """Save a script in the folder, and return its path."""
    path = Path(folder, "script.json")
    path.write_text(json.dumps(answers))
    return path


def build(folder, answers, *flags, requirements="Double numbers."):
    """Build `workspace/calc` through the command line."""
    return gauntlet(requirements, "--name", "calc", "--replay", saved(folder, answers), *flags, cwd=folder)


def resume(folder, *flags):
    """Resume `workspace/calc` through the command line."""
    return gauntlet("--resume", "workspace/calc", *flags, cwd=folder)


def options(folder, answers, **settings):
    return api.Options(replay=saved(folder, answers), settings=settings)


def build_in_process(folder, answers, requirements="Double numbers.", **settings):
    """Build through the Python API. This is quicker than `build`, and the `prompts` fixture can record it."""
    return api.build(requirements, parent=Path(folder, "workspace"), options=options(folder, answers, **settings))


def existing(folder, files=None):
    """Make a user's repository that holds the project and these files."""
    return repository(Path(folder, "my prøject"), PROJECT | {".gitignore": ".env\n"} | (files or {}))


def _as_json(receipt):
    return receipt if isinstance(receipt, dict) else receipt.model_dump()


def steps(receipt):
    """Return the names of the finished calls, such as `coder:T1`. The receipt may be an object or JSON."""
    names = []
    for call in _as_json(receipt)["calls"]:
        if call["fault"]:
            continue
        role = call["step"]["role"]
        label = call["step"]["label"]
        names.append(f"{role}:{label}" if label else role)
    return names


def fates(receipt):
    """Return each finding's status, by its id. Receipts store findings as `cases`, and the status as `fate`."""
    return {case["id"]: case["fate"] for case in _as_json(receipt)["cases"]}


def waived(receipt):
    """Return the name of each test or check that was waived."""
    return [waiver.subject for waiver in receipt.waivers]


def subjects(repo, revisions="HEAD"):
    """Return the commits' subjects, oldest first."""
    return git(repo, "log", "--reverse", "--format=%s", revisions).splitlines()
