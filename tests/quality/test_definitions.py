import re
import unicodedata

import pytest

from gauntlet.core.config import load_settings
from gauntlet.core.paths import config_folder
from gauntlet.core.status import GauntletError
from gauntlet.quality.definitions import plan_rounds

from support import ROOT, write

BUILT_IN = [
    ("audit-tests", "test: ", 40, 20, "hard", 2, False, ""),
    ("maintainability", "refactor: ", 40, 20, "soft", 1, True, "ruff-refactor ruff-simplify"),
    ("refactor", "refactor: ", 40, 20, "soft", 1, False, "ruff-refactor"),
    ("concurrency", "fix: ", 30, 25, "hard", 0, True, ""),
    ("fault-tolerance", "fix: ", 30, 25, "hard", 0, True, ""),
    ("error-handling", "fix: ", 30, 15, "hard", 1, False, ""),
    ("security", "fix: ", 40, 20, "hard", 0, True, "bandit semgrep"),
    ("type-safety", "refactor: ", 30, 15, "soft", 1, False, "mypy pyright tsc"),
    ("dead-code", "chore: ", 20, 10, "soft", 1, False, "vulture ruff-dead-code codegraph-unused"),
    ("dependency-hygiene", "chore: ", 20, 10, "soft", 1, False, ""),
    ("simplify", "style: ", 20, 10, "soft", 1, False, "ruff-simplify"),
]
CUSTOM = """\
---
name: café
commit_message_prefix: "feat: "
max_budget_usd: 3.00
max_turns: 7
gate: none
max_retries: 1
review: true
analyzers: "mypy pyright"
---

# Crème

Keep {{ braces }}.

---
And rules.
"""


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def plan(tmp_path, warnings):
    def planned(rounds=None, pipeline="", **flags):
        write(tmp_path / ".claude/rounds", rounds or {})
        write(tmp_path, {".claude/pipeline.yaml": pipeline})
        settings = load_settings(tmp_path / ".claude/pipeline.yaml", {"quality": flags})
        return {each.name: each for each in plan_rounds(settings.quality, tmp_path, warnings.append)}

    return planned


def summary(each):
    times = each.limits.max_turns, each.limits.max_time_minutes
    gating = each.gate, each.max_retries, each.review
    return each.name, each.commit_message_prefix, *times, *gating, " ".join(each.analyzers)


def test_the_built_in_rounds(plan, warnings):
    rounds = plan().values()
    assert [summary(each) for each in rounds] == BUILT_IN
    assert {each.limits.max_budget_usd for each in rounds} == {5}
    contracts = [each.name for each in rounds if "MUST change" in each.prompt and "MUST NOT change" in each.prompt]
    assert contracts == ["maintainability", "concurrency", "fault-tolerance", "error-handling", "security"]
    assert warnings == []


@pytest.mark.parametrize(
    "saved",
    [
        CUSTOM,
        "\ufeff" + CUSTOM.replace("\n", "\r\n"),
        "\n" + CUSTOM.rstrip(),
        CUSTOM.replace("café", unicodedata.normalize("NFD", "café")),
    ],
)
def test_a_custom_round_is_the_same_however_it_was_saved(plan, saved):
    custom = plan({"x.md": saved}, "\ufeffrounds: [café]\r\n")["café"]
    assert summary(custom) == ("café", "feat: ", 7, 15, "none", 1, True, "mypy pyright")
    assert custom.prompt == "# Crème\n\nKeep {{ braces }}.\n\n---\nAnd rules."


@pytest.mark.parametrize("text", ["Do it.", "---\n---\nDo it.", '---\nname: ""\nanalyzers: ""\ngate:\n---\nDo it.'])
def test_every_field_is_optional(plan, text):
    assert summary(plan({"my round.md": text})["my-round"]) == ("my-round", "chore: ", 30, 15, "hard", 0, False, "")


def test_overrides_beat_front_matter_which_beats_global_values_which_beat_defaults(plan):
    files = {"x.md": CUSTOM, "plain.md": "Do it.", "five.md": "---\nmax_budget_usd: 5\n---\nDo it."}
    overrides = "overrides: {café: {max_budget_usd: 8, max_retries: 0, review: false, analyzers: ''}}"
    rounds = plan(files, f"max_budget_usd: 20\nmax_turns: 9\n{overrides}")
    assert [rounds[name].limits.max_budget_usd for name in ("café", "five", "plain", "simplify")] == [8, 5, 20, 20]
    assert summary(rounds["café"]) == ("café", "feat: ", 7, 15, "none", 0, False, "")
    assert rounds["plain"].limits.max_turns == 9


