"""Reading a receipt, and holding it against a fresh verification."""

from pathlib import Path

from pydantic import ValidationError

from gauntlet.core.files import read_mapping
from gauntlet.core.records.base import Record
from gauntlet.core.records.evidence import Verification
from gauntlet.core.records.receipt import RECEIPT_FORMAT, Receipt
from gauntlet.core.status import GauntletError, Status
from gauntlet.core.text import counted, one_line
from gauntlet.delivery.report_data import ReportData
from gauntlet.delivery.wording import role_name

MAX_RECEIPT_CHARACTERS = 200_000_000


class ReceiptCheck(Record):
    status: Status
    reason: str
    rerun: list[str] = []
    """What was seen again here."""
    opinions: list[str] = []
    """What the receipt only reports: models' verdicts, and waivers."""
    differences: list[str] = []
    """Such as tool versions. They do not decide the status."""


def read_receipt(path: Path) -> Receipt:
    values = read_mapping(path, "receipt", MAX_RECEIPT_CHARACTERS)
    if isinstance(written := values.get("format"), int) and written > RECEIPT_FORMAT:
        raise GauntletError(
            f"{path} has format {written}, and this Gauntlet reads up to {RECEIPT_FORMAT}.", "Upgrade Gauntlet."
        )
    try:
        return Receipt.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise GauntletError(
            f"{path} is not a receipt ({'.'.join(map(str, first['loc']))}: {first['msg']}).",
            "Give the file that a run names as its receipt.",
        ) from None


def compare(receipt: Receipt, fresh: Verification) -> ReceiptCheck:
    """Clean only if the code is the receipt's, the receipt says clean, and its evidence was seen again."""
    if not receipt.tree:
        return ReceiptCheck(status=Status.NOT_REVIEWED, reason=f"That run ended {receipt.status}, with no final tree.")
    if fresh.tree != receipt.tree:
        return ReceiptCheck(
            status=Status.FAILED,
            reason=f"The code is not the receipt's: its tree is {fresh.tree[:12]}, not {receipt.tree[:12]}.",
        )
    status, reason = _verdict(receipt, fresh)
    rules = ReportData(receipt.model_copy(update={"verification": fresh})).rules
    rules = [each for each in rules if not each.outcome.startswith("not ")]
    tools = receipt.verification.tools if receipt.verification else {}
    return ReceiptCheck(
        status=status,
        reason=reason,
        rerun=[
            f"The code is tree {fresh.tree[:12]}.",
            *(f"{each.rule} {each.outcome}: {each.detail or each.meaning}." for each in rules),
            *(f"Ran `{one_line(run.command)}` ({run.kind})." for run in fresh.commands),
        ],
        opinions=_opinions(receipt),
        differences=[
            f"{name} was {version}, and is {fresh.tools.get(name, 'absent')} here."
            for name, version in tools.items()
            if fresh.tools.get(name) != version
        ],
    )


def _verdict(receipt: Receipt, fresh: Verification) -> tuple[Status, str]:
    claimed = receipt.verification
    if receipt.status != Status.CLEAN:
        status = Status.FAILED if Status.FAILED in (receipt.status, fresh.status) else Status.NOT_REVIEWED
        return status, f"The code is the receipt's, but that run ended {receipt.status}: {one_line(receipt.reason)}"
    if not claimed or claimed.tree != receipt.tree or claimed.status != Status.CLEAN or not _was_approved(receipt):
        return Status.FAILED, "The receipt says clean, but its own evidence does not."
    if fresh.status != Status.CLEAN:
        return fresh.status, f"The receipt's evidence does not reproduce. {fresh.reason}"
    now = {test.id: test.outcome for test in fresh.tests}
    passed = {test.id for test in claimed.tests if test.outcome == "passed"}.union(*(t.tests for t in receipt.trace))
    if lost := sorted(name for name in passed if now.get(name) != "passed"):
        status = Status.NOT_REVIEWED if all(now.get(name) == "skipped" for name in lost) else Status.FAILED
        return status, f"{counted(len(lost), 'test')} that passed in the receipt did not here: {one_line(lost[0])}."
    if claimed.base and claimed.base != fresh.base:
        return Status.NOT_REVIEWED, f"R4 was not checked again against the base {claimed.base[:12]}. Fetch that commit."
    scope = "" if receipt.subfolder == "." else f", which covers only {one_line(receipt.subfolder)},"
    return Status.CLEAN, f"The code is the receipt's, and its evidence{scope} reproduces: {fresh.reason}"


def _was_approved(receipt: Receipt) -> bool:
    if receipt.mode in ("verify", "quality"):
        return True
    passed = {gate.role for gate in ReportData(receipt).last_gates if gate.passed and gate.tree == receipt.tree}
    return passed >= {"tester", "security", "qa"} and not any(case.is_open for case in receipt.cases)


def _opinions(receipt: Receipt) -> list[str]:
    digest = ReportData(receipt)
    whose = "a scripted answer" if digest.scripted else "a model's opinion"
    return [
        *(f"{role_name(gate.role)}'s verdict, {gate.verdict}, is {whose}." for gate in digest.last_gates),
        *([f"Which tests prove which requirement is {whose}."] if receipt.trace else []),
        *(
            f"{one_line(each.subject)} was waived by {each.granted_by}: {one_line(each.reason)}"
            for each in digest.waivers
        ),
    ]
