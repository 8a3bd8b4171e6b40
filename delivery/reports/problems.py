"""What is still wrong with a run's final tree, as one list for the formats that CI systems read."""

from typing import Literal, NamedTuple

from gauntlet.core.text import clip
from gauntlet.delivery.markdown import printable
from gauntlet.delivery.report_data import ReportData
from gauntlet.delivery.rule_summary import RULES
from gauntlet.delivery.wording import role_name


class Problem(NamedTuple):
    """Something still true of the final tree."""

    rule: str
    about: str
    level: Literal["error", "warning", "note"]
    title: str
    detail: str = ""
    file: str = ""
    line: int = 1

    @property
    def text(self) -> str:
        return clip(printable(f"{self.title}\n{self.detail}".strip()), 4000) or self.about


def _problems(digest: ReportData) -> list[Problem]:
    problems = [
        Problem(
            block.rule,
            RULES[block.rule],
            "warning" if block.unchecked else "error",
            block.title,
            f"{block.evidence}\n{block.remedy}".strip(),
            block.file,
            max(block.line, 1),
        )
        for block in digest.blocks
    ]
    for case in (case for case in digest.cases if case.is_open or case.fate == "noted"):
        finding = case.finding
        problems.append(
            Problem(
                case.source,
                f"{role_name(case.source)} finding",
                "error" if case.is_open else "note" if finding.severity == "low" else "warning",
                finding.title,
                f"{finding.detail}\n{case.proof}".strip(),
                finding.file,
                max(finding.line or 1, 1),
            )
        )
    return problems + [
        Problem("unproven", "Unproven requirement", "warning", f"No passing test proves {each.requirement}", each.text)
        for each in digest.unproven
    ]
