"""Record unfinished runs with a released Gauntlet. README.md says how to run it."""

import json
import os
import shutil
import sys
import tarfile
from collections import Counter
from pathlib import Path

from support import commit, gauntlet, git, repository, scrubbed_environment, write
from support.loop import (
    ACCEPTANCE_TEST,
    APPROVE,
    CLEAN,
    GOOD,
    NEGATIVE_TEST,
    NO_ISSUES,
    OWN_TEST,
    PROJECT,
    WRONG,
    WRONG_FOR_NEGATIVES,
    edits,
    finding,
    gap,
    issues,
    plan,
    says,
    script,
    task,
    unit_test,
)

HERE = Path(__file__).resolve().parent
FOLDER = Path("/tmp/project")
REPO = FOLDER / "workspace/calc"
SCRIPT = FOLDER / "script.json"

HALF = {
    "half.py": "def half(n):\n    return n // 2\n",
    "tests/test_half.py": unit_test("half.half(8), 4", "half", "half"),
}
WITHOUT_HALF = {"half.py": "", "tests/test_half.py": None}
RED = {"tests/test_red.py": unit_test("calc.double(1), 3", "red")}
ZERO_TEST = "\n    def test_zero(self):\n        self.assertEqual(calc.double(0), 0)\n"


def paid(entry):
    """This call spends the whole of `--budget 1`, so the run pauses at the next."""
    return entry | {"cost_usd": 1}


def run(status, *args):
    ended = gauntlet(*args, cwd=FOLDER)
    assert ended["status"] == status, ended.stderr + ended["reason"]
    return ended


def begin(status, answers, *args):
    SCRIPT.write_text(json.dumps(answers, indent=1))
    return run(status, *args, "--replay", SCRIPT)


def begin_build(status, answers, *flags):
    return begin(status, answers, "Double numbers.", "--name", "calc", *flags)


def begin_quality(answers, *flags):
    rounds = [key.removeprefix("round:") for key in answers if key.startswith("round:")]
    return begin("paused", answers, "quality", "--project-dir", REPO, "--rounds", " ".join(rounds), *flags)


def resume(status, *flags):
    return run(status, "--resume", REPO, *flags)


def with_rounds(files, **rounds):
    for name, front_matter in rounds.items():
        text = f"---\ncommit_message_prefix: 'chore: '\n{front_matter}\n---\nTidy the code.\n"
        files = files | {f".claude/rounds/{name}.md": text}
    repository(REPO, files)


def build_in_second_iteration():
    too_strict = {"path": "tests/test_type.py", "content": unit_test("type(calc.double(1)), int", "type")}
    corrected = {too_strict["path"]: unit_test("calc.double(1), 2", "type")}
    not_allowed = {ACCEPTANCE_TEST["path"]: "# Gone.\n"}
    fix = edits(
        {"calc.py": GOOD, "tests/test_calc.py": OWN_TEST + ZERO_TEST} | corrected | not_allowed,
        "Keep the sign.",
        appeals=[{"test": "test_type", "reason": "No requirement names a type."}],
        lessons=["Check the sign of a result as well as its size."],
    )
    refuted = finding("Zero is wrong", test={"path": "tests/test_nil.py", "content": unit_test("calc.double(0), 0")})
    answers = script(
        architect=[plan(task("T1"), task("T2"), task("T3", needs=["T1", "T2"]), task("T4"))],
        coder__T1=[edits(PROJECT | {"calc.py": WRONG_FOR_NEGATIVES, "README.md": "Doubles.\n"})],
        coder__T2=[gap("Round up or down?"), edits(HALF)],
        coder__T3=[edits({"USAGE.md": "Call double or half.\n"})],
        coder__T4=[edits({"README.md": "Doubles and halves.\n"})],
        tester__acceptance=[says(tests=[ACCEPTANCE_TEST, too_strict])],
        tester=[issues(finding(test=NEGATIVE_TEST), refuted), NO_ISSUES],
        security=[says(verdict="FINE"), CLEAN],
        qa=[APPROVE, paid(APPROVE)],
        bug_fixer=[fix],
        weakness_router=[says(remedy="record_assumption", text="Round down.")],
        weakness_router__appeal=[says(upheld=True, reason="The type is left open.", lesson="Test values, not types.")],
    )
    begin_build("paused", answers, "--budget", 1)


