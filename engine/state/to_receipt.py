"""Reading a journal as a receipt."""

import re
from collections import defaultdict
from pathlib import Path

from gauntlet.core.files import read_mapping, write_atomically
from gauntlet.core.journal import Journal
from gauntlet.core.paths import state_folder
from gauntlet.core.records.answers import Plan
from gauntlet.core.records.calls import Call
from gauntlet.core.records.evidence import Verification
from gauntlet.core.records.receipt import Receipt, Trace
from gauntlet.core.status import Status
from gauntlet.core.text import command_line
from gauntlet.delivery.recheck import MAX_RECEIPT_CHARACTERS
from gauntlet.engine.state import entries
from gauntlet.engine.state.entries import End, Locked
from gauntlet.engine.state.folders import RunFolder
from gauntlet.engine.state.plan_only import is_plan_awaited

# The start of a command that resumes, up to the end of its path or id, which may be quoted.
_RESUME = re.compile(r"""gauntlet --resume (?:'[^']*'|"[^"]*"|\S)+""")


def receipt_of(folder: RunFolder, journal: Journal) -> Receipt:
    start, sitting, end = journal.get(entries.START), journal.last(entries.SESSION), end_of(folder, journal)
    assert start and sitting
    result = journal.get(entries.RESULT, str(journal.count(entries.STEERING)))
    verification = result.verification if result else journal.last(entries.VERIFICATION)
    plan = journal.last(entries.PLAN)
    return Receipt(
        run=folder.id,
        file=str(folder.receipt_file),
        mode=start.mode,
        status=end.status,
        reason=end.reason,
        next_step=end.next_step,
        paused_until=end.until,
        name=start.name,
        path=str(folder.checkout.root / start.subfolder),
        subfolder=start.subfolder,
        branch=start.branch if journal.count(entries.USER_HAS) or start.mode == "build" else None,
        base=start.base,
        commit=end.commit,
        tree=verification.tree if result and verification else None,
        started=start.started,
        ended=end.at,
        iterations=iterations_of(journal),
        sandboxed=all(each.settings.sandbox.enabled for each in journal.all(entries.SESSION)),
        verify_settings=sitting.settings.verify,
        secret_settings=sitting.settings.secrets,
        requirements=start.requirements,
        plan=plan,
        changes=journal.all(entries.CHANGE),
        verification=verification,
        gates=journal.all(entries.GATE),
        cases=list({case.id: case for case in journal.all(entries.CASE)}.values()),
        waivers=journal.all(entries.WAIVER),
        decisions=journal.all(entries.DECISION),
        trace=trace(plan, journal.all(entries.LOCKED), verification),
        rounds=journal.all(entries.ROUND),
        calls=calls_of(journal),
        notices=journal.all(entries.NOTICE),
        delivery=journal.last(entries.DELIVERY),
    )


def calls_of(journal: Journal) -> list[Call]:
    """Every try, finished or not, in the order in which they began."""
    calls = [call for call in journal.all(entries.CALL) if not call.fault] + journal.all(entries.LOST_CALL)
    return sorted(calls, key=lambda call: call.started)


def iterations_of(journal: Journal) -> int:
    return journal.count(entries.ITERATION) or journal.count(entries.ROUND)


def save_receipt(receipt: Receipt) -> Receipt:
    write_atomically(Path(receipt.file), receipt.model_dump_json(indent=1))
    return receipt


def latest_verify(name: str) -> Path | None:
    """`verify` leaves no run, only a receipt. This finds one by its id, or by the folder that it judged."""
    files = sorted(state_folder().glob("receipts/*.json"), key=lambda file: -file.stat().st_mtime)
    folder = str(Path(name).resolve())
    for file in files:
        if file.stem == name or _folder_judged_by(file) == folder:
            return file
    return None


def _folder_judged_by(receipt_file: Path) -> object:
    return read_mapping(receipt_file, "receipt", MAX_RECEIPT_CHARACTERS).get("path")


def end_of(folder: RunFolder, journal: Journal) -> End:
    """How the latest sitting ended. One that has not ended is never clean, whatever came before it."""
    sittings, end = journal.count(entries.SESSION), journal.last(entries.END)
    if end and end.sitting == sittings:
        return end.model_copy(update={"next_step": _from_here(end.next_step, folder, journal)})
    live = folder.is_live()
    return End(
        status=Status.PAUSED,
        reason="The run is still working." if live else "The run was cut off.",
        next_step="" if live else _from_here(resume_command(folder), folder, journal),
        at=folder.journal_file.stat().st_mtime,
        sitting=sittings,
        commit=None,
    )


def _from_here(next_step: str, folder: RunFolder, journal: Journal) -> str:
    """A stored command, as it must be typed now: the current folder may differ, or the repository hold more runs."""
    stored = _RESUME.match(next_step)
    if not stored:
        return next_step
    flags = ["--plan-only"] if is_plan_awaited(journal) else []
    return resume_command(folder, *flags) + next_step[stored.end() :]


def trace(plan: Plan | None, locked: list[Locked], verification: Verification | None) -> list[Trace]:
    """Only a reviewer's test proves a requirement: an author's own would be grading its own work."""
    covers = {each.file: dict.fromkeys(each.covers) for each in locked}
    tests, tasks = defaultdict(list), defaultdict(list)
    for test in verification.tests if verification else ():
        for requirement in covers.get(test.file, ()) if test.outcome == "passed" else ():
            tests[requirement].append(test.id)
    for task in plan.tasks if plan else ():
        for requirement in task.covers:
            tasks[requirement].append(task.id)
    return [
        Trace(requirement=each.id, text=each.text, tasks=tasks[each.id], tests=tests[each.id])
        for each in (plan.requirements if plan else ())
    ]


def resume_command(folder: RunFolder, *flags: str) -> str:
    """By its path, unless that could mean another run."""
    is_alone = [path.name for path in folder.path.parent.iterdir()] == [folder.id]
    return command_line("gauntlet", "--resume", shown_path(folder.checkout.root) if is_alone else folder.id, *flags)


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
