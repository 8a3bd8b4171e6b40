"""A report in SARIF 2.1.0, as GitHub's code scanning reads it."""

import json
from typing import Any
from urllib.parse import quote

from gauntlet.core.records.receipt import Receipt
from gauntlet.core.status import Status
from gauntlet.delivery.markdown import printable
from gauntlet.delivery.report_data import ReportData
from gauntlet.delivery.reports.problems import Problem, list_problems

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# Even plain SARIF messages make links of brackets, and placeholders of braces.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def render_sarif(receipt: Receipt) -> str:
    report = ReportData(receipt)
    problems = list_problems(report)
    invocation = {
        "executionSuccessful": receipt.status not in (Status.ERROR, Status.PAUSED),
        "exitCode": receipt.status.exit_code,
        "toolExecutionNotifications": [{"level": "warning", "message": _message(caveat)} for caveat in report.caveats],
    }
    run = {
        "tool": {"driver": {"name": "Gauntlet", "version": receipt.gauntlet, "rules": _rules(problems)}},
        "invocations": [invocation],
        "results": [_result(problem, receipt.subfolder) for problem in problems],
        "properties": {"status": receipt.status, "reason": receipt.reason, "tree": receipt.tree},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rules(problems: list[Problem]) -> list[dict[str, Any]]:
    """Describe each rule that a problem names. GitHub requires all three texts."""
    rules = {}
    for problem in problems:
        text = _message(problem.rule_description)
        rules[problem.rule] = {"id": problem.rule, "shortDescription": text, "fullDescription": text, "help": text}
    return list(rules.values())


def _result(problem: Problem, project_folder: str) -> dict[str, Any]:
    # GitHub needs a file and a line for every result, so one about the whole project names its folder.
    path = printable(problem.file).lstrip("/") or project_folder
    location = {"artifactLocation": {"uri": quote(path)}, "region": {"startLine": problem.line}}
    return {
        "ruleId": problem.rule,
        "level": problem.level,
        "message": _message(problem.text),
        "locations": [{"physicalLocation": location}],
    }


def _message(text: str) -> dict[str, str]:
    return {"text": text.translate(_ESCAPES)}
