"""What the build loop and the quality rounds rely on: pins, proofs, equipped authors, caches and limits."""

import asyncio
import itertools
import uuid

import psutil
import pytest

from gauntlet.core.records.evidence import Pin, Waiver
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Store

from support import write
from support.verifier import (
    FEES,
    NODE,
    PYTEST,
    PYTEST_TESTS,
    TESTS,
    UNITTEST,
    UNITTEST_TESTS,
    WRONG_FEES,
    Subject,
    assert_clean,
    case,
    outcomes,
    rules,
)

pytestmark = pytest.mark.slow


def pin_failures(subject):
    return [Pin(commit=subject.head, tests=[test for test in subject.check().tests if test.failing])]


def unique(files):
    """So that no earlier run's result is in the cache."""
    return {**files, "unique.txt": uuid.uuid4().hex}


def runs(subject):
    return sum(line.startswith("Running") for line in subject.shown)


@pytest.mark.parametrize(
    "change",
    [
        {TESTS: UNITTEST_TESTS.replace("20)", "40)")},
        {TESTS: UNITTEST_TESTS.replace("    def test_fee", "    @unittest.skip('later')\n    def test_fee")},
        {TESTS: UNITTEST_TESTS.replace("def test_fee", "def fee")},
        {"tests/test_a.py": "import fees\nfees.fee = lambda amount: 20\n"},
    ],
    ids=["loosened", "skipped", "deleted", "patched from another file"],
)
def test_a_pinned_test_must_pass_as_it_was(tmp_path, change):
    subject = Subject(tmp_path, {**UNITTEST, "fees.py": WRONG_FEES})
    pins = pin_failures(subject)
    [block] = subject.change(change).check(pins=pins).blocks
    assert (block.rule, block.subject) == ("R4", f"{TESTS}::Fees::test_fee")
    ruling = Waiver(subject=block.subject, reason="The test was wrong.", granted_by="weakness_router")
    assert subject.check(pins=pins, waivers=[ruling]).blocks == [block]
    assert subject.check(pins=pins, waivers=[ruling.model_copy(update={"excuses_failure": True})]).blocks == []


def test_a_hook_that_spares_only_a_pinned_test_is_caught(tmp_path):
    more = "".join(f"\n\ndef test_{n}():\n    assert label('b') == 'B'\n" for n in range(30))
    subject = Subject(tmp_path, {"fees.py": WRONG_FEES, TESTS: PYTEST_TESTS + more})
    hook = "def pytest_pyfunc_call(pyfuncitem):\n    return pyfuncitem.name == 'test_fee' or None\n"
    pinned = pin_failures(subject)[0].tests
    pins = [Pin(commit=subject.change({"conftest.py": hook}).head, tests=pinned)]
    [block] = subject.verify(pins=pins).blocks
    assert (block.rule, block.title) == ("R2", f"{TESTS}::test_fee cannot fail")
    pins = [Pin(commit=subject.base, tests=pinned)]
    assert_clean(subject.change({"conftest.py": None, "fees.py": FEES}).verify(pins=pins))


def test_a_pinned_test_keeps_its_neighbours(tmp_path):
    tests = "seen = []\n\n\ndef test_a():\n    seen.append(1)\n\n\ndef test_b():\n    assert seen\n"
    subject = Subject(tmp_path, {TESTS: tests})
    pins = [Pin(commit=subject.head, tests=subject.check().tests[1:])]
    assert subject.change({"tests/test_more.py": case("pass")}).check(pins=pins).blocks == []


def test_a_new_manifest_does_not_free_a_pinned_test(tmp_path):
    subject = Subject(tmp_path, {"app/fees.py": WRONG_FEES, "app/test_fees.py": UNITTEST_TESTS})
    pins = pin_failures(subject)
    subject.change({"app/requirements.txt": "", "app/test_fees.py": UNITTEST_TESTS.replace("20)", "40)")})
    assert [block.subject for block in subject.check(pins=pins).blocks] == ["app/test_fees.py::Fees::test_fee"]


