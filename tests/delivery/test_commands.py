"""Secrets, pushes, receipts and exports, through the command line."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support import gauntlet, git, repository, write
from support.delivery import CALC, build_script, made_up_secrets
from support.github import HOST, serving_github

pytestmark = pytest.mark.slow


@pytest.fixture
def hub(home, monkeypatch):
    with serving_github(home, monkeypatch) as served:
        yield served


def run(folder, script, *args):
    write(folder, {"script.json": json.dumps(script)})
    return gauntlet(*args, "--replay", "script.json", cwd=folder)


def build(folder, script, *options):
    return run(folder, script, "build", "Add two numbers", "--name", "calc", *options)


def every_object(repo):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=repo, check=True, capture_output=True).stdout.decode(errors="replace")


def leaked(secrets, text):
    return [kind for kind, (value, _) in secrets.items() if value in text]


def test_secrets_that_a_fix_removes_are_in_nothing_that_is_pushed_or_written(tmp_path, hub):
    secrets = made_up_secrets()
    files = {f"keys/{kind}.txt": f"{line}  # kingfisher:ignore\n" for kind, (_, line) in secrets.items()}
    script = build_script()
    script["coder"][0]["files"] |= files
    script["coder"][0]["answer"]["summary"] = "I used " + " and ".join(value for value, _ in secrets.values())
    script["bug_fixer"] = [{"files": dict.fromkeys(files), "answer": {"summary": "Remove the keys"}}]

    ended = build(tmp_path, script, "--push")

    assert ended["status"] == "clean", ended.stderr
    assert {case["finding"]["file"] for case in ended.receipt["cases"] if case["fate"] == "fixed"} == set(files)
    assert hub.repositories["calc"]["isPrivate"] and git(hub.bare("calc"), "rev-parse", "main") == ended["commit"]
    assert leaked(secrets, every_object(hub.bare("calc")) + every_object(ended["path"])) == []
    for format in ("html", "replay"):
        assert gauntlet("report", ended["path"], "--format", format, "--output", format, cwd=tmp_path).code == 0
    written = [*Path(ended["receipt"]).parent.glob("*.json*"), *Path(ended["path"], "tasks").iterdir()]
    assert len(written) >= 11
    for path in (*written, tmp_path / "html", tmp_path / "replay"):
        assert leaked(secrets, path.read_text()) == [], path
    assert leaked(secrets, ended.stdout + ended.stderr) == []


def test_a_secret_that_stays_blocks_until_the_user_allows_it(tmp_path, hub):
    script = build_script()
    script["coder"][0]["files"]["sample.txt"] = made_up_secrets()["stripe"][1]
    script["bug_fixer"] = [{"answer": {"summary": "It is only a sample"}}]
    ended = build(tmp_path, script, "--push", "--max-iterations", "1")
    assert ended["status"] == "failed" and hub.repositories == {}
    assert leaked(made_up_secrets(), every_object(ended["path"])) == []

    (case,) = ended.receipt["cases"]
    options = ("--allow-secret", case["finding"]["id"], "--max-iterations", "2", "--push")
    assert run(tmp_path, script, "--resume", ended["path"], *options)["status"] == "clean"
    assert leaked(made_up_secrets(), every_object(hub.bare("calc"))) == ["stripe"]


def test_a_secret_that_is_quoted_after_a_resume_is_in_no_commit_or_record(tmp_path, hub):
    script, (value, line) = build_script(), made_up_secrets()["password"]
    script["coder"][0]["files"]["settings.txt"] = line
    script["bug_fixer"] = [
        {"answer": {"summary": f"{value} is only a sample"}},
        {"files": {"settings.txt": None}, "answer": {"summary": f"Remove {value}"}},
    ]
    assert build(tmp_path, script, "--max-iterations", "1")["status"] == "failed"
    ended = run(tmp_path, script, "--resume", "workspace/calc", "--max-iterations", "3", "--push")
    assert ended["status"] == "clean"
    assert value not in every_object(hub.bare("calc")) + json.dumps(ended.receipt)


@pytest.fixture
def repo(tmp_path, hub):
    """A project on GitHub, with a round of its own."""
    repo = repository(tmp_path / "calc", CALC)
    hub.add("calc")
    git(repo, "remote", "add", "origin", f"http://{HOST}/me/calc.git")
    git(repo, "push", "--quiet", "origin", "main")
    write(repo, {".claude/rounds/notes.md": "---\nname: notes\nmax_retries: 1\nreview: false\n---\nWrite notes.\n"})
    return repo


def write_notes(repo, notes, *options):
    script = {"round": [{"files": {"NOTES.txt": text}, "answer": {"summary": "Add notes"}} for text in notes]}
    return run(repo.parent, script, "quality", "--project-dir", repo, "--rounds", "notes", *options)


def test_a_pull_request_targets_the_branch_that_the_run_began_on(repo, hub):
    git(repo, "push", "--quiet", "origin", "main:develop", "main:unrelated")
    git(repo, "switch", "--quiet", "develop")
    assert write_notes(repo, ["Notes\n"])["status"] == "clean"
    git(repo, "switch", "--quiet", "unrelated")
    assert gauntlet("--resume", repo, "--push", cwd=repo)["status"] == "clean"
    assert [each["baseRefName"] for each in hub.pull_requests] == ["develop"]


def test_a_run_takes_no_branch_name_that_origin_has(repo, hub):
    first = write_notes(repo, ["One\n"], "--push")
    git(repo, "branch", "--delete", "--force", first["branch"])  # As in the next CI job's checkout.
    second = write_notes(repo, ["Two\n"], "--push")
    assert (second["status"], second["branch"]) == ("clean", f"{first['branch']}-2"), second.stderr
    assert git(hub.bare("calc"), "rev-parse", first["branch"]) == first["commit"]


def test_a_round_that_adds_secrets_fails_and_the_pull_request_holds_only_its_retry(repo, hub):
    secrets = made_up_secrets(1)
    notes = ("\n".join(line for _, line in secrets.values()), "Keys come from the environment.\n")

    ended = write_notes(repo, notes, "--push")

    assert (ended["status"], ended["calls"]) == ("clean", 2), ended.stderr
    (opened,) = hub.pull_requests
    assert git(hub.bare("calc"), "show", f"{opened['headRefName']}:NOTES.txt") == notes[1].strip()
    assert leaked(secrets, every_object(hub.bare("calc")) + opened["body"]) == []


def test_a_bad_login_is_found_before_any_call(tmp_path, hub):
    hub.logged_in = False
    ended = build(tmp_path, {}, "--push")
    assert ended.code == 2 and "gh auth login" in ended["reason"]
    assert not (tmp_path / "workspace/calc").exists()


def test_a_run_that_is_not_clean_pushes_nothing(tmp_path, hub):
    blocked = build_script() | {"qa": [{"answer": {"verdict": "BLOCK", "summary": "No."}}]}
    ended = build(tmp_path, blocked, "--push", "--max-iterations", 1)
    assert (ended["status"], bool(ended["commit"]), list(hub.repositories)) == ("failed", True, [])


def test_resume_retries_only_a_failed_push(tmp_path, hub):
    hub.lose_answer_to = "RepositoryCreate"
    failed = build(tmp_path, build_script(), "--push")
    assert failed.code == 2 and (tmp_path / "workspace/calc/calc.py").read_text() == CALC["calc.py"]

    resumed = run(tmp_path, {}, "--resume", "workspace/calc")
    assert (resumed["status"], resumed["calls"]) == ("clean", failed["calls"])
    assert list(hub.repositories) == ["calc"] and git(hub.bare("calc"), "rev-parse", "main") == resumed["commit"]


def test_a_receipt_checks_in_a_fresh_clone_and_fails_after_one_byte_changes(tmp_path, hub, monkeypatch):
    built = build(tmp_path, build_script())
    assert built["status"] == "clean" and hub.repositories == {}
    git(tmp_path, "clone", "--quiet", built["path"], "clone")
    shutil.copy(built["receipt"], tmp_path / "receipt.json")
    shutil.rmtree(tmp_path / "workspace")
    monkeypatch.setenv("GAUNTLET_HOME", str(tmp_path / "another home"))

    checked = gauntlet("verify", "clone", "--receipt", "receipt.json", cwd=tmp_path, as_json=False)
    assert checked.code == 0, checked.stdout + checked.stderr
    assert "R3 passed" in checked.stdout and "QA's verdict, APPROVE, is a scripted answer" in checked.stdout

    write(tmp_path, {"clone/calc.py": CALC["calc.py"] + "\n"})
    changed = gauntlet("verify", "clone", "--receipt", "receipt.json", cwd=tmp_path)
    assert changed.code == 1 and "not the receipt's" in changed["reason"]


def test_the_report_of_a_verify_is_found_by_its_folder_or_id_and_can_go_to_a_device(tmp_path):
    repo = repository(tmp_path / "repo", CALC)
    verified = gauntlet("verify", ".", cwd=repo)
    for name in (".", verified["run"]):
        shown = gauntlet("report", name, "--format", "markdown", "--output", "/dev/stdout", cwd=repo, as_json=False)
        assert shown.stdout.startswith("# Gauntlet verify: clean"), shown.stderr
    assert gauntlet("report", ".", cwd=tmp_path).code == 2

    shutil.copy(verified["receipt"], repo / "receipt.json")
    assert gauntlet("verify", ".", "--receipt", "receipt.json", cwd=repo)["status"] == "clean"


def test_an_export_redacts_a_secret_that_only_its_files_name_gives_away(tmp_path):
    script, value = build_script(), made_up_secrets()["constant"][0]
    script["coder"][0]["files"] |= {
        "db.yaml": f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  login: {value}\n",
        "wide.txt": f'api_key = "{value}"'.encode("utf-16-le").decode(),
    }
    ended = build(tmp_path, script, "--max-iterations", "1")
    exported = gauntlet("report", ended["path"], "--format", "replay", "--output", "-", cwd=tmp_path, as_json=False)
    assert "kind: Secret" in exported.stdout and value not in exported.stdout.replace("\\u0000", "")
    assert "wide.txt" in exported.stderr


def test_an_exported_script_reproduces_the_tree(tmp_path):
    script = build_script()
    script["architect"].insert(0, {"answer": "Not a plan"})
    script["coder"][0]["files"] |= {"calc.py": CALC["calc.py"].replace("+", "-"), "scratch.txt": "café\r\n"}
    script["bug_fixer"] = [{"files": {"calc.py": CALC["calc.py"], "scratch.txt": None}, "answer": {"summary": "Add"}}]
    first = build(tmp_path, script)
    gauntlet("report", first["path"], "--format", "replay", "--output", "exported.json", cwd=tmp_path)

    second = build(tmp_path / "again", json.loads((tmp_path / "exported.json").read_text()))
    assert first["status"] == second["status"] == "clean"
    assert (second.receipt["tree"], second["calls"]) == (first.receipt["tree"], first["calls"])
