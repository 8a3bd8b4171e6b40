"""A dry run shows what a quality run would do."""

import json
from types import SimpleNamespace

import pytest

from support import gauntlet, write
from support.isolation import isolated_folder
from support.loop import (
    existing,
)

pytestmark = pytest.mark.slow

PIPELINE = """\
test_command: "pytest é/"
rounds: [dead-code, security]
branch_prefix: "q/"
max_budget_usd: 20.00
overrides:
  dead-code:
    gate: none
    max_retries: 0
    max_budget_usd: 8
"""


def dry_run(repo, pipeline, *flags):
    write(repo, {".claude/pipeline.yaml": pipeline})
    return json.loads(gauntlet("quality", "--dry-run", *flags, cwd=repo).stdout)


@pytest.fixture(scope="module")
def dry_runs(tmp_path_factory):
    with isolated_folder(tmp_path_factory) as folder:
        repo = existing(folder)
        return SimpleNamespace(
            repo=repo,
            plain=dry_run(repo, PIPELINE, "--no-review"),
            bom_and_crlf=dry_run(repo, "\ufeff" + PIPELINE.replace("\n", "\r\n"), "--no-review"),
            reviewed=dry_run(repo, PIPELINE, "--review"),
        )


def test_a_dry_run_shows_the_settings_of_pipeline_yaml(dry_runs):
    assert dry_runs.plain["most_usd"] == 28
    assert dry_runs.plain["branch"].startswith("q/")
    assert dry_runs.plain["commands"][0]["command"] == "pytest é/"


def test_pipeline_yaml_means_the_same_however_it_was_saved(dry_runs):
    assert dry_runs.bom_and_crlf == dry_runs.plain


def test_reviews_count_in_the_most_that_a_run_can_spend(dry_runs):
    assert dry_runs.reviewed["most_usd"] == 48


def test_a_dry_run_starts_no_run(dry_runs):
    assert not (dry_runs.repo / ".git/gauntlet").exists()