def build_with_note_and_edit():
    answers = script(
        coder=[gap("Whole numbers only?"), edits(PROJECT | {"calc.py": WRONG})],
        weakness_router=[says(remedy="ask_user", text="Whole numbers only?")],
        qa=[says(verdict="BLOCK", summary="There is no README."), APPROVE],
        bug_fixer=[paid(edits({"README.md": "Doubles.\n"}))],
    )
    begin_build("paused", answers, "--plan-only", "--max-iterations", 1, "--budget", 1)
    resume("paused", "--note", "Keep it small.")
    resume("failed", "--note", "Yes, whole numbers.")
    write(REPO, {"calc.py": GOOD, "tests/test_calc.py": OWN_TEST + ZERO_TEST})
    resume("paused", "--note", "Add a README.", "--max-iterations", 5)


def build_after_replan():
    twice = {"calc.py": GOOD.replace("double", "twice"), "tests/test_calc.py": OWN_TEST.replace("double", "twice")}
    accepts_twice = ACCEPTANCE_TEST | {"content": ACCEPTANCE_TEST["content"].replace("double", "twice")}
    answers = script(
        architect=[plan(), plan(task("T1"), task("T2"), interface="calc.twice(n)")],
        tester__acceptance=[says(tests=[ACCEPTANCE_TEST]), says(tests=[accepts_twice])],
        coder__T2=[gap("This is a lot.")],
        qa=[gap("Is the name right?"), paid(APPROVE)],
        weakness_router__qa=[says(remedy="replan", text="The name is wrong.")],
        weakness_router=[says(remedy="split_task", text="Code, then words.", subtasks=[task("a"), task("b")])],
    )
    answers["coder:T2.a"] = [edits(twice)]
    answers["coder:T2.b"] = [edits({"README.md": "Call twice.\n"})]
    begin_build("paused", answers, "--budget", 1)


def refactor_after_push():
    old_test = {"tests/test_old.py": unit_test("calc.double(-1), 2", "old")}
    repository(REPO, PROJECT | RED | old_test | {"calc.py": WRONG_FOR_NEGATIVES})
    git(FOLDER, "clone", "--bare", REPO, "origin.git")
    git(REPO, "remote", "add", "origin", FOLDER / "origin.git")
    supersedes = [{"test": "test_old", "reason": "The sign is kept now."}]
    answers = script(
        refactor_architect=[plan(changes_behaviour=True, handles_money=True, supersedes=supersedes)],
        coder=[edits({"calc.py": GOOD, "tests/test_old.py": unit_test("calc.double(-1), -2", "old")})],
        tester__acceptance=[says(tests=[NEGATIVE_TEST | {"covers": ["R1"]}])],
        qa=[APPROVE, says(verdict="BLOCK", summary="There is no README."), APPROVE],
        bug_fixer=[paid(edits({"README.md": "Doubles.\n"}))],
    )
    begin("clean", answers, "refactor", REPO, "Keep the sign.", "--allow-red", "--push", "--budget", 1)
    resume("paused", "--note", "Add a README.", "--no-push")


def quality_between_rounds():
    with_rounds(PROJECT | HALF, cover="", slow="gate: soft\nmax_time_minutes: 0.005", prune="", explain="")
    answers = {
        "round:cover": [edits({"tests/test_calc.py": OWN_TEST + ZERO_TEST})],
        "round:slow": [edits({}) | {"seconds": 60}],
        "round:prune": [edits(WITHOUT_HALF, appeals=[{"test": "test_half", "reason": "Nothing calls half."}])],
        "round:explain": [edits({"README.md": "Doubles.\n"})],
        "reviewer": [paid(says(verdict="APPROVE", granted=["test_half"]))],
    }
    paused = begin_quality(answers, "--budget", 1, "--jobs", 1)
    git(REPO, "switch", paused["branch"])
    commit(REPO, {"NOTES.md": "Mine.\n"}, "Add notes")
    git(REPO, "switch", "main")
    resume("paused")


