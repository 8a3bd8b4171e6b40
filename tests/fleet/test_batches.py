"""Batches through the command line, on a real Temporal server, with workers that share no home."""

import base64
import json
import re
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import git, loop
from support.delivery import made_up_secrets
from support.fleet import benchmark, everything_in, fleet_fixture, harness, own_queue, servers_fixture
from support.model_server import ModelServer, Reply

__all__ = ["fleet_fixture", "servers_fixture"]
pytestmark = pytest.mark.slow
ONE_ROUND = ("dead-code",)


def history_of(fleet, batch):
    """Return Temporal's history of a batch as text, with its payloads decoded."""
    command = ["temporal", "workflow", "show", "--workflow-id", batch, "--output", "json"]
    text = subprocess.run(command, env=fleet.environment("user"), check=True, capture_output=True, text=True).stdout
    payloads = re.findall(r'"data":\s*"([^"]+)"', text)
    return text + "".join(base64.b64decode(payload).decode() for payload in payloads)


def run_fetch_command(row, cwd):
    _, *args = shlex.split(row["fetch"])
    git(cwd, *args)


def a_secret():
    """Return a made-up secret, and a line of code that holds it."""
    return next(iter(made_up_secrets().values()))


def test_faults_repeat_no_call_and_deliver_nothing_twice(tmp_path):
    figures = benchmark.trial(tmp_path, jobs=3, seconds=1.5, lease=8)
    assert figures["exit_code"] == 0
    assert figures["clean"] == 3
    assert figures["delivered_once"] == 3
    assert figures["jobs_resumed"] >= 2
    assert figures["workers_fenced"] >= 1
    assert figures["calls_answered"] >= figures["calls_needed"]
    assert figures["journalled_calls_repeated"] == 0


@pytest.fixture(scope="module")
def mixed(servers):
    """A batch that was sent twice. One job pushes, one has no repository, and one keeps its result."""
    with own_queue(servers) as fleet:
        repo = fleet.create_remote("shop", harness.PROJECT)
        args = ["quality", "--rounds", "dead-code", "--note", "Mind the aardvark."]
        jobs = [
            {"repo": repo, "args": [*args, "--push"]},
            {"repo": str(fleet.folder / "<b>gone"), "args": args},
            {"repo": repo, "args": args},
        ]
        file = fleet.write_batch("mixed", jobs, harness.rounds_script(0, ONE_ROUND))
        batch = fleet.gauntlet("submit", file)["batch"]
        before_any_worker = fleet.gauntlet("status", batch)
        fleet.start("waiting", *harness.GAUNTLET, "submit", file, "--wait")
        harness.wait_until(lambda: "Waiting for a worker" in fleet.log("waiting"), 60)
        fleet.start_worker("mixed", "--slots", "2")
        ended = fleet.gauntlet("submit", file, "--wait")
        sent_again = fleet.gauntlet("submit", file, "--wait")
    pushed, bad, kept = ended["jobs"]
    return SimpleNamespace(
        repo=repo,
        batch=batch,
        before_any_worker=before_any_worker,
        ended=ended,
        sent_again=sent_again,
        pushed=pushed,
        bad=bad,
        kept=kept,
    )


