"""Each runner and package manager, with the real tool."""

import asyncio
import shutil
import subprocess

import pytest
from uv import find_uv_bin
from verifier_support import (
    FEES,
    FEES_JS,
    NODE,
    NODE_TESTS,
    PYTEST,
    PYTEST_TESTS,
    UNITTEST,
    UNITTEST_TESTS,
    WRONG_FEES,
    Subject,
    assert_clean,
    outcomes,
    package,
    rules,
)

pytestmark = pytest.mark.slow

PROJECT = '[project]\nname = "fees"\nversion = "1.2"\n'
SRC = {"src/fees/__init__.py": FEES, "tests/test_fees.py": PYTEST_TESTS}
POETRY = """\
[tool.poetry]
name = "fees"
version = "1.2"
[tool.poetry.dependencies]
python = "^3.9"
[tool.poetry.group.dev.dependencies]
pytest = "*"
six = "^1.15"
"""
MANAGE = """\
import sys
from django.conf import settings
from django.core.management import execute_from_command_line
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
execute_from_command_line(sys.argv)
"""
DJANGO_TESTS = UNITTEST_TESTS.replace("import unittest", "import django.test").replace("unittest.", "django.test.")
PYTHON_PROJECTS = {
    "xdist": (
        "python -m pytest",
        {**PYTEST, "pytest.ini": "[pytest]\naddopts = -n 2\n", "requirements.txt": "pytest-xdist"},
    ),
    "django": (
        "python manage.py test",
        {
            "fees.py": FEES,
            "manage.py": MANAGE,
            "requirements.txt": "django\n",
            "shop/__init__.py": "",
            "shop/tests.py": DJANGO_TESTS,
        },
    ),
    "tox": ("tox", {**UNITTEST, "tox.ini": "[testenv]\ncommands = python -m unittest discover -s tests\n"}),
    "src layout": ("python -m pytest", {**SRC, "pyproject.toml": PROJECT}),
    "setup.py": (
        "python -m pytest",
        {
            **SRC,
            "setup.py": 'import setuptools\nsetuptools.setup(name="fees", install_requires=["six"])\n',
            "conftest.py": "import six\n",
        },
    ),
    "poetry": (
        "poetry run pytest",
        {
            **PYTEST,
            "pyproject.toml": POETRY,
            "poetry.lock": '[[package]]\nname = "six"\nversion = "1.16.0"\n',
            "conftest.py": 'import six\nassert six.__version__ == "1.16.0"\n',
            "CLAUDE.md": "Test with `poetry run pytest`.\n",
        },
    ),
}


@pytest.mark.parametrize("name", PYTHON_PROJECTS)
def test_python_project(tmp_path, name):
    command, files = PYTHON_PROJECTS[name]
    subject = Subject(tmp_path, files)
    verdict = subject.verify()
    assert_clean(verdict)
    assert [run.command for run in verdict.commands] == [command]
    assert verdict.count("passed") == 2
    assert all(test.file in files for test in verdict.tests)


def test_uv_lock_is_honoured_and_regenerated(tmp_path):
    manifest = PROJECT + 'requires-python = ">=3.11"\ndependencies = ["six{}"]\n[dependency-groups]\ndev = ["pytest"]\n'
    conftest = 'import six\nassert six.__version__ == "1.16.0"\n'
    subject = Subject(tmp_path, {**PYTEST, "pyproject.toml": manifest.format("==1.16.0"), "conftest.py": conftest})
    subprocess.run([find_uv_bin(), "lock", "--quiet"], cwd=subject.repo, check=True)
    verdict = subject.change({"pyproject.toml": manifest.format("")}).verify()
    assert_clean(verdict)
    assert verdict.commands[0].command == "uv run pytest"

    subject.change({"pyproject.toml": manifest.format("==1.17.0"), "uv.lock": "<<<<<<< ours\n"})
    tree = asyncio.run(subject.verifier().relock(subject.head, ["."]))
    assert b'name = "six"\nversion = "1.17.0"' in subject.store.read(tree, "uv.lock")
    assert list(subject.store.changes(subject.head, tree)) == ["uv.lock"]