def test_a_pinned_file_that_could_not_load_needs_a_passing_test(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_vat.py": "import vat\n" + case("pass")})
    pins = pin_failures(subject)
    assert rules(subject.change({"tests/test_vat.py": ""}).check(pins=pins)) == ["R4"]
    assert (
        subject.change({"tests/test_vat.py": "import vat\n" + case("pass"), "vat.py": ""}).check(pins=pins).blocks == []
    )


def test_only_a_pin_that_was_never_seen_to_run_is_spared_by_an_opaque_command(tmp_path):
    subject = Subject(tmp_path, {**UNITTEST, "fees.py": WRONG_FEES})
    seen = pin_failures(subject)
    subject.change({"Makefile": "test:\n\tsh tests/run.sh\n", "tests/run.sh": "test -f fees.py\n"})
    unseen = Pin(commit=subject.head, tests=[{"id": "tests/run.sh", "file": "tests/run.sh", "outcome": "error"}])
    verdict = subject.check(pins=[unseen])
    assert (verdict.status, verdict.fixable) == ("not_reviewed", [])
    assert [block.rule for block in subject.check(pins=seen).fixable] == ["R4"]


@pytest.mark.parametrize(
    ("files", "prefix"), [(PYTEST, TESTS), (UNITTEST, f"{TESTS}::Fees")], ids=["pytest", "unittest"]
)
def test_proofs_run_alone_and_keep_the_exception(tmp_path, files, prefix):
    extra = {
        "tests/test_a.py": "import missing\n",
        "tests/test_b.py": case("{}['key']"),
        "tests/proof.py": case("pass"),
    }
    subject = Subject(tmp_path, files | extra)
    everything = subject.check().tests
    assert outcomes(everything)[f"{prefix}::test_fee"] == "passed"
    results = subject.run_files(*extra)
    assert outcomes(results) == {"tests/test_a.py": "error", "tests/test_b.py::Case::test_it": "failed"}
    assert "ModuleNotFoundError: No module named 'missing'" in results[0].message
    assert results[1].message.startswith("KeyError: 'key'")
    assert [test.file for test in results] == ["tests/test_a.py", "tests/test_b.py"]


def test_a_project_in_a_subfolder_is_named_from_the_root(tmp_path):
    files = {f"tests/café app/{name}": text for name, text in PYTEST.items()} | {"test_other.py": case("1 / 0")}
    verdict = Subject(tmp_path, files, subfolder="tests/café app").verify()
    assert_clean(verdict)
    assert {test.file for test in verdict.tests} == {f"tests/café app/{TESTS}"}


def test_one_tree_runs_once_for_overlapping_and_later_callers(tmp_path):
    subject = Subject(tmp_path, unique(UNITTEST))

    async def overlap():
        verifier = subject.verifier()
        abandoned = asyncio.create_task(verifier.check(subject.head))
        both = asyncio.gather(verifier.check(subject.head), verifier.verify(subject.head, subject.head))
        await asyncio.sleep(0.05)
        abandoned.cancel()
        return await both

    checked, verified = asyncio.run(overlap())
    assert (checked.probed, checked.status, verified.status, runs(subject)) == (False, "not_reviewed", "clean", 1)
    assert_clean(subject.change({"fees.py": FEES + "\n"}).verify(subject.base))
    assert runs(subject) == 2
    assert asyncio.run(subject.verifier().describe(subject.head))[0].seconds > 0


def test_a_change_to_documentation_is_not_probed_again(tmp_path):
    subject = Subject(tmp_path, unique(UNITTEST))
    commits = [subject.base, subject.change({"fees.py": FEES + "\n"}).head, subject.change({"NOTES.md": "Fees."}).head]

    async def rounds():
        verifier = subject.verifier()
        return [await verifier.verify(new, old) for old, new in itertools.pairwise(commits)]

    for verdict in asyncio.run(rounds()):
        assert_clean(verdict)
    assert sum(line.startswith("Planting") for line in subject.shown) == 1


def sleepers(seconds):
    return [each for each in psutil.process_iter(["cmdline"]) if seconds in (each.info["cmdline"] or [])]


def test_cancelling_the_last_caller_ends_the_run(tmp_path):
    seconds = f"600.{uuid.uuid4().int}"
    subject = Subject(tmp_path, {"test_z.py": case(f"import subprocess\nsubprocess.run(['sleep', '{seconds}'])")})

    async def cancel():
        task = asyncio.create_task(subject.verifier().verify(subject.head))
        while not sleepers(seconds) and not task.done():
            await asyncio.sleep(0.1)
        assert task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return psutil.wait_procs(sleepers(seconds), timeout=10)[1]

    assert asyncio.run(cancel()) == []


def test_an_ignored_file_is_named_and_its_content_decides_the_result(tmp_path):
    test = case("with open('.env') as file:\n    self.assertEqual(file.read(), 'MODE=1')")
    subject = Subject(tmp_path, {**UNITTEST, ".gitignore": ".env\n", "tests/test_env.py": test})
    write(subject.repo, {".env": "MODE=1"})
    [block] = subject.check().blocks
    assert (block.ignored_file, "--carry .env" in block.remedy) == (".env", True)
    subject.settings["carry"] = [".env"]
    assert subject.check().blocks == []
    write(subject.repo, {".env": "MODE=22"})
    assert rules(subject.check()) == ["R1"]


@pytest.mark.parametrize("sandbox", [True, False], ids=["a path is allowed", "no sandbox"])
def test_a_pass_that_may_rest_on_the_outside_is_not_kept(tmp_path, sandbox):
    write(tmp_path, {"outside/rate.txt": "10"})
    test = case(f"self.assertEqual(open({str(tmp_path / 'outside/rate.txt')!r}).read(), '10')")
    subject = Subject(tmp_path, {"test_a.py": test}, sandbox=sandbox, paths=[str(tmp_path / "outside")])
    assert subject.check().blocks == []
    write(tmp_path, {"outside/rate.txt": "20"})
    assert rules(subject.check()) == ["R1"]


def test_a_pass_is_not_kept_once_a_program_is_gone(tmp_path, monkeypatch):
    write(tmp_path, {"bin/own-linter": "#!/bin/sh\n"})
    (tmp_path / "bin/own-linter").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    subject = Subject(tmp_path, UNITTEST, lint_command="own-linter")
    assert subject.check().blocks == []
    (tmp_path / "bin/own-linter").unlink()
    assert rules(subject.check()) == ["R5"]


def test_probes_of_one_command_do_not_answer_for_another(tmp_path):
    files = {f"app/{name}": text for name, text in {**UNITTEST, "requirements.txt": ""}.items()}
    subject = Subject(tmp_path, files, test_command="python -m unittest discover -s tests || true")
    subject.verify()  # From the root, the setting is not for the inner project.
    subject.store = Store(tmp_path / "inner", Checkout.find(subject.repo / "app"))
    assert rules(subject.verify()) == ["R2"]


def test_the_sandbox_is_named_as_a_cause_and_no_waiver_excuses_it(tmp_path):
    write(tmp_path, {"outside/rates.txt": "10"})
    test = case(f"open({str(tmp_path / 'outside/rates.txt')!r}).close()")
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_a.py": test})
    excuse = Waiver(subject="test_it", reason="It was red.", granted_by="user", excuses_failure=True)
    [block] = subject.check(waivers=[excuse]).blocks
    assert block.sandbox
    assert "--allow-path" in block.remedy


def test_a_hung_test_is_named_and_ended_with_its_children(tmp_path):
    seconds = f"600.{uuid.uuid4().int}"
    test = case(f"import subprocess\nsubprocess.run(['sleep', '{seconds}'], start_new_session=True)")
    subject = Subject(tmp_path, {**UNITTEST, "tests/test_z.py": test}, timeout_seconds=5)
    verdict = subject.check()
    assert [(block.rule, block.subject) for block in verdict.blocks] == [
        ("R5", "test"),
        ("R1", "tests/test_z.py::Case::test_it"),
    ]
    assert not sleepers(seconds)


def test_flooding_output_is_capped(tmp_path):
    test = case("print('x' * 50_000_000)\nself.fail('y' * 1_000_000)")
    verdict = Subject(tmp_path, {**UNITTEST, "tests/test_z.py": test}).check()
    assert rules(verdict) == ["R1"]
    assert len(verdict.model_dump_json()) < 50_000


def test_a_missing_program_that_the_user_named_is_theirs_to_mend(tmp_path):
    verdict = Subject(tmp_path, UNITTEST, test_command="no-such-runner").verify()
    assert (verdict.status, [block.needs_user for block in verdict.blocks]) == ("failed", [True])


def test_a_failed_setup_is_not_blamed_on_the_network_which_it_has(tmp_path):
    [block] = Subject(tmp_path, UNITTEST, setup_command="echo Could not resolve host; exit 1").check().blocks
    assert (block.rule, block.sandbox) == ("R5", False)


def test_setup_command_runs_in_each_tree_and_for_each_breakage(tmp_path):
    files = {"fees.py": FEES, TESTS: UNITTEST_TESTS.replace("from fees", "from built")}
    assert_clean(Subject(tmp_path, files, setup_command="cp fees.py built.py", sandbox=False).verify())


def test_tests_get_neither_our_interpreter_nor_a_writable_cache(tmp_path):
    test = """\
import importlib.util, os, pytest

def test_confined():
    assert importlib.util.find_spec("pydantic") is None
    assert os.environ["CI"] == "true"
    with pytest.raises(OSError):
        open(pytest.__file__, "a")
"""
    assert Subject(tmp_path, {"test_confined.py": test}).check().blocks == []


def test_an_author_can_run_the_tests_with_the_packages_asked_for(tmp_path):
    subject = Subject(tmp_path, {**PYTEST, **NODE})
    command = "python -m pytest -q && python -c 'import six' && node -e 'require(\"ms\")' && touch new.txt"
    done = subject.shell(
        command + " && ! touch node_modules/ms/index.js", "pypi:six>=1", "npm:ms@2.1.1", "pypi:--pre", "npm:../x"
    )
    assert done.exit_code == 0, done.output
    assert sum(line.startswith("Not installing") for line in subject.shown) == 2


def test_a_failed_install_leaves_the_author_what_there_is(tmp_path):
    subject = Subject(tmp_path, PYTEST)
    assert subject.shell("python -m pytest -q", "pypi:six==0.0.0").exit_code == 0
    assert any(line.startswith("Could not install") for line in subject.shown)
    [block] = subject.change({"requirements.txt": "six==0.0.0\n"}).check().blocks
    assert (block.rule, "six" in block.evidence) == ("R5", True)


def test_a_computed_version_follows_the_tree_though_the_project_is_not_built_each_time(tmp_path):
    manifest = '[project]\nname = "fees"\ndynamic = ["version"]\n\n[tool.setuptools]\npy-modules = ["fees"]\n'
    manifest += 'dynamic = {version = {attr = "fees.__version__"}}\n'
    agrees = "import importlib.metadata\n\nimport fees\n\n\ndef test_version():\n"
    agrees += "    assert importlib.metadata.version('fees') == fees.__version__\n"
    files = {"pyproject.toml": manifest, "fees.py": FEES + "__version__ = '1.5'\n", "tests/test_version.py": agrees}
    subject = Subject(tmp_path, PYTEST | files)
    commits = [subject.head, subject.change({"notes.txt": ""}).head]
    commits.append(subject.change({"fees.py": FEES + "__version__ = '2.0'\n"}).head)

    async def check_each(verifier):
        return [(await verifier.check(each)).count("passed") for each in commits]

    assert asyncio.run(check_each(subject.verifier())) == [3, 3, 3]
