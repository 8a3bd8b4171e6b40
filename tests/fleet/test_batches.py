"""Batches through the command line, on a real Temporal server, with workers that share no home."""

import base64
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support import git, loop
from support.delivery import made_up_secrets
from support.fleet import benchmark, everything_in, fleet_fixture, harness, servers_fixture
from support.model_server import ModelServer, Reply

__all__ = ["fleet_fixture", "servers_fixture"]
pytestmark = pytest.mark.slow
ONE_ROUND = ("dead-code",)


def history_of(fleet, batch):
    """Temporal's history as text, with its payloads decoded."""
    command = ["temporal", "workflow", "show", "--workflow-id", batch, "--output", "json"]
    text = subprocess.run(command, env=fleet.environment("user"), check=True, capture_output=True, text=True).stdout
    return text + "".join(base64.b64decode(data).decode() for data in re.findall(r'"data":\s*"([^"]+)"', text))


def test_faults_repeat_no_call_and_deliver_nothing_twice(tmp_path):
    figures = benchmark.trial(tmp_path, jobs=3, seconds=1.5, lease=8)
    assert (figures["exit_code"], figures["clean"], figures["delivered_once"]) == (0, 3, 3)
    assert figures["jobs_resumed"] >= 2
    assert figures["workers_fenced"] >= 1
    assert figures["calls_answered"] >= figures["calls_needed"]
    assert figures["journalled_calls_repeated"] == 0


def test_a_mixed_batch_ends_with_one_table_and_one_page_and_runs_once(fleet, tmp_path):
    repo = fleet.remote("shop", harness.PROJECT)
    args = ["quality", "--rounds", "dead-code", "--note", "Mind the aardvark."]
    jobs = [
        {"repo": repo, "args": [*args, "--push"]},
        {"repo": str(tmp_path / "<b>gone"), "args": args},
        {"repo": repo, "args": args},
    ]
    file = fleet.batch("mixed", jobs, harness.script(0, ONE_ROUND))
    batch = fleet.gauntlet("submit", file)["batch"]
    assert [row["status"] for row in fleet.gauntlet("status", batch)["jobs"]] == ["waiting"] * 3
    fleet.start("waiting", *harness.GAUNTLET, "submit", file, "--wait")
    harness.until(lambda: "Waiting for a worker" in fleet.log("waiting"), 60)
    fleet.start_worker("mixed", "--slots", "2")
    ended = fleet.gauntlet("submit", file, "--wait")
    pushed, bad, kept = ended["jobs"]

    assert (ended["status"], ended["reason"], ended["cost_usd"]) == ("error", "3 jobs: 2 clean, 1 error.", 0.2)
    assert "Jobs running: " in fleet.log("waiting")
    assert "does not exist" in bad["reason"]
    assert git(fleet.remotes / "shop.git", "rev-parse", pushed["branch"]) == pushed["commit"]
    assert json.loads(Path(kept["receipt"]).read_text())["commit"] == kept["commit"]
    git(tmp_path, "clone", repo, "clone")
    git(tmp_path / "clone", *shlex.split(kept["fetch"])[1:])
    assert git(tmp_path / "clone", "show", f"{kept['branch']}:dead-code.md") == "Notes."
    assert kept["branch"] != pushed["branch"]

    page = Path(ended["page"])
    assert "&lt;b&gt;gone" in page.read_text()
    assert "<b>gone" not in page.read_text()
    assert [(page.parent / link).exists() for link in re.findall('href="(.*?)"', page.read_text())] == [True] * 4
    history = history_of(fleet, batch)
    assert "mixed-state" in history
    assert not re.search("aardvark|dead-code|shop|gone", history)
    assert "def add" not in everything_in(fleet.remotes / "mixed-state.git")

    assert fleet.gauntlet("submit", file, "--wait") == ended
    assert (fleet.log("mixed").count(": taken"), len(fleet.deliveries("shop"))) == (3, 1)
    assert batch in json.dumps(fleet.gauntlet("status"))