def test_console_script_and_metadata_come_from_the_judged_tree(tmp_path):
    test = """\
import subprocess
from importlib.metadata import version

def test_command():
    assert version("fees") == "1.2"
    assert subprocess.check_output(["fees"], text=True) == "20\\n"
"""
    files = {
        "pyproject.toml": PROJECT + '[project.scripts]\nfees = "fees:main"\n',
        "src/fees/__init__.py": "def main():\n    print(200 // 10)\n",
        "tests/test_command.py": test,
    }
    assert_clean(Subject(tmp_path, files).verify())


def test_c_extension_is_built_from_each_tree(tmp_path):
    source = """\
#include <Python.h>
static PyObject *ten(PyObject *self, PyObject *none) { return PyLong_FromLong(10); }
static PyMethodDef methods[] = {{"ten", ten, METH_NOARGS, ""}, {0}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", "", -1, methods};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
    setup = (
        'from setuptools import *\nsetup(name="n", py_modules=[], ext_modules=[Extension("native", ["native.c"])])\n'
    )
    test = "import native\n\ndef test_ten():\n    assert native.ten() == 10\n"
    subject = Subject(tmp_path, {"native.c": source, "setup.py": setup, "test_native.py": test})
    subject.change({"native.c": source.replace("(10)", "(11)")})

    async def in_one_worktree():
        verifier = subject.verifier()
        return [rules(await verifier.check(each)) for each in (subject.base, subject.head)]

    assert asyncio.run(in_one_worktree()) == [[], ["R1"]]
    assert subject.shell("true").exit_code == 0


SPEC = """\
describe("fees", () => {
  it("fee", () => { expect(fee(200)).toBe(20); });
  it("label", () => expect(label("a")).toBe("A"));
  it.skip("later", () => {});
});
"""
REQUIRE = 'const { fee, label } = require("../fees.js");\n'
FEES_TS = "export const fee = (amount: number) => amount / 10;\nexport const label = (s: string) => s.toUpperCase();\n"
ASSERTING = SPEC.replace("expect(", "assert.equal(").replace(").toBe(", ", ")
RUNNERS = {
    "node:test": (
        package(),
        "js",
        REQUIRE + 'const assert = require("assert"), { describe, it } = require("node:test");\n' + ASSERTING,
    ),
    "jest": (package("jest", devDependencies={"jest": "30"}), "js", REQUIRE + SPEC),
    "mocha": (
        package("mocha -R dot", devDependencies={"mocha": "*"}),
        "js",
        REQUIRE + 'const assert = require("assert");\n' + ASSERTING,
    ),
    "vitest": (
        package("vitest", type="module", devDependencies={"vitest": "4"}),
        "ts",
        'import { describe, expect, it } from "vitest";\nimport { fee, label } from "../fees";\n' + SPEC,
    ),
    "bun": (
        package("bun test"),
        "ts",
        'import { describe, expect, it } from "bun:test";\nimport { fee, label } from "../fees";\n' + SPEC,
    ),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_node_runner(tmp_path, runner):
    manifest, suffix, spec = RUNNERS[runner]
    code, file, broken = FEES_TS if suffix == "ts" else FEES_JS, f"test/fees.test.{suffix}", f"test/a.test.{suffix}"
    subject = Subject(tmp_path, {"package.json": manifest, f"fees.{suffix}": code, file: spec})
    verdict = subject.verify()
    assert_clean(verdict)
    expected = {f"{file}::fees::fee": "passed", f"{file}::fees::label": "passed", f"{file}::fees::later": "skipped"}
    assert outcomes(verdict.tests) == expected

    subject.change({f"fees.{suffix}": code.replace("/ 10", "/ 5"), broken: 'throw new RangeError("cannot load");\n'})
    verdict = subject.check()
    assert outcomes(verdict.tests) == expected | {f"{file}::fees::fee": "failed", broken: "error"}
    results = {test.id: test for test in verdict.tests}
    assert results[f"{file}::fees::fee"].asserted
    assert "40" in results[f"{file}::fees::fee"].message
    assert "cannot load" in results[broken].message
    assert outcomes(subject.run_files(broken)) == {broken: "error"}


def test_an_old_mocha_that_bails(tmp_path):
    manifest = package("mocha --bail", devDependencies={"mocha": "3.5.3"})
    subject = Subject(tmp_path, {**NODE, "package.json": manifest, "test/fees.test.js": RUNNERS["mocha"][2]})
    verdict = subject.change({"fees.js": FEES_JS.replace("10", "5")}).check()
    assert list(outcomes(verdict.tests).values()) == ["failed", "passed", "skipped"]


def test_vitest_settings_in_the_vite_config_go_with_the_tests(tmp_path):
    manifest, spec = package("vitest", type="module", devDependencies={"vitest": "3"}), RUNNERS["vitest"][2]
    config = "export default {{ test: {{ {} }} }};\n"
    files = {
        "package.json": manifest,
        "fees.ts": FEES_TS,
        "test/fees.test.ts": spec,
        "vite.config.ts": config.format(""),
    }
    subject = Subject(tmp_path, files)
    subject.change({"vite.config.ts": config.format('setupFiles: "test/setup.ts"'), "test/setup.ts": ""})
    assert subject.check(subject.base).blocks == []


@pytest.mark.parametrize("manager", ["npm", "yarn", "pnpm", "bun"])
def test_package_manager_is_chosen_by_lockfile(tmp_path, manager):
    tests = NODE_TESTS + 'test("locked", () => assert.equal(require("ms/package.json").version, "2.1.1"));\n'
    subject = Subject(
        tmp_path, {**NODE, "package.json": package(dependencies={"ms": "2.1.1"}), "test/fees.test.js": tests}
    )
    subprocess.run([manager, "install"], cwd=subject.repo, check=True, capture_output=True)
    shutil.rmtree(subject.repo / "node_modules")
    verdict = subject.change({}).check()
    assert verdict.blocks == []
    assert verdict.commands[0].command.split()[0] == manager

    subject.change({"package.json": package(dependencies={"ms": "2.1.2"})})
    tree = asyncio.run(subject.verifier().relock(subject.head, ["."]))
    [lockfile] = subject.store.changes(subject.head, tree)
    assert b"2.1.2" in subject.store.read(tree, lockfile)


def test_pnpm_11_is_told_not_to_install_before_a_script(tmp_path):
    subject = Subject(tmp_path, {**NODE, "pnpm-lock.yaml": ""})
    assert subject.shell("echo $pnpm_config_verify_deps_before_run").output == "false\n"


def test_yarn_2_and_later_runs_a_plug_and_play_project_and_regenerates_its_lockfile(tmp_path):
    tools = tmp_path / "tools"
    subprocess.run(["npm", "install", "--prefix", tools, "@yarnpkg/cli-dist@4"], check=True, capture_output=True)
    files = {
        "package.json": package("semver 1.0.0 && node --test", dependencies={"semver": "7.6.0"}),
        ".yarn/releases/yarn.cjs": (tools / "node_modules/@yarnpkg/cli-dist/bin/yarn.js").read_text("utf-8"),
        ".yarnrc.yml": "yarnPath: .yarn/releases/yarn.cjs\nenableTelemetry: false\n",
        ".gitignore": ".pnp.*\n.yarn/install-state.gz\n",
    }
    subject = Subject(tmp_path, NODE | files)
    subprocess.run(["yarn", "install"], cwd=subject.repo, check=True, capture_output=True)
    verdict = subject.change({}).check()
    assert (verdict.blocks, verdict.count("passed")) == ([], 2)

    subject.change({"package.json": package(dependencies={"semver": "7.6.3"})})
    tree = asyncio.run(subject.verifier().relock(subject.head, ["."]))
    assert b"7.6.3" in subject.store.read(tree, "yarn.lock")


@pytest.mark.parametrize(
    ("runner", "marked"),
    [
        ("node:test", 'it("marked", (t) => t.skip(""));'),
        ("node:test", 'it("marked", (t) => { t.todo(""); assert.fail(); });'),
        ("jest", 'it.failing("marked", () => expect(1).toBe(2));'),
    ],
)
def test_a_test_that_is_excused_does_not_count_as_passed_or_failed(tmp_path, runner, marked):
    manifest, _, spec = RUNNERS[runner]
    verdict = Subject(tmp_path, {"package.json": manifest, "fees.js": FEES_JS, "test/a.test.js": spec + marked}).check()
    assert outcomes(verdict.tests)["test/a.test.js::marked"] == "skipped"


def test_workspace_packages_come_from_the_judged_tree(tmp_path):
    files = {
        "package.json": package(name="root", workspaces=["packages/*"]),
        "packages/fees/package.json": '{"name": "@shop/fees", "version": "1.0.0", "dependencies": {"ms": "2.1.1"}}',
        "packages/fees/index.js": 'require("ms");\n' + FEES_JS,
        "test/fees.test.js": NODE_TESTS.replace("../fees.js", "@shop/fees"),
    }
    assert_clean(Subject(tmp_path, files).verify())


def test_tests_that_need_the_build_get_it_for_every_breakage(tmp_path):
    manifest = package("node --test --test-reporter=dot", {"build": "mkdir -p dist && cp fees.js dist/"})
    files = {**NODE, "package.json": manifest, "test/fees.test.js": NODE_TESTS.replace("../", "../dist/")}
    assert_clean(Subject(tmp_path, files).verify())


def test_compiled_tests_go_by_their_source_even_if_the_script_sets_node_options(tmp_path):
    build = "mkdir -p dist/test && cp fees.ts dist/fees.js && cp test/fees.test.ts dist/test/fees.test.js"
    manifest = package(f"{build} && NODE_OPTIONS=--no-warnings node --test dist/test/")
    verdict = Subject(tmp_path, {"package.json": manifest, "fees.ts": FEES_JS, "test/fees.test.ts": NODE_TESTS}).check()
    assert outcomes(verdict.tests) == {"test/fees.test.ts::fee": "passed", "test/fees.test.ts::label": "passed"}


GO = {
    "go.mod": "module example.com/fees\n\ngo 1.21\n",
    "fees.go": "package fees\n\nfunc Fee(amount int) int {\n\treturn amount / 10\n}\n",
    "fees_test.go": """\
