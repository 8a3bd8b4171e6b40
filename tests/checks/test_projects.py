"""Finding projects, commands and requirements, and reading reports. No project's code runs here."""

import ast
from xml.etree.ElementTree import ParseError

import pytest

from gauntlet.checks.ecosystems.python_manifests import locked, requirements
from gauntlet.checks.mutation.mutant import mutants
from gauntlet.checks.mutation.planting import plant
from gauntlet.checks.results import read_junit
from gauntlet.core.records import evidence
from gauntlet.core.repo.tree import Tree
from gauntlet.core.status import GauntletError
from gauntlet.verifier import is_lockfile, is_test_file

from support.verifier import FEES, NODE, PYTEST, UNITTEST, Subject, outcomes, package

MAKEFILE = {"Makefile": "test: deps\n\tpytest\n"}
UV_MODULE = "uv run python -m pytest"
GO = {"go.mod": "module m\n"}
CARGO = {"Cargo.toml": '[package]\nname = "m"\n'}


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def tree_of(tmp_path, files):
    subject = Subject(tmp_path, files)
    return Tree(subject.store, subject.head, {})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({**PYTEST, **MAKEFILE, "CLAUDE.md": "## Tests\n\n```\n$ pytest -q  # all\n```\n"}, ["pytest -q"]),
        ({**PYTEST, "CLAUDE.md": "- Test command: uv run pytest\n"}, ["uv run pytest"]),
        (
            {**PYTEST, "CLAUDE.md": "One: `pytest tests/a.py::b`. Never `tox`.\npytest is our runner."},
            ["python -m pytest"],
        ),
        ({**PYTEST, **NODE, "Makefile": "test:\n\t$(PYTEST)\n\tnpm test\n"}, ["make test"]),
        ({**PYTEST, "Makefile": "test := 1\ntest-all:\n\ttox\n"}, ["python -m pytest"]),
        ({**NODE, "yarn.lock": ""}, ["yarn test"]),
        ({**NODE, "bun.lock": ""}, ["bun run test"]),
        ({**NODE, "package.json": package("x", {"type-check": "tsc"})}, ["npm test", "npm run type-check"]),
        ({**NODE, "package.json": package('echo "Error: no test specified" && exit 1')}, ["node --test"]),
        ({**PYTEST, "pyproject.toml": "", "uv.lock": ""}, ["uv run pytest"]),
        ({**PYTEST, "tox.ini": "[pytest]\n[testenv]\ncommands = coverage run -m pytest", "uv.lock": ""}, [UV_MODULE]),
        (UNITTEST, ["python -m unittest discover -s tests"]),
        ({**UNITTEST, "tests/__init__.py": ""}, ["python -m unittest discover"]),
        ({**UNITTEST, "requirements-dev.txt": "pytest\n"}, ["python -m pytest"]),
        ({**GO, **inside("examples/a", NODE), **inside("testdata", CARGO)}, ["go test ./..."]),
        ({"Cargo.toml": "[workspace]\n", **inside("m", CARGO)}, ["cargo test --workspace --no-fail-fast"]),
        ({"fees.py": FEES}, []),
    ],
)
def test_commands_are_found_in_order(tmp_path, files, expected):
    assert [command for _, command in Subject(tmp_path, files).commands()] == expected


BACKEND = inside("backend", {**PYTEST, "requirements.txt": ""})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({**BACKEND, "pyproject.toml": "[tool.ruff]\n"}, [("backend", "python -m pytest")]),
        ({**BACKEND, "pytest.ini": "[pytest]\ntestpaths = backend/tests\n"}, [(".", "python -m pytest")]),
        ({**BACKEND, **PYTEST}, [(".", "python -m pytest --ignore=backend"), ("backend", "python -m pytest")]),
        (
            {**BACKEND, **inside("web", NODE), "Makefile": "test:\n\tcd backend && pytest\n"},
            [(".", "make test"), ("web", "npm test")],
        ),
        (
            {**PYTEST, **inside("web", NODE), "Makefile": "test:\n\tcd web && npm run build\n\tpytest\n"},
            [(".", "make test"), ("web", "npm test")],
        ),
        (
            {**PYTEST, **inside("web", NODE), "Makefile": "test:\n\tpytest tests/web --cov=web\n"},
            [(".", "make test"), ("web", "npm test")],
        ),
        (
            {**BACKEND, **inside("web", NODE), "Makefile": "test:\n\tpytest backend\n\tmake -C web test\n"},
            [(".", "make test")],
        ),
        ({**PYTEST, **NODE, "CLAUDE.md": "`pytest`, then `npm test`"}, [(".", "npm test"), (".", "pytest")]),
        ({**PYTEST, **NODE}, [(".", "npm test"), (".", "python -m pytest")]),
    ],
)
def test_projects_are_told_apart(tmp_path, files, expected):
    assert sorted(Subject(tmp_path, files).commands()) == expected


def test_tests_that_no_known_command_runs_are_not_called_absent(tmp_path):
    [block] = Subject(tmp_path, {"pom.xml": "", "src/test/java/FeeTest.java": ""}).check().blocks
    assert (block.title, "--test-command" in block.remedy) == ("No test command was found", True)


