import itertools
import json

import pytest

from support import git
from support.loop import (
    PROJECT,
    build_in_process,
    edits,
    plan,
    script,
    steps,
    task,
)


def parallel_script():
    """T2 is the slowest, T3 clashes with it, and T5 needs both."""
    tasks = [task("T1"), *(task(name, ["T1"]) for name in ("T2", "T3", "T4")), task("T5", ["T2", "T3"])]
    return script(
        architect=[plan(*tasks, task("T6", ["T2", "T4"]))],
        coder__T2=[edits({"shared.py": "OWNER = 'T2'\n", "two.py": ""}) | {"seconds": 0.5}],
        coder__T3=[edits({"shared.py": "OWNER = 'T3'\n"})],
        coder__T4=[edits({"four.py": ""})],
        coder__T5=[edits({"five.py": ""})],
        coder__T6=[edits({"six.py": ""})],
    )


@pytest.mark.slow
def test_tasks_see_only_their_needs_and_any_number_of_jobs_gives_the_same_tree(tmp_path, prompts):
    serial = build_in_process(tmp_path, parallel_script(), jobs=1)
    parallel = build_in_process(tmp_path, parallel_script(), jobs=8)
    assert (serial.status, parallel.status) == ("clean", "clean")
    assert serial.tree == parallel.tree
    assert git(parallel.path, "show", "HEAD:shared.py") == "OWNER = 'T3'"
    assert steps(parallel).count("coder:T3") == 2
    built = set(PROJECT)
    assert prompts["coder:T4#1"].files == built
    assert prompts["coder:T6#1"].files == built | {"shared.py", "two.py", "four.py"}
    assert prompts["tester:acceptance#1"].files == set()
    assert not any("test_accept" in sent.text for key, sent in prompts.items() if key.startswith("coder"))
    spans = sorted((call.started, call.started + call.seconds) for call in serial.calls)
    assert all(end <= start + 0.002 for (_, end), (start, _) in itertools.pairwise(spans))


@pytest.mark.slow
def test_a_lockfile_that_two_tasks_changed_is_regenerated_and_neither_is_redone(tmp_path):
    def manifest(name):
        return json.dumps({"name": name, "version": "1.0.0"})

    answers = script(
        architect=[plan(task("T1"), task("T2"))],
        coder__T1=[edits(PROJECT | {"web/package.json": manifest("web"), "web/package-lock.json": manifest("one")})],
        coder__T2=[edits({"web/package.json": manifest("web"), "web/package-lock.json": manifest("two")})],
    )
    receipt = build_in_process(tmp_path, answers)
    lockfile = json.loads(git(receipt.path, "show", "HEAD:web/package-lock.json"))
    assert (receipt.status, steps(receipt).count("coder:T2")) == ("clean", 1)
    assert lockfile["packages"][""]["name"] == "web"