class TestAMixedBatch:
    def test_its_jobs_wait_until_there_is_a_worker(self, mixed):
        assert [row["status"] for row in mixed.before_any_worker["jobs"]] == ["waiting"] * 3

    def test_a_user_who_waits_is_told_how_many_jobs_run(self, mixed, servers):
        assert "Jobs running: " in servers.log("waiting")

    def test_it_ends_with_the_worst_status_and_the_whole_cost(self, mixed):
        assert mixed.ended["status"] == "error"
        assert mixed.ended["reason"] == "3 jobs: 2 clean, 1 error."
        assert mixed.ended["cost_usd"] == 0.2

    def test_a_job_with_a_bad_repository_says_why(self, mixed):
        assert "does not exist" in mixed.bad["reason"]

    def test_a_pushed_result_is_on_its_remote(self, mixed, servers):
        assert git(servers.remotes / "shop.git", "rev-parse", mixed.pushed["branch"]) == mixed.pushed["commit"]

    def test_a_jobs_receipt_is_copied_to_the_user(self, mixed):
        assert json.loads(Path(mixed.kept["receipt"]).read_text())["commit"] == mixed.kept["commit"]

    def test_a_result_that_was_not_pushed_can_be_fetched(self, mixed, tmp_path):
        git(tmp_path, "clone", mixed.repo, "clone")
        run_fetch_command(mixed.kept, cwd=tmp_path / "clone")
        assert git(tmp_path / "clone", "show", f"{mixed.kept['branch']}:dead-code.md") == "Notes."

    def test_jobs_on_one_repository_get_different_branches(self, mixed):
        assert mixed.kept["branch"] != mixed.pushed["branch"]

    def test_its_page_shows_markup_as_text(self, mixed):
        html = Path(mixed.ended["page"]).read_text()
        assert "&lt;b&gt;gone" in html
        assert "<b>gone" not in html

    def test_its_page_links_to_each_report_and_receipt(self, mixed):
        page = Path(mixed.ended["page"])
        links = re.findall('href="(.*?)"', page.read_text())
        assert len(links) == 4
        for link in links:
            assert (page.parent / link).exists()

    def test_temporal_is_told_nothing_of_the_jobs(self, mixed, servers):
        history = history_of(servers, mixed.batch)
        assert "mixed-state" in history
        assert not re.search("aardvark|dead-code|shop|gone", history)

    def test_the_repositorys_own_code_stays_off_the_state_remote(self, mixed, servers):
        assert "def add" not in everything_in(servers.remotes / "mixed-state.git")

    def test_sending_it_again_runs_nothing_again(self, mixed, servers):
        assert mixed.sent_again == mixed.ended
        assert servers.log("mixed").count(": taken") == 3
        assert len(servers.deliveries("shop")) == 1

    def test_status_lists_it(self, mixed, servers):
        assert mixed.batch in json.dumps(servers.gauntlet("status"))


@pytest.fixture(scope="module")
def cancelled(servers, tmp_path_factory):
    """A build whose coder leaked a secret. It was cancelled during its review, and resumed on another worker."""
    folder = tmp_path_factory.mktemp("cancelled")
    secret, line = a_secret()
    leak = loop.edits(loop.PROJECT | {"keys.py": line}, f"I used {secret}.") | {"cost_usd": 1}
    answers = loop.script(coder=[leak], bug_fixer=[loop.edits({"keys.py": None})])
    script = loop.saved(folder, answers | {"qa": [loop.APPROVE | {"seconds": 600}]})
    with own_queue(servers) as fleet:
        file = fleet.write_batch("leak", [{"args": ["Double numbers.", "--replay", str(script)]}], None, {"jobs": 1})
        fleet.start_worker("first")
        batch = fleet.gauntlet("submit", file)["batch"]
        harness.wait_until(lambda: re.search(r"qa +asking", fleet.log("first")))

        cancel = [*harness.GAUNTLET, "submit", batch, "--cancel"]
        other_namespace = fleet.environment("user") | {"TEMPORAL_NAMESPACE": "other"}
        misdirected = subprocess.run(cancel, env=other_namespace, capture_output=True, text=True)
        ended = fleet.gauntlet("submit", batch, "--cancel")
        harness.wait_until(lambda: not fleet.workers["first"].children(), 60)
        fleet.kill(fleet.workers["first"])

        loop.saved(folder, answers)
        fleet.start_worker("second")
        [resumed] = fleet.gauntlet("submit", file, "--resume", "--wait")["jobs"]
    return SimpleNamespace(secret=secret, misdirected=misdirected, ended=ended, resumed=resumed)


class TestACancelledBuild:
    def test_cancelling_in_the_wrong_namespace_is_an_error(self, cancelled):
        assert cancelled.misdirected.returncode == 2
        assert "Nothing was cancelled" in cancelled.misdirected.stderr

    def test_it_is_paused(self, cancelled):
        assert cancelled.ended["status"] == "paused", cancelled.ended["reason"]
        assert cancelled.ended["jobs"][0]["reason"] == "The batch was cancelled."

    def test_it_goes_on_elsewhere_to_a_result_that_can_be_cloned(self, cancelled, tmp_path):
        assert cancelled.resumed["status"] == "clean", cancelled.resumed["reason"]
        run_fetch_command(cancelled.resumed, cwd=tmp_path)
        assert git(tmp_path / "job-1", "rev-parse", "HEAD") == cancelled.resumed["commit"]

    def test_it_goes_on_from_the_call_that_was_withheld_and_counts_both_tries(self, cancelled, servers):
        asked = re.findall(r"(\S+) +asking", servers.log("second"))
        assert asked[0] == "coder:T1"
        assert "architect" not in asked
        assert "tester:acceptance" not in asked
        assert cancelled.resumed["cost_usd"] == 2

    def test_its_code_reaches_the_state_remote_and_its_secret_does_not(self, cancelled, servers):
        state = everything_in(servers.remotes / "leak-state.git")
        assert "return n * 2\n" in state
        assert cancelled.secret not in state


