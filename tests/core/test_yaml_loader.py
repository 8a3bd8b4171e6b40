"""YAML that is too deep, ambiguous or broken is refused with its cause. Honest anchors work."""

import pytest

from gauntlet.cli.job_arguments import checked_flags
from gauntlet.core.documents import MAX_DEPTH
from gauntlet.core.files import parse_yaml
from gauntlet.core.status import GauntletError
from gauntlet.fleet.jobs import MAX_JOBS, read_jobs

from support import write

# Flat as text, and twice as deep as the limit once its aliases are followed.
ALIAS_CHAIN = "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2 * MAX_DEPTH))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ALIAS_CHAIN, "levels deep"),
        ("a: &a [*a]", "line 1 holds an alias of itself"),
        ("a: &a {<<: *a}", "alias of itself"),
        ("a: 1\n[b]: 2", "key on line 2 is not text"),
        ("a: 1\n'a': 2", "'a' is given twice, the second time on line 2"),
        ("a: !!bool maybe", "does not fit"),
        ("a: !!timestamp soon", "does not fit"),
        ("a: 2027-13-45", "month"),
        ("a: 1\n---\nb: 2", "single document"),
        ("a: \x07", "special characters"),
        ("false", "keys and values"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_is_refused_with_its_cause(text, said):
    with pytest.raises(GauntletError, match=said):
        parse_yaml(text, "The file")


def test_anchors_and_chained_merge_keys_work():
    text = """
        overrides:
          first: &first {gate: soft, max_turns: 5}
          second: &second {<<: *first, max_turns: 9}
        third: {<<: *second, review: true}
    """
    values = parse_yaml(text, "The file")
    assert values["overrides"]["second"] == {"gate": "soft", "max_turns": 9}
    assert values["third"] == {"gate": "soft", "max_turns": 9, "review": True}


def test_the_largest_batch_may_share_one_long_request(tmp_path):
    first = f"&job {{repo: r, args: [refactor, ., '{'Upgrade it. ' * 80}', --push, --budget, 30]}}"
    text = f"state: s\njobs: [{first}{', *job' * (MAX_JOBS - 1)}]"
    write(tmp_path, {"jobs.yaml": text})
    assert len(read_jobs(tmp_path / "jobs.yaml", lambda job: {}).jobs) == MAX_JOBS


def test_a_jobs_budget_with_a_leading_zero_is_decimal(tmp_path):
    write(tmp_path, {"jobs.yaml": "state: s\njobs: [{repo: r, args: [quality, --budget, 010]}]"})
    assert read_jobs(tmp_path / "jobs.yaml", checked_flags).caps == [10]


def test_keys_are_text_whatever_they_look_like():
    assert list(parse_yaml("2027: a\non: b\n010: c", "The file")) == ["2027", "on", "010"]