def quality_within_a_round():
    with_rounds(PROJECT | HALF | RED, explain="", prune="max_retries: 1\nanalyzers: ruff-dead-code")
    appeals = [{"test": "test_half", "reason": "Nothing calls half."}]
    answers = {
        "round:explain": [edits({"README.md": "Doubles.\n"})],
        "round:prune": [edits(WITHOUT_HALF), paid(edits({}, appeals=appeals))],
        "reviewer": [says(verdict="APPROVE", granted=["test_half"])],
    }
    begin_quality(answers, "--budget", 1, "--allow-red")


def audit_between_reviewers():
    repository(REPO, PROJECT)
    write(REPO, HALF | {"calc.py": "import os\n\n\n" + GOOD})
    answers = {"tester": [paid(NO_ISSUES)], "security": [paid(CLEAN)], "qa": [paid(APPROVE)]}
    begin("paused", answers, "audit", REPO, "--base", "main", "--budget", 2)


def build_that_lost_a_test():
    no_readme = says(verdict="BLOCK", summary="There is no README.")
    answers = script(
        coder=[edits(PROJECT | HALF)],
        qa=[no_readme, no_readme, paid(APPROVE), APPROVE],
        bug_fixer=[edits(WITHOUT_HALF), edits({"README.md": "Doubles.\n"}), edits(HALF)],
    )
    begin_build("paused", answers, "--budget", 1)


def quality_that_lost_a_test():
    with_rounds(PROJECT, cover="", loosen="", breaks="", explain="")
    answers = {
        "round:cover": [edits({NEGATIVE_TEST["path"]: NEGATIVE_TEST["content"]})],
        "round:loosen": [edits({NEGATIVE_TEST["path"]: unit_test("abs(calc.double(-3)), 6", "negative")})],
        "round:breaks": [paid(edits({"calc.py": WRONG_FOR_NEGATIVES}))],
        "round:explain": [edits({"README.md": "Doubles.\n"})],
    }
    begin_quality(answers, "--budget", 1, "--jobs", 1)


def entries():
    (journal,) = REPO.glob(".git/gauntlet/runs/*/journal.jsonl")
    return [json.loads(line) for line in journal.read_text().splitlines()[1:]]


def without_owner(member):
    if Path(member.name).name in ("holder.json", "hooks"):  # The host's name, and git's sample hooks.
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record(make):
    """Store the run, then resume it to learn what the release does with it."""
    name = make.__name__.replace("_", "-")
    write(FOLDER, {"home/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n"})
    make()
    with tarfile.open(HERE / f"{name}.tar.gz", "w:gz") as archive:
        archive.add(REPO, "calc", filter=without_owner)
        archive.add(SCRIPT, SCRIPT.name, filter=without_owner)

    stored = len(entries())
    resume("paused")
    added = Counter(entry["kind"] for entry in entries()[stored:])
    assert added == {"sitting": 1, "end": 1}, f"{name} had not come to rest: {added}"
    tree = resume("clean", "--budget", 100)["tree"]
    calls = sorted(entry["key"] for entry in entries()[stored:] if entry["kind"] == "call")
    (HERE / f"{name}.json").write_text(json.dumps({"remaining_calls": calls, "tree": tree}, indent=1) + "\n")


if __name__ == "__main__":
    environment = scrubbed_environment(FOLDER / "home")
    os.environ.clear()
    os.environ.update(environment)
    for function in sys.argv[1:]:
        FOLDER.mkdir()
        try:
            record(globals()[function])
        finally:
            shutil.rmtree(FOLDER)