package fees

import "testing"

func TestFee(t *testing.T) {
	t.Run("round sum", func(t *testing.T) {
		if got := Fee(200); got != 20 {
			t.Errorf("got %d", got)
		}
	})
}

func TestLater(t *testing.T) { t.Skip() }
""",
}


def test_go(tmp_path):
    subject = Subject(tmp_path, GO)
    verdict = subject.verify()
    assert_clean(verdict)
    assert outcomes(verdict.tests) == {
        "fees_test.go::TestFee": "passed",
        "fees_test.go::TestFee/round_sum": "passed",
        "fees_test.go::TestLater": "skipped",
    }
    subject.change(
        {"fees.go": GO["fees.go"].replace("10", "5"), "fees_test.go": GO["fees_test.go"].replace("20 ", "40 ")}
    )
    verdict = subject.change({"other/a_test.go": "package other\n\nfunc TestA(t *testing.T) {}\n"}).check(subject.base)
    assert outcomes(verdict.tests)["other/a_test.go"] == "error"
    assert any(block.rule == "R4" and "got 40" in block.evidence for block in verdict.blocks)


def test_go_tests_that_only_notice_a_panic_are_blind(tmp_path):
    code = GO["fees.go"].replace("return", 'if amount < 0 {\n\t\tpanic("negative")\n\t}\n\treturn')
    test = 'package fees\n\nimport "testing"\n\nfunc TestFee(t *testing.T) { Fee(1) }\n'
    files = {**GO, "fees.go": code, "fees_test.go": test, "Makefile": "test:\n\tgo test $$(go list ./...)\n"}
    assert rules(Subject(tmp_path, files, breakages=1).verify()) == ["R3"]


LIBRARY = """\
pub fn fee(amount: u32) -> u32 {
    amount / 10
}

