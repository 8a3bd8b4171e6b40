"""How rounds are read from their files, and which setting wins."""

import re
import unicodedata
from typing import NamedTuple

import pytest

from gauntlet.core.config import load_settings
from gauntlet.core.paths import config_folder
from gauntlet.core.status import GauntletError
from gauntlet.quality.definitions import plan_rounds

from support import ROOT, write


class Summary(NamedTuple):
    """A round's settings. The defaults are those of a round with no front matter."""

    name: str
    prefix: str = "chore: "
    turns: int = 30
    minutes: int = 15
    gate: str = "hard"
    retries: int = 0
    review: bool = False
    analyzers: str = ""


BUILT_IN = [
    Summary("audit-tests", "test: ", 40, 20, "hard", 2, False, ""),
    Summary("maintainability", "refactor: ", 40, 20, "soft", 1, True, "ruff-refactor ruff-simplify"),
    Summary("refactor", "refactor: ", 40, 20, "soft", 1, False, "ruff-refactor"),
    Summary("concurrency", "fix: ", 30, 25, "hard", 0, True, ""),
    Summary("fault-tolerance", "fix: ", 30, 25, "hard", 0, True, ""),
    Summary("error-handling", "fix: ", 30, 15, "hard", 1, False, ""),
    Summary("security", "fix: ", 40, 20, "hard", 0, True, "bandit semgrep"),
    Summary("type-safety", "refactor: ", 30, 15, "soft", 1, False, "mypy pyright tsc"),
    Summary("dead-code", "chore: ", 20, 10, "soft", 1, False, "vulture ruff-dead-code codegraph-unused"),
    Summary("dependency-hygiene", "chore: ", 20, 10, "soft", 1, False, ""),
    Summary("simplify", "style: ", 20, 10, "soft", 1, False, "ruff-simplify"),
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
    """A function that saves round files and a pipeline.yaml, and returns the planned rounds by name."""

    def planned(files=None, pipeline="", **flags):
        write(tmp_path / ".claude/rounds", files or {})
        write(tmp_path, {".claude/pipeline.yaml": pipeline})
        settings = load_settings(tmp_path / ".claude/pipeline.yaml", {"quality": flags})
        return {round.name: round for round in plan_rounds(settings.quality, tmp_path, warnings.append)}

    return planned


def summary(round):
    return Summary(
        name=round.name,
        prefix=round.commit_message_prefix,
        turns=round.limits.max_turns,
        minutes=round.limits.max_time_minutes,
        gate=round.gate,
        retries=round.max_retries,
        review=round.review,
        analyzers=" ".join(round.analyzers),
    )


def test_the_built_in_rounds_have_their_settings(plan, warnings):
    rounds = plan().values()
    assert [summary(round) for round in rounds] == BUILT_IN
    assert {round.limits.max_budget_usd for round in rounds} == {5}
    assert warnings == []


def test_five_built_in_rounds_have_a_behavior_contract(plan):
    with_contract = []
    for name, round in plan().items():
        if "MUST change" in round.prompt and "MUST NOT change" in round.prompt:
            with_contract.append(name)
    assert with_contract == ["maintainability", "concurrency", "fault-tolerance", "error-handling", "security"]


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CUSTOM, id="plain"),
        pytest.param("\ufeff" + CUSTOM.replace("\n", "\r\n"), id="BOM and CRLF"),
        pytest.param("\n" + CUSTOM.rstrip(), id="blank first line and no last newline"),
        pytest.param(CUSTOM.replace("café", unicodedata.normalize("NFD", "café")), id="decomposed accent"),
    ],
)
def test_a_custom_round_is_the_same_however_it_was_saved(plan, saved):
    custom = plan({"x.md": saved}, "\ufeffrounds: [café]\r\n")["café"]
    assert summary(custom) == Summary(
        "café", prefix="feat: ", turns=7, gate="none", retries=1, review=True, analyzers="mypy pyright"
    )
    assert custom.prompt == "# Crème\n\nKeep {{ braces }}.\n\n---\nAnd rules."


@pytest.mark.parametrize("text", ["Do it.", "---\n---\nDo it.", '---\nname: ""\nanalyzers: ""\ngate:\n---\nDo it.'])
def test_every_field_is_optional(plan, text):
    assert summary(plan({"my round.md": text})["my-round"]) == Summary("my-round")


