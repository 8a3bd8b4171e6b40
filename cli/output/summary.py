"""The last screen of a run: the verdict, why, what it cost and what to type next."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from gauntlet.cli.output.ending import Ending
from gauntlet.cli.output.printing import duration, print_copyable, print_lines, print_quoted, print_table, print_verdict
from gauntlet.core.records.calls import Call
from gauntlet.core.records.evidence import Verification
from gauntlet.core.records.receipt import Receipt, total_cost
from gauntlet.core.status import Status
from gauntlet.core.text import clip, command_line, counted, dollars, one_line
from gauntlet.engine.state.to_receipt import shown_path

SHOWN = 10
_RANK = {"confirmed": 0, "blocking": 1, "critical": 0, "high": 1, "medium": 2}


def ending_of(receipt: Receipt) -> Ending:
    return Ending(receipt.status, receipt.reason, fields_of(receipt), lambda: _print(receipt))


def fields_of(receipt: Receipt) -> dict[str, Any]:
    fields = receipt.model_dump(include={"run", "mode", "path", "branch", "commit", "tree", "iterations", "next_step"})
    fields |= {"calls": receipt.finished_calls, "cost_usd": receipt.cost_usd, "receipt": receipt.file}
    if verification := receipt.verification:
        fields["tests"] = {name: verification.count(name) for name in ("passed", "failed", "error", "skipped")}
        fields["blocks"] = [block.model_dump(include={"rule", "title", "remedy"}) for block in verification.blocks]
    extras = receipt.model_dump(include={"waivers", "rounds", "delivery", "paused_until"})
    return fields | {name: value for name, value in extras.items() if value}


def _print(receipt: Receipt) -> None:
    print_lines("")
    if receipt.rounds:
        _print_rounds(receipt)
    elif receipt.calls:
        _print_costs(receipt)
    if receipt.verification and receipt.tree:
        _print_verification(receipt.verification, in_full=receipt.mode == "verify")
    _print_findings(receipt)
    print_lines(*(f"Waived: {each.subject}, by {each.granted_by}. {each.reason}" for each in receipt.waivers[:SHOWN]))
    if receipt.status is Status.CLEAN and (unproven := [each.requirement for each in receipt.trace if not each.tests]):
        print_lines(f"No independent test proves {', '.join(unproven)}.", style="yellow")
    print_verdict(receipt.status, receipt.reason)
    if any(call.route.account == "script" for call in receipt.calls):
        print_lines("The agents' answers were scripted. The files, tests and gates were real.", style="dim")
    if not receipt.sandboxed:
        print_lines("The project's code ran without a sandbox.", style="yellow")
    for label, value in _next_steps(receipt):
        print_copyable(f"  {label:<8}", value)


def _print_rounds(receipt: Receipt) -> None:
    rows = []
    for each in receipt.rounds:
        calls = [call for call in receipt.calls if call.step.label.rpartition(":")[2] == each.name]
        size = f"{counted(each.files, 'file')} +{each.added} -{each.removed}" if each.files else ""
        tests = "" if each.tests_passed is None else f"{each.tests_passed} passed"
        rows.append((each.name, each.outcome, size, tests, *_spent(calls)))
    total = ("total", "", "", "", duration(receipt.ended - receipt.started), _spent(receipt.calls)[1])
    print_table(("Round", "Outcome", "Diff", "Tests", "Time", "Cost"), [*rows, total])


def _print_costs(receipt: Receipt) -> None:
    groups = defaultdict(list)
    for call in receipt.calls:
        groups[call.step.role, call.route.model].append(call)
    rows = [(role, model, len(calls), *_spent(calls)) for (role, model), calls in groups.items()]
    total = ("total", "", len(receipt.calls), duration(receipt.ended - receipt.started), _spent(receipt.calls)[1])
    print_table(("Role", "Model", "Calls", "Time", "Cost"), [*rows, total])


def _spent(calls: list[Call]) -> tuple[str, str]:
    cost = total_cost(calls)
    estimate = " (estimate)" if cost and any(call.route.account == "subscription" for call in calls) else ""
    return duration(sum(call.seconds for call in calls)), dollars(cost) + estimate


def _print_verification(verification: Verification, in_full: bool) -> None:
    if in_full and verification.commands:
        rows = []
        for each in verification.commands:
            rows.append((each.kind, each.project, each.command, each.source, each.ending, duration(each.seconds)))
        print_table(("Check", "In", "Command", "From", "Exit", "Time"), rows)
    if in_full:
        for probe in verification.probes:
            seen = "noticed" if probe.noticed else "NOT noticed"
            print_lines(f"{probe.rule} {probe.file}:{probe.line} {one_line(probe.change, 100)}: {seen}", style="dim")
        print_lines(*(f"Note: {note}" for note in verification.notes))
    for block in verification.blocks[:SHOWN]:
        print_lines(f"{block.rule}: {block.title}", style="yellow" if block.unchecked else "red")
        if block.evidence:
            print_quoted(clip(block.evidence, 1500))
        if block.remedy:
            print_lines(f"    Remedy: {block.remedy}")
        print_lines("")


def _print_findings(receipt: Receipt) -> None:
    shown = [case for case in receipt.cases if case.is_open or (receipt.mode == "audit" and case.fate == "noted")]
    shown.sort(key=lambda case: (_RANK.get(case.fate, 2), _RANK.get(case.finding.severity, 3)))
    rows = [
        (c.id, c.fate, c.finding.severity, f"{c.finding.file}:{c.finding.line or ''}".strip(":"), c.finding.title)
        for c in shown[: 2 * SHOWN]
    ]
    if rows:
        print_table(("Finding", "State", "Severity", "Where", "What"), rows)
    secrets = [case for case in receipt.cases if case.source == "secrets" and case.fate != "fixed"]
    print_lines(*dict.fromkeys(f"Secret: {case.finding.detail}" for case in secrets[:SHOWN]))


def _next_steps(receipt: Receipt) -> list[tuple[str, str]]:
    path = shown_path(Path(receipt.path))
    git = ("git",) if path == "." else ("git", "-C", path)
    steps = [("project", path)] if receipt.mode == "build" else []
    if receipt.plan and receipt.status is Status.PAUSED:
        tasks = Path(receipt.path if receipt.mode == "build" else Path(receipt.file).parent) / "tasks"
        steps.append(("plan", shown_path(tasks / "plan.md")))
    if receipt.branch and receipt.base and receipt.commit not in (None, receipt.base):
        steps.append(("view", command_line(*git, "log", "--patch", f"{receipt.base[:10]}..{receipt.branch}")))
        steps += [("merge", command_line(*git, "merge", receipt.branch))] if receipt.status is Status.CLEAN else []
    if receipt.delivery:
        steps.append(
            ("pushed", receipt.delivery.pull_request or f"{receipt.delivery.remote} {receipt.delivery.branch}")
        )
    steps.append(
        ("report", command_line("gauntlet", "report", receipt.file if receipt.mode == "verify" else receipt.run))
    )
    return steps + ([("go on", receipt.next_step)] if receipt.next_step else [])
