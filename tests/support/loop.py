"""A tiny project, and replay scripts that build or change it. It needs only unittest, so runs are quick."""

import json
from pathlib import Path

from gauntlet import api

from support import gauntlet, git, repository

GOOD = "def double(n):\n    return n * 2\n"
WRONG = "def double(n):\n    return n * 3\n"
WRONG_FOR_NEGATIVES = "def double(n):\n    return abs(n) * 2\n"


def unit_test(check, name="it", module="calc"):
    return (
        f"import unittest\n\nimport {module}\n\n\n"
        f"class Test(unittest.TestCase):\n    def test_{name}(self):\n        self.assertEqual({check})\n"
    )


OWN_TEST = unit_test("calc.double(5), 10", "five")
NEGATIVE_TEST = {"path": "tests/test_negative.py", "content": unit_test("calc.double(-3), -6", "negative")}
ACCEPTANCE_TEST = {"path": "tests/test_accept.py", "content": unit_test("calc.double(4), 8", "four"), "covers": ["R1"]}
PROJECT = {"calc.py": GOOD, "tests/__init__.py": "", "tests/test_calc.py": OWN_TEST}


def says(**answer):
    return {"answer": answer}


def edits(files, summary="Edited the code.", **answer):
    return {"files": files, "answer": {"summary": summary, **answer}}


def task(name, needs=(), **more):
    return {"id": name, "title": f"Do {name}", "needs": list(needs), "covers": ["R1"], **more}


def plan(*tasks, **more):
    requirements = [{"id": "R1", "text": "Doubles a number."}]
    fields = {"summary": "A doubler.", "interface": "calc.double(n)", "requirements": requirements}
    return says(**fields | {"tasks": list(tasks) or [task("T1")]} | more)


def finding(title="Negative numbers lose their sign", **more):
    return {"title": title, "severity": "high", "file": "calc.py", "line": 2, **more}


def issues(*findings):
    return says(verdict="ISSUES_FOUND", findings=list(findings))


def gap(question="Which way?"):
    return says(gap={"question": question})


NO_ISSUES, CLEAN, APPROVE = (says(verdict=verdict) for verdict in ("NO_ISSUES_FOUND", "CLEAN", "APPROVE"))


def script(code=GOOD, **roles):
    """A build that is right first time, but for what `roles` replaces. `a__b` stands for the key `a:b`."""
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
    path = Path(folder, "script.json")
    path.write_text(json.dumps(answers))
    return path


def build(folder, answers, *flags, requirements="Double numbers."):
    return gauntlet(requirements, "--name", "calc", "--replay", saved(folder, answers), *flags, cwd=folder)


def resume(folder, *flags):
    return gauntlet("--resume", "workspace/calc", *flags, cwd=folder)


def options(folder, answers, **settings):
    return api.Options(replay=saved(folder, answers), settings=settings)


def build_in_process(folder, answers, requirements="Double numbers.", **settings):
    """Saves the start-up of a process, and lets the `prompts` fixture listen."""
    return api.build(requirements, parent=Path(folder, "workspace"), options=options(folder, answers, **settings))


def existing(folder, files=None):
    return repository(Path(folder, "my prøject"), PROJECT | {".gitignore": ".env\n"} | (files or {}))


def steps(receipt):
    """The names of the finished calls, from a receipt as an object or as JSON."""
    calls = (receipt if isinstance(receipt, dict) else receipt.model_dump())["calls"]
    return [":".join(filter(None, (c["step"]["role"], c["step"]["label"]))) for c in calls if not c["fault"]]


def fates(receipt):
    return {
        case["id"]: case["fate"] for case in (receipt if isinstance(receipt, dict) else receipt.model_dump())["cases"]
    }


def subjects(repo, revisions="HEAD"):
    return git(repo, "log", "--reverse", "--format=%s", revisions).splitlines()
