"""An option that would have no effect on this run is refused."""

import pytest

from support import gauntlet
from support.loop import APPROVE, CLEAN, NO_ISSUES, build, existing, resume, saved, script


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--profile", "claude", "verify"], "No such option"),
        (["Build it", "--public"], "--public has no effect"),
        (["audit", "--base", ""], "'' is not a commit"),
        (["quality", "--review", "--no-review"], "contradict each other"),
        (["--requirements-file", "calc.py", "--requirements-file", "tests/__init__.py"], "empty in tests/__init__.py"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(tmp_path, args, said):
    ended = gauntlet(*args, cwd=existing(tmp_path))
    assert said in ended["reason"]
    assert ended.code == 2


@pytest.fixture(scope="module")
def audited_repo(module_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    repo = existing(folder)
    gauntlet(
        "audit", "--replay", saved(folder, {"tester": [NO_ISSUES], "security": [CLEAN], "qa": [APPROVE]}), cwd=repo
    )
    return repo


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--push", "--public", "--plan-only", "--max-iterations=9"])
def test_a_resume_refuses_an_option_that_its_kind_of_run_would_ignore(audited_repo, option):
    ended = gauntlet("--resume", ".", option, cwd=audited_repo)
    name = option.partition("=")[0]
    assert ended["reason"].startswith(f"{name} has no effect on this audit run.")


@pytest.mark.slow
def test_plan_only_is_refused_once_coding_has_begun(tmp_path):
    build(tmp_path, script())
    assert "past its plan" in resume(tmp_path, "--plan-only")["reason"]