def test_overrides_beat_front_matter_which_beats_global_values_which_beat_defaults(plan):
    files = {"x.md": CUSTOM, "plain.md": "Do it.", "five.md": "---\nmax_budget_usd: 5\n---\nDo it."}
    overrides = "overrides: {café: {max_budget_usd: 8, max_retries: 0, review: false, analyzers: ''}}"
    rounds = plan(files, f"max_budget_usd: 20\nmax_turns: 9\n{overrides}")

    budgets = {name: rounds[name].limits.max_budget_usd for name in ("café", "five", "plain", "simplify")}
    assert budgets == {"café": 8, "five": 5, "plain": 20, "simplify": 20}
    assert summary(rounds["café"]) == Summary("café", prefix="feat: ", turns=7, gate="none")
    assert rounds["plain"].limits.max_turns == 9


def test_an_override_can_add_to_the_prompt_and_set_the_prefix(plan):
    pipeline = "overrides: {a: {append_prompt: Use fixtures., commit_message_prefix: 'docs:'}}"
    extended = plan({"a.md": "Do it."}, pipeline)["a"]
    assert extended.prompt == "Do it.\n\nUse fixtures."
    assert extended.commit_message_prefix == "docs: "


@pytest.mark.parametrize("review", [True, False])
def test_the_review_flag_beats_everything(plan, review):
    rounds = plan(pipeline=f"overrides: {{security: {{review: {not review}}}}}", review=review)
    assert {round.review for round in rounds.values()} == {review}


def test_the_projects_rounds_replace_the_users_which_replace_the_built_in_ones(plan):
    write(config_folder() / "rounds", {"security.md": "The user's.", "refactor.md": "The user's."})
    rounds = plan({"security.md": "The project's."})
    assert rounds["refactor"].prompt == "The user's."
    assert rounds["security"].prompt == "The project's."
    assert list(rounds) == [round.name for round in BUILT_IN]


def test_the_built_in_rounds_run_first_then_the_users_then_the_projects(plan):
    write(config_folder() / "rounds", {"z.md": "The user's."})
    rounds = plan({"a.md": "The project's."})
    assert list(rounds) == [round.name for round in BUILT_IN] + ["z", "a"]


def test_a_readme_or_a_hidden_file_is_not_a_round(plan):
    rounds = plan({"README.md": "About these.", "._a.md": b"\0"})
    assert list(rounds) == [round.name for round in BUILT_IN]


def test_a_list_of_rounds_chooses_them_and_their_order(plan):
    assert list(plan({"a.md": "Do it."}, "rounds: simplify a refactor")) == ["simplify", "a", "refactor"]


def test_a_mistyped_gate_warns_and_is_hard(plan, warnings):
    rounds = plan({"a.md": "---\ngate: hardd\n---\nDo it."}, "overrides: {simplify: {gate: sofft}}")

    assert rounds["a"].gate == "hard"
    assert rounds["simplify"].gate == "hard"
    assert len(warnings) == 2
    assert "'sofft'" in warnings[0]
    assert "'hardd'" in warnings[1]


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


@pytest.fixture
def manual():
    return (ROOT / "docs/reference/rounds.md").read_text("utf-8")


def example(manual, language):
    return re.search(rf"```{language}\n(.*?)```", manual, re.DOTALL)[1]


@pytest.mark.parametrize("round", BUILT_IN, ids=lambda round: round.name)
def test_the_manual_shows_a_built_in_round_as_it_is(manual, round):
    review = "yes" if round.review else "no"
    cells = [
        f"`{round.prefix.strip()}`",
        round.turns,
        round.minutes,
        round.gate,
        round.retries,
        review,
        round.analyzers,
    ]
    settings = " | ".join(map(str, cells)).strip()
    assert re.search(rf"\| `{round.name}` \|[^|]+\| {re.escape(settings)} \|\n", manual), settings


def test_the_manuals_custom_round_loads(plan, manual):
    assert plan({"x.md": example(manual, "markdown")})["docstrings"].gate == "soft"


def test_the_manuals_pipeline_gives_the_limits_that_it_says(plan, manual):
    rounds = plan(pipeline=example(manual, "yaml")).values()
    assert [round.limits.max_budget_usd for round in rounds] == [12, 8, 12]
    assert [round.limits.max_time_minutes for round in rounds] == [35, 20, 10]
