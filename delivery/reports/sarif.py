"""A report in SARIF 2.1.0, as GitHub's code scanning reads it."""

import json
from typing import Any
from urllib.parse import quote

from gauntlet.core.records.receipt import Receipt
from gauntlet.core.status import Status
from gauntlet.delivery.markdown import printable
from gauntlet.delivery.report_data import ReportData
from gauntlet.delivery.reports.problems import Problem, _problems

SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def _sarif(receipt: Receipt) -> str:
    digest = ReportData(receipt)
    problems = _problems(digest)
    rules = [
        {"id": rule, **dict.fromkeys(("shortDescription", "fullDescription", "help"), _message(about))}
        for rule, about in {each.rule: each.about for each in problems}.items()
    ]
    invocation = {
        "executionSuccessful": receipt.status not in (Status.ERROR, Status.PAUSED),
        "exitCode": receipt.status.exit_code,
        "toolExecutionNotifications": [{"level": "warning", "message": _message(each)} for each in digest.caveats],
    }
    run = {
        "tool": {"driver": {"name": "Gauntlet", "version": receipt.gauntlet, "rules": rules}},
        "invocations": [invocation],
        "results": [_sarif_result(problem, receipt.subfolder) for problem in problems],
        "properties": {"status": receipt.status, "reason": receipt.reason, "tree": receipt.tree},
    }
    return json.dumps({"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _sarif_result(problem: Problem, project: str) -> dict[str, Any]:
    # GitHub needs a file and a line for every result, so one about the whole project names its folder.
    uri = quote(printable(problem.file).lstrip("/") or project)
    where = {"artifactLocation": {"uri": uri}, "region": {"startLine": problem.line}}
    return {
        "ruleId": problem.rule,
        "level": problem.level,
        "message": _message(problem.text),
        "locations": [{"physicalLocation": where}],
    }


def _message(text: str) -> dict[str, str]:
    """Even plain SARIF messages make links of brackets, and placeholders of braces."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}