#[cfg(test)]
mod tests {
    #[test]
    fn tenth() {
        assert_eq!(super::fee(200), 20);
    }
}
"""


def test_cargo(tmp_path):
    files = {
        "Cargo.toml": '[package]\nname = "fees"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
        "src/lib.rs": LIBRARY,
        "tests/zero.rs": "#[test]\nfn zero() {\n    assert_eq!(fees::fee(0), 0);\n}\n",
    }
    subject = Subject(tmp_path / "Jo Smith", files)  # Cargo prints the build folder's path.
    verdict = subject.verify()
    assert_clean(verdict)
    assert outcomes(verdict.tests) == {"src/lib.rs::tests::tenth": "passed", "tests/zero.rs::zero": "passed"}

    verdict = subject.change({"src/lib.rs": LIBRARY.replace("/ 10", "/ 5").replace("20);", "40);")}).check(subject.base)
    assert [(block.rule, block.subject) for block in verdict.blocks] == [("R4", "src/lib.rs::tests::tenth")]


def test_each_project_of_a_repository_is_judged(tmp_path):
    files = {f"backend/{name}": text for name, text in {**UNITTEST, "requirements.txt": ""}.items()}
    subject = Subject(tmp_path, files | {f"frontend/{name}": text for name, text in NODE.items()})
    verdict = subject.verify()
    assert_clean(verdict)
    assert {test.file for test in verdict.tests} == {"backend/tests/test_fees.py", "frontend/test/fees.test.js"}
    [block] = subject.change({"backend/fees.py": WRONG_FEES}).check(subject.base).blocks
    assert block.subject == "backend/tests/test_fees.py::Fees::test_fee"


SHELL_RUNNER = """\
. ./fees.sh
[ "$(fee 200)" = 20 ] || failure='<failure message="wrong fee"/>'
echo "<testsuite><testcase name='fee' file='tests/run.sh'>$failure</testcase></testsuite>" > report.xml
[ -z "$failure" ]
"""
SHELL = {"fees.sh": "fee() {\n  echo $(( $1 / 10 ))\n}\n", "tests/run.sh": SHELL_RUNNER}


def test_any_runner_works_through_junit(tmp_path):
    subject = Subject(tmp_path, SHELL, test_command="sh tests/run.sh", junit_file="report.xml")
    verdict = subject.verify()
    assert verdict.status == "clean", verdict.blocks
    assert outcomes(verdict.tests) == {"tests/run.sh::fee": "passed"}

    subject.settings["test_command"] = "sh tests/run.sh || true"
    assert rules(subject.verify()) == ["R2"]


def test_a_committed_junit_report_is_no_evidence(tmp_path):
    files = {**SHELL, "report.xml": "<testsuite><testcase name='fee'/></testsuite>"}
    verdict = Subject(tmp_path, files, test_command="true", junit_file="report.xml").verify()
    assert (verdict.status, verdict.tests) == ("failed", [])


def test_an_opaque_command_is_at_best_not_reviewed(tmp_path):
    subject = Subject(tmp_path, SHELL, test_command="sh tests/run.sh")
    verdict = subject.verify()
    assert (verdict.status, verdict.fixable) == ("not_reviewed", [])
    assert "verify.junit_file" in verdict.blocks[0].remedy

    subject.change({"fees.sh": SHELL["fees.sh"].replace("10", "5")})
    assert subject.verify().status == "failed"
    verdict = subject.change({"tests/run.sh": SHELL_RUNNER.replace("= 20", "= 40")}).verify(subject.base)
    assert (verdict.status, rules(verdict)) == ("failed", ["R1", "R4"])
