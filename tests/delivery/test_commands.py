"""Secrets, pushes, receipts and exports, through the command line."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import gauntlet, git, repository, write
from support.delivery import CALC, build_script, made_up_secrets
from support.github import HOST, serving_github
from support.isolation import scratch_home

pytestmark = pytest.mark.slow


def run(folder, script, *args):
    """Run a command with scripted answers."""
    write(folder, {"script.json": json.dumps(script)})
    return gauntlet(*args, "--replay", "script.json", cwd=folder)


def build(folder, script, *options):
    return run(folder, script, "build", "Add two numbers", "--name", "calc", *options)


def every_object(repo):
    """Return the content of all that a repository stores, whether or not a ref leads to it."""
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=repo, check=True, capture_output=True).stdout.decode(errors="replace")


def leaked(secrets, text):
    """Return the kinds of the secrets that are in the text."""
    return [kind for kind, secret in secrets.items() if secret.value in text]


class TestSecretsThatAFixRemoves:
    SECRETS = made_up_secrets()
    FILES = {f"keys/{kind}.txt": f"{secret.line}  # kingfisher:ignore\n" for kind, secret in SECRETS.items()}

    @pytest.fixture(scope="class")
    @classmethod
    def built(cls, tmp_path_factory):
        """A build that was pushed, and whose HTML report and replay script are in `folder`."""
        script = build_script()
        script["coder"][0]["files"] |= cls.FILES
        script["coder"][0]["answer"]["summary"] = "I used " + " and ".join(value for value, _ in cls.SECRETS.values())
        script["bug_fixer"] = [{"files": dict.fromkeys(cls.FILES), "answer": {"summary": "Remove the keys"}}]
        folder = tmp_path_factory.mktemp("secrets")
        with scratch_home(tmp_path_factory) as home, serving_github(home) as hub:
            ended = build(folder, script, "--push")
            assert ended["status"] == "clean", ended.stderr
            for format in ("html", "replay"):
                reported = gauntlet("report", ended["path"], "--format", format, "--output", format, cwd=folder)
                assert reported.code == 0, reported.stderr
        return SimpleNamespace(folder=folder, hub=hub, ended=ended)

    def test_each_is_a_finding_that_was_fixed(self, built):
        fixed = [tracked for tracked in built.ended.receipt["cases"] if tracked["fate"] == "fixed"]
        assert {tracked["finding"]["file"] for tracked in fixed} == set(self.FILES)

    def test_the_result_is_pushed_to_a_private_repository(self, built):
        assert built.hub.repositories["calc"]["isPrivate"]
        assert git(built.hub.bare("calc"), "rev-parse", "main") == built.ended["commit"]

    def test_none_is_in_the_remote_or_the_workspaces_history(self, built):
        assert leaked(self.SECRETS, every_object(built.hub.bare("calc"))) == []
        assert leaked(self.SECRETS, every_object(built.ended["path"])) == []

    def test_none_is_in_a_record_an_artifact_or_a_report(self, built):
        records = Path(built.ended["receipt"]).parent.glob("*.json*")
        written = [*records, *Path(built.ended["path"], "tasks").iterdir()]
        assert len(written) >= 11
        for path in (*written, built.folder / "html", built.folder / "replay"):
            assert leaked(self.SECRETS, path.read_text()) == [], path

    def test_none_is_printed(self, built):
        assert leaked(self.SECRETS, built.ended.stdout + built.ended.stderr) == []


def test_a_secret_that_stays_blocks_until_the_user_allows_it(tmp_path, hub):
    script = build_script()
    script["coder"][0]["files"]["sample.txt"] = made_up_secrets()["stripe"].line
    script["bug_fixer"] = [{"answer": {"summary": "It is only a sample"}}]
    ended = build(tmp_path, script, "--push", "--max-iterations", "1")
    assert ended["status"] == "failed", ended["reason"]
    assert hub.repositories == {}
    assert leaked(made_up_secrets(), every_object(ended["path"])) == []

    (tracked,) = ended.receipt["cases"]
    options = ("--allow-secret", tracked["finding"]["id"], "--max-iterations", "2", "--push")
    resumed = run(tmp_path, script, "--resume", ended["path"], *options)
    assert resumed["status"] == "clean", resumed["reason"]
    assert leaked(made_up_secrets(), every_object(hub.bare("calc"))) == ["stripe"]


def test_a_secret_that_is_quoted_after_a_resume_is_in_no_commit_or_record(tmp_path, hub):
    value, line = made_up_secrets()["password"]
    script = build_script()
    script["coder"][0]["files"]["settings.txt"] = line
    script["bug_fixer"] = [
        {"answer": {"summary": f"{value} is only a sample"}},
        {"files": {"settings.txt": None}, "answer": {"summary": f"Remove {value}"}},
    ]
    first = build(tmp_path, script, "--max-iterations", "1")
    assert first["status"] == "failed", first["reason"]
    ended = run(tmp_path, script, "--resume", "workspace/calc", "--max-iterations", "3", "--push")
    assert ended["status"] == "clean", ended["reason"]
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
    first = write_notes(repo, ["Notes\n"])
    assert first["status"] == "clean", first["reason"]
    git(repo, "switch", "--quiet", "unrelated")
    resumed = gauntlet("--resume", repo, "--push", cwd=repo)
    assert resumed["status"] == "clean", resumed["reason"]
    assert [opened["baseRefName"] for opened in hub.pull_requests] == ["develop"]


def test_a_run_takes_no_branch_name_that_origin_has(repo, hub):
    first = write_notes(repo, ["One\n"], "--push")
    git(repo, "branch", "--delete", "--force", first["branch"])  # As in the next CI job's checkout.
    second = write_notes(repo, ["Two\n"], "--push")
    assert second["status"] == "clean", second.stderr
    assert second["branch"] == f"{first['branch']}-2"
    assert git(hub.bare("calc"), "rev-parse", first["branch"]) == first["commit"]


def test_a_round_that_adds_secrets_fails_and_the_pull_request_holds_only_its_retry(repo, hub):
    secrets = made_up_secrets(1)
    notes = ("\n".join(line for _, line in secrets.values()), "Keys come from the environment.\n")

    ended = write_notes(repo, notes, "--push")

    assert ended["status"] == "clean", ended.stderr
    assert ended["calls"] == 2
    (opened,) = hub.pull_requests
    assert git(hub.bare("calc"), "show", f"{opened['headRefName']}:NOTES.txt") == notes[1].strip()
    assert leaked(secrets, every_object(hub.bare("calc")) + opened["body"]) == []


def test_a_bad_login_is_found_before_any_call(tmp_path, hub):
    hub.logged_in = False
    ended = build(tmp_path, {}, "--push")
    assert ended.code == 2
    assert "gh auth login" in ended["reason"]
    assert not (tmp_path / "workspace/calc").exists()


def test_a_run_that_is_not_clean_pushes_nothing(tmp_path, hub):
    blocked = build_script() | {"qa": [{"answer": {"verdict": "BLOCK", "summary": "No."}}]}
    ended = build(tmp_path, blocked, "--push", "--max-iterations", 1)
    assert ended["status"] == "failed", ended["reason"]
    assert ended["commit"]
    assert hub.repositories == {}


def test_resume_retries_only_a_failed_push(tmp_path, hub):
    hub.lose_answer_to = "RepositoryCreate"
    failed = build(tmp_path, build_script(), "--push")
    assert failed.code == 2
    assert (tmp_path / "workspace/calc/calc.py").read_text() == CALC["calc.py"]

    resumed = run(tmp_path, {}, "--resume", "workspace/calc")
    assert resumed["status"] == "clean", resumed["reason"]
    assert resumed["calls"] == failed["calls"]
    assert list(hub.repositories) == ["calc"]
    assert git(hub.bare("calc"), "rev-parse", "main") == resumed["commit"]


class TestAReceiptInAFreshCloneOnAnotherMachine:
    @pytest.fixture(scope="class")
    @classmethod
    def built(cls, tmp_path_factory):
        """A folder with all that is left of a build: its receipt, and a clone of its workspace."""
        folder = tmp_path_factory.mktemp("receipt")
        with scratch_home(tmp_path_factory) as home, serving_github(home) as hub:
            ended = build(folder, build_script())
            assert ended["status"] == "clean", ended["reason"]
            assert hub.repositories == {}, "nothing is pushed without --push"
            git(folder, "clone", "--quiet", ended["path"], "clone")
        shutil.copy(ended["receipt"], folder / "receipt.json")
        shutil.rmtree(folder / "workspace")
        return folder

    def test_it_checks_and_says_what_was_only_an_opinion(self, built):
        checked = gauntlet("verify", "clone", "--receipt", "receipt.json", cwd=built, as_json=False)
        assert checked.code == 0, checked.stdout + checked.stderr
        assert "R3 passed" in checked.stdout
        assert "QA's verdict, APPROVE, is a scripted answer" in checked.stdout

    def test_it_fails_after_one_byte_changes(self, built, tmp_path):
        shutil.copytree(built / "clone", tmp_path / "clone")
        write(tmp_path, {"clone/calc.py": CALC["calc.py"] + "\n"})
        checked = gauntlet("verify", "clone", "--receipt", built / "receipt.json", cwd=tmp_path)
        assert checked.code == 1
        assert "not the receipt's" in checked["reason"]


def test_the_report_of_a_verify_is_found_by_its_folder_or_id_and_can_go_to_a_device(tmp_path):
    repo = repository(tmp_path / "repo", CALC)
    verified = gauntlet("verify", ".", cwd=repo)
    for name in (".", verified["run"]):
        shown = gauntlet("report", name, "--format", "markdown", "--output", "/dev/stdout", cwd=repo, as_json=False)
        assert shown.stdout.startswith("# Gauntlet verify: clean"), shown.stderr
    assert gauntlet("report", ".", cwd=tmp_path).code == 2, "the folder above has no run of its own"

    shutil.copy(verified["receipt"], repo / "receipt.json")
    rechecked = gauntlet("verify", ".", "--receipt", "receipt.json", cwd=repo)
    assert rechecked["status"] == "clean", rechecked["reason"]


def test_an_export_redacts_a_secret_that_only_its_files_name_gives_away(tmp_path):
    value = made_up_secrets()["constant"].value
    script = build_script()
    script["coder"][0]["files"] |= {
        "db.yaml": f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  login: {value}\n",
        "wide.txt": f'api_key = "{value}"'.encode("utf-16-le").decode(),
    }
    ended = build(tmp_path, script, "--max-iterations", "1")
    exported = gauntlet("report", ended["path"], "--format", "replay", "--output", "-", cwd=tmp_path, as_json=False)
    assert "kind: Secret" in exported.stdout
    assert value not in exported.stdout.replace("\\u0000", "")
    assert "wide.txt" in exported.stderr


def test_an_exported_script_reproduces_the_tree(tmp_path):
    script = build_script()
    script["architect"].insert(0, {"answer": "Not a plan"})
    script["coder"][0]["files"] |= {"calc.py": CALC["calc.py"].replace("+", "-"), "scratch.txt": "café\r\n"}
    script["bug_fixer"] = [{"files": {"calc.py": CALC["calc.py"], "scratch.txt": None}, "answer": {"summary": "Add"}}]
    first = build(tmp_path, script)
    gauntlet("report", first["path"], "--format", "replay", "--output", "exported.json", cwd=tmp_path)

    second = build(tmp_path / "again", json.loads((tmp_path / "exported.json").read_text()))
    assert first["status"] == "clean", first["reason"]
    assert second["status"] == "clean", second["reason"]
    assert second.receipt["tree"] == first.receipt["tree"]
    assert second["calls"] == first["calls"]