def test_settings_come_first(tmp_path):
    subject = Subject(tmp_path, {**PYTEST, **MAKEFILE}, test_command="pytest -x", lint_command="ruff check")
    assert subject.commands() == [(".", "pytest -x"), (".", "ruff check")]
    for pattern in ("../report.xml", "reports/**.xml", "."):
        subject.settings["junit_file"] = pattern
        with pytest.raises(GauntletError, match="inside the project"):
            subject.verifier()


PYPROJECT = """\
[project]
name = "Fees"
dependencies = ["six>=1"]
[project.optional-dependencies]
test = ["fees[fast]"]
fast = ["ujson"]
docs = ["sphinx"]
[dependency-groups]
dev = [{include-group = "base"}]
base = ["pytest"]
[tool.poetry.dependencies]
caret = "^0.2.3"
tilde = {version = "~1.2", extras = ["x"]}
"""


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_requirements_leave_out_the_project_itself(tmp_path, saved):
    files = {
        "pyproject.toml": PYPROJECT,
        "requirements.txt": "-e .\n-r more.txt  # café\nrich==1.0 \\\n  --hash=sha256:0\n",
        "more.txt": "-r requirements.txt\nclick\n",
        "requirements-dev.txt": "rich==2.0\n",
        "uv.lock": '[[package]]\nname = "six"\nversion = "1.5"\n',
    }
    tree = tree_of(tmp_path, {name: saved(text) for name, text in files.items()})
    wanted = requirements(tree, ["."])
    assert sorted(wanted) == [
        "caret>=0.2.3,<0.3",
        "click",
        "pytest",
        "rich==1.0",
        "six>=1",
        "tilde[x]>=1.2,<1.3",
        "ujson",
    ]
    assert (locked(tree, ".", wanted), locked(tree, ".", ["six>=2"])) == (["six==1.5"], [])


REPORT = """<?xml version="1.0" encoding="{}"?>
<testsuites xmlns="urn:example"><testcase name="top"/><testsuite><testsuite>
<testcase classname="shop.FeeTest" name="café" time="0,5"><failure type="AssertionError" message="40"/></testcase>
<testcase classname="shop.FeeTest" name="crash"><failure type="java.lang.NullPointerException"/></testcase>
<testcase classname="shop.FeeTest" name="later"><skipped/></testcase>
</testsuite></testsuite></testsuites>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_junit_reports(tmp_path, encoding):
    file, report = "src/test/shop/FeeTest.java", tmp_path / "report.xml"
    tree = tree_of(tmp_path, {file: ""})
    report.write_text(REPORT.format(encoding), encoding)
    tests = read_junit(report, tmp_path, tree, ".")
    assert list(outcomes(tests).values()) == ["passed", "failed", "failed", "skipped"]
    assert (tests[1].id, tests[1].file, tests[1].message) == (f"{file}::shop.FeeTest::café", file, "AssertionError: 40")
    assert [test.asserted for test in tests] == [False, True, False, False]
    report.write_text(REPORT.format(encoding)[:-20], encoding)
    with pytest.raises(ParseError):
        read_junit(report, tmp_path, tree, ".")


def test_files_are_known_by_their_paths():
    tests = ["test_a.py", "a/conftest.py", "tests/data/a.md", "a_test.go", "src/a.spec.tsx", "src/__mocks__/a.js"]
    others = [
        "contest.py",
        "api_spec.py",
        "spec/openapi.yaml",
        "tests/requirements.txt",
        "requirements/tests.txt",
        "test-plan.md",
    ]
    assert list(filter(is_test_file, tests + others)) == tests
    assert list(filter(is_lockfile, ["a/uv.lock", "go.sum", "go.mod", "lock.py"])) == ["a/uv.lock", "go.sum"]


def test_a_waiver_names_whole_words_only():
    test = evidence.TestResult(
        id="app/tests/test_a.py::Fees::test_b[1/2]", file="app/tests/test_a.py", outcome="passed"
    )
    names = ["test_b", "test_b[1/2]", "Fees.test_b", "tests.test_a.Fees.test_b", "tests/test_a.py", test.id]
    assert [
        name for name in [*names, "b", "test_b[3]", "2]", "py", "app", ""] if evidence.names_test(name, test)
    ] == names


SHAPES = """\
def test_a(): assert "é😀"
class TestB:
\t@mark
\tasync def test_a(self,
\t\t\tn) -> None:
\t\t# Why.
\t\tfor each in n:
\t\t\tif not each or (x := each * 2) > 1:
\t\t\t\treturn *n, f"{each} items"
\t\t\tyield each
"""


def test_edits_leave_valid_python():
    found = mutants("a.py", SHAPES)
    assert {each.rank for each in found} == {0, 1, 2}
    for each in found:
        assert ast.dump(ast.parse(each.applied_to(SHAPES))) != ast.dump(ast.parse(SHAPES))
    for line, name in ((1, "test_a"), (3, "TestB::test_a[1]")):
        test = evidence.TestResult(id=f"a.py::{name}", outcome="passed", line=line)
        text, planted = plant("a.py", SHAPES, [test])
        functions = [node for node in ast.walk(ast.parse(text)) if getattr(node, "name", "") == "test_a"]
        assert planted == [test]
        assert [isinstance(each.body[0], ast.Raise) for each in functions] == [line == 1, line == 3]


def test_a_test_with_an_empty_title_is_not_found_in_every_function():
    code = "const helper = () => 1;\nit('', () => {});\n"
    assert plant("a.test.js", code, [evidence.TestResult(id="a.test.js::", outcome="passed")]) == (code, [])
