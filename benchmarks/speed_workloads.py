"""The projects and replay scripts that speed.py times."""

import ast
from pathlib import Path

ARCHITECT, AUTHOR, REVIEW, ROUND = 12, 8, 6, 8
MANIFEST = """[project]
name = "sums"
version = "1"

[dependency-groups]
dev = ["pytest"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""


def module(number, wrong=False, wrong_below_zero=False):
    count = "abs(count)" if wrong_below_zero else "count"
    return (
        f"def total(count):\n    result = {number + wrong}\n"
        f"    for step in range({count}):\n        result += step\n    return result\n"
    )


def tests(number, cases, work):
    """Each case keeps a core busy for `work` steps, as a real suite would; none of the time is slept."""
    checks = (
        f"def test_{case}():\n    assert part{number}.total({work + case}) == {number + sum(range(work + case))}\n"
        for case in range(cases)
    )
    return f"import part{number}\n\n\n" + "\n\n".join(checks)


def part(number, cases=8, work=800_000, **faults):
    return {f"part{number}.py": module(number, **faults), f"tests/test_part{number}.py": tests(number, cases, work)}


def project(parts, **sizes):
    return {"pyproject.toml": MANIFEST} | {k: v for n in range(1, parts + 1) for k, v in part(n, **sizes).items()}


def entry(seconds, files=None, **answer):
    return {"seconds": seconds, "files": files or {}, "answer": answer}


def plan(seconds, needs):
    tasks = [{"id": name, "title": f"Write {name}", "needs": each, "covers": ["R1"]} for name, each in needs.items()]
    return entry(seconds, requirements=[{"id": "R1", "text": "Adds up."}], tasks=tasks, interface="partN.total(count)")


def passing_reviews(seconds):
    verdicts = {"tester": "NO_ISSUES_FOUND", "security": "CLEAN", "qa": "APPROVE"}
    return {role: [entry(seconds, verdict=verdict)] for role, verdict in verdicts.items()}


def build_script(case, tasks=5):
    accepted = {"path": "tests/test_accept.py", "content": tests(1, 1, 3), "covers": ["R1"]}
    script = passing_reviews(REVIEW) | {
        "architect": [plan(ARCHITECT, {f"T{n}": ["T1"] * (n > 1) for n in range(1, tasks + 1)})],
        "tester:acceptance": [entry(REVIEW, tests=[accepted])],
        "bug_fixer": [entry(AUTHOR, {"part2.py": module(2)}, summary="Mend part 2.")],
    }
    for n in range(1, tasks + 1):
        faults = {"wrong": case == "failing tests", "wrong_below_zero": case == "three findings"} if n == 2 else {}
        files = part(n, cases=40 // tasks, **faults) | ({"pyproject.toml": MANIFEST} if n == 1 else {})
        script[f"coder:T{n}"] = [entry(AUTHOR, files, summary=f"Write part {n}.")]
    if case == "three findings":
        proof = "import part2\n\n\ndef test_below_zero():\n    assert part2.total(-3) == 2\n"
        found = {"title": "Counts below zero", "file": "part2.py", "line": 3}
        proven = found | {"test": {"path": "tests/test_below_zero.py", "content": proof}}
        script["tester"].insert(0, entry(REVIEW, verdict="ISSUES_FOUND", findings=[proven]))
        for role in ("security", "qa"):
            script[role].insert(0, entry(REVIEW, verdict="BLOCK", findings=[found]))
    return script


def serial_build(case, tasks=5):
    """The latencies of the calls that a serial pipeline makes, and how many times it runs the tests.

    After each fix it begins again at the Tester, and its verifier comes last.
    """
    gates = {
        "right first time": [REVIEW] * 3,
        "failing tests": [*[REVIEW] * 3, AUTHOR, *[REVIEW] * 3],
        "three findings": [REVIEW, AUTHOR, *[REVIEW] * 2, AUTHOR, *[REVIEW] * 3, AUTHOR, *[REVIEW] * 3],
    }[case]
    return [ARCHITECT, *[AUTHOR] * tasks, *gates], 2 if case == "failing tests" else 1


def idle_script(architect, tasks):
    """Tasks in a chain, answered at once, so that all the time is the engine's."""
    needs = {f"T{n}": [f"T{n - 1}"] * (n > 1) for n in range(1, tasks + 1)}
    script = passing_reviews(0) | {architect: [plan(0, needs)], "tester:acceptance": [entry(0, tests=[])]}
    for n, name in enumerate(needs, 1):
        files = {f"notes/{n}.txt": f"{n}\n"} | (project(1, work=3) if n == 1 else {})
        script[f"coder:{name}"] = [entry(0, files, summary=f"Write note {n}.")]
    return script


def rounds_script(rounds, repository: Path, files, same_lines):
    """Each round rewrites a line of real code without changing what it does, so that the probes have work."""
    script = {"reviewer": [entry(ROUND, verdict="APPROVE")]}
    for n, name in enumerate(rounds):
        file = files[0 if same_lines else n]
        edited = with_bracketed_return((repository / file).read_text(encoding="utf-8"), n + 1 if same_lines else 1)
        script[f"round:{name}"] = [entry(ROUND, {file: edited}, summary=f"Touch {file}.")]
    return script


def with_bracketed_return(source, depth):
    returned = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Return) and node.value)
    value = next(node for node in returned if node.lineno == node.end_lineno)
    lines = source.encode().split(b"\n")
    line, start, end = lines[value.lineno - 1], value.col_offset, value.end_col_offset
    lines[value.lineno - 1] = line[:start] + b"(" * depth + line[start:end] + b")" * depth + line[end:]
    return b"\n".join(lines).decode()
