"""What a base or a waiver excuses: changed tests, errors that were already there, and flaky tests."""

import pytest

from gauntlet.checks.mutation.search import MutantSearch

from support.verifier import (
    DISCOVER,
    FEES,
    ONLY_LABEL,
    REMEMBERS,
    TESTS,
    UNITTEST,
    UNITTEST_TESTS,
    WRONG_FEES,
    Subject,
    assert_clean,
    blind,
    case,
    make,
    rules,
    waiver,
)

pytestmark = pytest.mark.slow


def test_a_waiver_lifts_the_base_form_but_not_a_failure(tmp_path):
    subject = Subject(tmp_path, UNITTEST).change({"fees.py": WRONG_FEES})
    assert rules(subject.check(subject.base, waivers=[waiver("test_fee")])) == ["R1"]
    assert subject.check(subject.base, waivers=[waiver("test_fee", excuses_failure=True)]).blocks == []

    subject.change({TESTS: UNITTEST_TESTS.replace("20)", "40)")})
    assert rules(subject.check(subject.base, waivers=[waiver("test_label")])) == ["R4"]
    verdict = subject.verify(subject.base, waivers=[waiver("test_label"), waiver("test_fees.Fees.test_fee")])
    assert_clean(verdict)
    assert verdict.waivers == [waiver("test_fees.Fees.test_fee")]


def test_a_waiver_covers_only_the_deletion_that_it_names(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_a.py": case("pass")}).change({TESTS: ONLY_LABEL})
    assert subject.check(subject.base, waivers=[waiver("test_fee")]).blocks == []
    [block] = subject.change({"tests/test_a.py": None}).check(subject.base, waivers=[waiver("test_fee")]).blocks
    assert block.subject == "tests/test_a.py::Case::test_it"


def test_a_changed_project_with_no_tests_prevents_clean(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "web/package.json": '{"scripts": {}}', "web/app.js": "1;\n"})
    assert subject.change({"fees.py": FEES + "\n"}).check(subject.base).blocks == []
    verdict = subject.change({"web/app.js": "2;\n"}).verify(subject.base)
    assert (verdict.status, [block.subject for block in verdict.fixable]) == ("not_reviewed", ["web"])
    assert_clean(subject.verify(subject.base, waivers=[waiver("web/")]))


def test_no_waiver_makes_a_repository_without_tests_clean(tmp_path):
    verdict = Subject(tmp_path, {"fees.py": FEES}).verify(waivers=[waiver(".")])
    assert verdict.status == "not_reviewed"
    assert [block.rule for block in verdict.fixable] == ["R1"]


def test_only_new_lint_errors_block(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "Makefile": make(lint="! grep -Hn TODO *.py"), "old.py": "# TODO one\n"})
    [block] = subject.check().blocks
    assert (block.rule, "--waive lint" in block.remedy) == ("R5", True)
    for change in ({}, {"old.py": "\n\n# TODO one\n"}):
        verdict = subject.change(change).check(subject.base)
        assert verdict.blocks == []
        assert "TODO one" in verdict.notes[0]
    [block] = subject.change({"old.py": "# TODO two\n"}).check(subject.base).blocks
    assert block.evidence == "old.py:1:# TODO two"
    assert subject.check(subject.base, waivers=[waiver("lint")]).blocks == []


def test_old_lint_errors_stay_old_when_their_file_moves(tmp_path):
    files = {**UNITTEST, "Makefile": make(lint="! grep -Hn TODO $(wildcard *.py)"), "old.py": "# TODO\n"}
    subject = Subject(tmp_path, files).change({"old.py": None, "moved.py": "# TODO\n"})
    assert subject.check(subject.base).blocks == []
    assert rules(subject.change({"copied.py": "# TODO\n"}).check(subject.base)) == ["R5"]


def test_a_check_that_cannot_start_is_no_old_error(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "Makefile": make(lint="python3 -m no_such_linter fees.py")})
    [block] = subject.change({"fees.py": FEES + "\n"}).check(subject.base).blocks
    assert (block.rule, block.unchecked, "no_such_linter" in block.evidence) == ("R5", True, True)


FAILS_ONCE = case("import os\nfirst = not os.path.exists('ran')\nopen('ran', 'w').close()\nself.assertFalse(first)")


def test_a_flaky_test_blocks_unless_it_was_flaky_before_or_is_waived(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_a.py": case("pass")}).change({"tests/test_a.py": FAILS_ONCE})
    flaky = subject.head
    verdict = subject.check(subject.base)
    assert [test.id for test in verdict.tests if test.flaky] == [block.subject for block in verdict.blocks] != []
    assert_clean(subject.verify(subject.base, waivers=[waiver("test_it")]))
    assert subject.change({"README.md": "Fees."}).check(flaky).blocks == []


def test_an_excused_flaky_test_hides_no_later_step(tmp_path):
    files = {**UNITTEST, "tests/test_a.py": FAILS_ONCE, "Makefile": make(f"{DISCOVER} && exit 3")}
    [block] = Subject(tmp_path, files).check(waivers=[waiver("test_it")]).blocks
    assert block.title == "`make test` exited with 2"


def test_a_test_that_passes_only_alone_is_failing_and_not_flaky(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "fees.py": REMEMBERS})
    [block] = subject.change({"README.md": "Fees."}).check(subject.base).blocks
    assert block.title == f"{TESTS}::Fees::test_label failed"


def test_a_test_must_not_turn_flaky_in_its_base_form(tmp_path):
    once = "import os\n\n\ndef fee(a):\n    first = not os.path.exists('ran')\n    open('ran', 'w').close()\n"
    subject = Subject(tmp_path, blind("import fees\nself.assertEqual(fees.fee(200), 20)"))
    subject.change(
        blind("import fees\nself.assertIn(fees.fee(200), (0, 20))", once + "    return 0 if first else 20\n")
    )
    [block] = subject.check(subject.base).blocks
    assert (block.rule, "flaky" in block.title) == ("R4", True)


def test_the_second_try_with_a_build_starts_afresh(tmp_path):
    test = case("try:\n    open('made').close()\nfinally:\n    open('made', 'w').close()")
    files = {**UNITTEST, "tests/test_a.py": test, "Makefile": make(build="true")}
    assert rules(Subject(tmp_path, files).check()) == ["R1"]


def test_a_slow_control_run_is_waited_for(tmp_path, monkeypatch):
    alone = "import os, time, fees\nself.assertEqual(fees.fee(20), 20)\nos.path.exists('ran') or time.sleep(7)"
    files = {"fees.py": "def fee(amount):\n    return amount\n", "tests/test_b.py": case(alone)}
    files["tests/test_a.py"] = case("import time\ntime.sleep(0.4)\nopen('ran', 'w').close()")
    subject, log = Subject(tmp_path, files), []
    real = MutantSearch.try_on_whole_suite
    monkeypatch.setattr(MutantSearch, "try_on_whole_suite", lambda *given: log.append(given) or real(*given))
    assert subject.verify().status == "clean"
    assert not log, "The breakage was tried again on the whole suite"