def test_an_override_can_add_to_the_prompt_and_set_the_prefix(plan):
    pipeline = "overrides: {a: {append_prompt: Use fixtures., commit_message_prefix: 'docs:'}}"
    extended = plan({"a.md": "Do it."}, pipeline)["a"]
    assert (extended.prompt, extended.commit_message_prefix) == ("Do it.\n\nUse fixtures.", "docs: ")


@pytest.mark.parametrize("review", [True, False])
def test_the_review_flag_beats_everything(plan, review):
    rounds = plan(pipeline=f"overrides: {{security: {{review: {not review}}}}}", review=review)
    assert {each.review for each in rounds.values()} == {review}


def test_the_projects_rounds_replace_the_users_which_replace_ours(plan):
    write(config_folder() / "rounds", {"security.md": "Mine.", "refactor.md": "Mine.", "z.md": "Mine."})
    rounds = plan({"security.md": "Theirs.", "a.md": "Theirs.", "README.md": "About these.", "._a.md": b"\0"})
    assert list(rounds) == [*(row[0] for row in BUILT_IN), "z", "a"]
    assert (rounds["refactor"].prompt, rounds["security"].prompt) == ("Mine.", "Theirs.")
    assert list(plan(pipeline="rounds: simplify a refactor")) == ["simplify", "a", "refactor"]


def test_a_mistyped_gate_warns_and_is_hard(plan, warnings):
    rounds = plan({"a.md": "---\ngate: hardd\n---\nDo it."}, "overrides: {simplify: {gate: sofft}}")
    assert rounds["a"].gate == rounds["simplify"].gate == "hard"
    assert ["'sofft'" in warnings[0], "'hardd'" in warnings[1], len(warnings)] == [True, True, 2]


@pytest.mark.parametrize(
    ("files", "pipeline", "message"),
    [
        ({}, "rounds: [secuirty]", "Unknown round 'secuirty'. Did you mean 'security'"),
        ({}, "overrides: {deadcode: {gate: none}}", "under overrides. Did you mean 'dead-code'"),
        ({}, "overrides: {security: {analyzers: bandti}}", "Did you mean 'bandit'"),
        ({}, "rounds: []", "is empty"),
        ({}, "rounds: [simplify, simplify]", "listed twice"),
        ({"a.md": "---\nanalyzers: mipy\n---\nx"}, "", r"a\.md. Did you mean 'mypy'"),
        ({"a.md": "---\nmax_turn: 3\n---\nx"}, "", r"a\.md. Did you mean 'max_turns'"),
        ({"a.md": "---\nmax_turns: 0\n---\nx"}, "", "max_turns in .* cannot be 0"),
        ({"a.md": "---\ngate: soft\ngate: none\n---\nx"}, "", "given twice"),
        ({"a.md": "---\ngate: soft\nx"}, "", "never ends"),
        ({"a.md": "---\ncommit_message_prefix: fix: \n---\nx"}, "", "not valid YAML: .* line 2"),
        ({"a.md": "---\nname: a\n---\n"}, "", "has no prompt"),
        ({"a.md": "---\nname: ../a\n---\nx"}, "", "cannot name a round"),
        ({"a.md": "x", "b.md": "---\nname: a\n---\nx"}, "", "Two files"),
        ({"a.md": "x" * 100_001}, "", "over the limit"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(plan, files, pipeline, message):
    with pytest.raises(GauntletError, match=message):
        plan(files, pipeline)


def test_a_repository_cannot_link_a_round_to_a_private_file(plan, tmp_path, home):
    write(home, {"private": "Not for a model."})
    (tmp_path / ".claude/rounds").mkdir(parents=True)
    (tmp_path / ".claude/rounds/a.md").symlink_to(home / "private")
    with pytest.raises(GauntletError, match="leads out of the project"):
        plan()


def test_the_manual_shows_the_rounds_as_they_are_and_its_examples_work(plan):
    manual = (ROOT / "docs/reference/rounds.md").read_text("utf-8")
    for name, prefix, turns, minutes, gate, retries, review, analyzers in BUILT_IN:
        cells = [f"`{prefix.strip()}`", turns, minutes, gate, retries, "yes" if review else "no", analyzers]
        row = " | ".join(map(str, cells)).strip()
        assert re.search(rf"\| `{name}` \|[^|]+\| {re.escape(row)} \|\n", manual)
    examples = dict(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL))
    assert plan({"x.md": examples["markdown"]})["docstrings"].gate == "soft"
    limits = [each.limits for each in plan(pipeline=examples["yaml"]).values()]
    assert [(each.max_budget_usd, each.max_time_minutes) for each in limits] == [(12, 35), (8, 20), (12, 10)]