def test_a_cancelled_build_goes_on_elsewhere_and_its_secret_never_reaches_the_state(fleet, tmp_path):
    secret, line = next(iter(made_up_secrets().values()))
    leak = loop.edits(loop.PROJECT | {"keys.py": line}, f"I used {secret}.") | {"cost_usd": 1}
    answers = loop.script(coder=[leak], bug_fixer=[loop.edits({"keys.py": None})])
    slow = loop.saved(tmp_path, answers | {"qa": [loop.APPROVE | {"seconds": 600}]})
    file = fleet.batch("leak", [{"args": ["Double numbers.", "--replay", str(slow)]}], None, {"jobs": 1})
    fleet.start_worker("first")
    batch = fleet.gauntlet("submit", file)["batch"]
    harness.until(lambda: re.search(r"qa +asking", fleet.log("first")))

    command = [*harness.GAUNTLET, "submit", batch, "--cancel"]
    elsewhere = subprocess.run(
        command, env=fleet.environment("user") | {"TEMPORAL_NAMESPACE": "other"}, capture_output=True
    )
    assert (elsewhere.returncode, b"Nothing was cancelled" in elsewhere.stderr) == (2, True)
    cancelled = fleet.gauntlet("submit", batch, "--cancel")
    assert (cancelled["status"], cancelled["jobs"][0]["reason"]) == ("paused", "The batch was cancelled.")
    harness.until(lambda: not fleet.workers["first"].children(), 60)
    fleet.end(fleet.workers["first"])
    loop.saved(tmp_path, answers)
    fleet.start_worker("second")
    [row] = fleet.gauntlet("submit", file, "--resume", "--wait")["jobs"]

    assert (row["status"], row["cost_usd"]) == ("clean", 2)
    assert re.findall(r"(\S+) +asking", fleet.log("second"))[0] == "coder:T1"
    assert not re.search(r"(architect|tester:acceptance) +asking", fleet.log("second"))
    git(tmp_path, *shlex.split(row["fetch"])[1:])
    assert git(tmp_path / "job-1", "rev-parse", "HEAD") == row["commit"]
    state = everything_in(fleet.remotes / "leak-state.git")
    assert "return n * 2\n" in state
    assert secret not in state


def test_a_result_that_would_carry_an_old_secret_stays_on_its_worker(fleet, tmp_path):
    secret, line = next(iter(made_up_secrets().values()))
    repo = fleet.remote("old", harness.PROJECT | {"notes.md": line})
    script = loop.saved(tmp_path, {"round": [loop.edits({"notes.md": f"{line}\nMore.\n"})]})
    file = fleet.batch("old", [{"repo": repo, "args": ["quality", "--rounds=dead-code", f"--replay={script}"]}], None)
    fleet.start_worker("old")
    [row] = fleet.gauntlet("submit", file, "--wait")["jobs"]
    assert (row["status"], row["fetch"]) == ("error", None)
    assert Path(re.search(r"It is in (\S+)", row["reason"])[1]).read_bytes().startswith(b"# v2 git bundle")
    assert secret not in everything_in(fleet.remotes / "old-state.git")


def test_a_secret_in_the_arguments_is_refused_before_anything_is_sent(fleet):
    _, line = next(iter(made_up_secrets().values()))
    ended = fleet.gauntlet("submit", fleet.batch("typed", [{"args": [f"Build a bot with {line}"]}], None))
    assert (ended["status"], ended["reason"][:20]) == ("error", "Job 1 holds a secret")
    assert everything_in(fleet.remotes / "typed-state.git") == ""


def test_a_providers_limit_becomes_a_timer(fleet):
    limited = Reply(status=429, error={"type": "rate_limit_error", "message": "Later."}, headers={"retry-after": "3"})
    settings = harness.SETTINGS | {"profile": "api", "retry": {"longest_wait_seconds": 1}}
    file = fleet.batch("limit", fleet.quality_jobs("limit", 1, ONE_ROUND, ["--wait"]), None, settings)
    with ModelServer([limited, Reply(answer={"summary": "Nothing to remove."})]) as model:
        fleet.start_worker("limited", **model.environment("openai"))
        ended = fleet.gauntlet("submit", file, "--wait")
    assert (ended["status"], len(model.asked)) == ("clean", 2)
    assert "EVENT_TYPE_TIMER_FIRED" in history_of(fleet, ended["batch"])


def test_the_budget_caps_the_batch_and_a_higher_one_finishes_it(fleet):
    rounds = harness.ROUNDS[:2]
    jobs = fleet.quality_jobs("cap", 2, rounds, ["--push", "--budget=1.5"])
    file = fleet.batch("cap", jobs, harness.script(0, rounds, cost=1), budget=1.5)
    fleet.start_worker("capped", "--slots", "2")
    ended = fleet.gauntlet("submit", file, "--wait")
    assert (ended["reason"], ended["cost_usd"]) == ("2 jobs: 2 paused.", 1)

    # Any other edit makes it another batch, which would be paid for and delivered all over again.
    raised = file.read_text().replace('"budget": 1.5', '"budget": 4').replace("--budget=1.5", "--budget=2")
    file.write_text(raised.replace("cap-2.git", "mended.git"))
    assert "its file has changed since" in fleet.gauntlet("submit", file, "--resume")["reason"]

    file.write_text(raised)
    ended = fleet.gauntlet("submit", file, "--wait", "--resume")
    assert (ended["status"], ended["cost_usd"], fleet.calls("cap")[0]) == ("clean", 4, 4)