def test_a_result_that_would_carry_an_old_secret_stays_on_its_worker(fleet, tmp_path):
    secret, line = a_secret()
    repo = fleet.create_remote("old", harness.PROJECT | {"notes.md": line})
    script = loop.saved(tmp_path, {"round": [loop.edits({"notes.md": f"{line}\nMore.\n"})]})
    job = {"repo": repo, "args": ["quality", "--rounds=dead-code", f"--replay={script}"]}
    file = fleet.write_batch("old", [job], None)
    fleet.start_worker("old")

    [row] = fleet.gauntlet("submit", file, "--wait")["jobs"]

    assert row["status"] == "error", row["reason"]
    assert row["fetch"] is None
    bundle = Path(re.search(r"It is in (\S+)", row["reason"])[1])
    assert bundle.read_bytes().startswith(b"# v2 git bundle")
    assert secret not in everything_in(fleet.remotes / "old-state.git")


def test_a_secret_in_the_arguments_is_refused_before_anything_is_sent(fleet):
    _, line = a_secret()
    ended = fleet.gauntlet("submit", fleet.write_batch("typed", [{"args": [f"Build a bot with {line}"]}], None))
    assert ended["status"] == "error", ended["reason"]
    assert ended["reason"].startswith("Job 1 holds a secret")
    assert everything_in(fleet.remotes / "typed-state.git") == ""


def test_a_providers_limit_becomes_a_timer(fleet):
    limited = Reply(status=429, error={"type": "rate_limit_error", "message": "Later."}, headers={"retry-after": "3"})
    settings = harness.SETTINGS | {"profile": "api", "retry": {"longest_wait_seconds": 1}}
    file = fleet.write_batch("limit", fleet.quality_jobs("limit", 1, ONE_ROUND, ["--wait"]), None, settings)
    with ModelServer([limited, Reply(answer={"summary": "Nothing to remove."})]) as model:
        fleet.start_worker("limited", **model.environment("openai"))
        ended = fleet.gauntlet("submit", file, "--wait")
    assert ended["status"] == "clean", ended["reason"]
    assert len(model.asked) == 2
    assert "EVENT_TYPE_TIMER_FIRED" in history_of(fleet, ended["batch"])


@pytest.fixture(scope="module")
def capped(servers):
    """Two jobs that need $2 each, sent with a budget of $1.50 and resumed with one of $4."""
    rounds = harness.ROUNDS[:2]
    with own_queue(servers) as fleet:
        jobs = fleet.quality_jobs("cap", 2, rounds, ["--push", "--budget=1.5"])
        file = fleet.write_batch("cap", jobs, harness.rounds_script(0, rounds, cost=1), budget=1.5)
        fleet.start_worker("capped", "--slots", "2")
        paused = fleet.gauntlet("submit", file, "--wait")

        raised = file.read_text().replace('"budget": 1.5', '"budget": 4').replace("--budget=1.5", "--budget=2")
        file.write_text(raised.replace("cap-2.git", "mended.git"))
        edited = fleet.gauntlet("submit", file, "--resume")

        file.write_text(raised)
        resumed = fleet.gauntlet("submit", file, "--wait", "--resume")
        return SimpleNamespace(paused=paused, edited=edited, resumed=resumed, calls=fleet.count_answered_calls())


class TestABatchOverItsBudget:
    def test_it_pauses_within_the_budget(self, capped):
        assert capped.paused["reason"] == "2 jobs: 2 paused."
        assert capped.paused["cost_usd"] == 1

    def test_a_resume_refuses_any_edit_but_to_the_budgets(self, capped):
        """That would be another batch, paid for and delivered all over again."""
        assert "its file has changed since" in capped.edited["reason"]

    def test_a_higher_budget_finishes_it_and_repeats_no_call(self, capped):
        assert capped.resumed["status"] == "clean", capped.resumed["reason"]
        assert capped.resumed["cost_usd"] == 4
        assert capped.calls == 4
