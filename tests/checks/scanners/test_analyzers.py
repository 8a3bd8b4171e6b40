import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from gauntlet.checks.scanners.analyzers import ANALYZERS, analyze, programs
from gauntlet.checks.scanners.analyzers.catalog import SEMGREP_RULES
from gauntlet.checks.scanners.analyzers.running import MAX_FINDINGS
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import Store
from gauntlet.core.repo.worktrees import Worktrees
from gauntlet.core.sandbox.policy import Sandbox
from gauntlet.core.settings import SandboxSettings

from support import git, repository
from support.verifier import Subject

FLAWED = """\
import json
import subprocess
def RunIt(command: str) -> int:
    subprocess.run(command, shell=True)
    password = "not-a-real-one"
    return command
def positive(number):
    return True if number > 0 else False
"""
# A line that a semgrep rule must find names the rule.
INSECURE = {
    "a.py": """\
import os, pickle, requests, subprocess
def handle(database, name):
    query = f"SELECT * FROM t WHERE name = '{name}'"
    database.execute(query)  # python-sql-from-text
    database.execute("DELETE FROM t WHERE id = " + name)  # python-sql-from-text
    database.execute("SELECT * FROM t WHERE name = ?", (f"%{name}%",))
    subprocess.run(name, shell=True)  # python-shell-from-text
    os.system("clear")
    pickle.loads(name)  # python-unsafe-load
    requests.get(name, verify=False)  # python-tls-unchecked
    requests.get(name)
""",
    "b.ts": """\
function handle(database, name: string) {
  database.query(`SELECT * FROM t WHERE name = '${name}'`); // script-sql-from-text
  database.query("SELECT * FROM t WHERE name = $1", [name]);
  execSync("ls " + name); // script-shell-from-text
  /a/.exec("b" + name);
  document.body.innerHTML = name; // script-markup-from-text
  document.body.innerHTML = "";
  connect({ port: 1, rejectUnauthorized: false }); // script-tls-unchecked
}
""",
}


@pytest.fixture
def analyses(tmp_path):
    def run(names, files, subfolder=".", sandboxed=True, prepare=lambda folder: None):
        repo = repository(tmp_path / "repo", files)
        pool = Worktrees(Store(tmp_path / "store.git", Checkout.find(repo / subfolder)), tmp_path / "work")

        async def visit():
            async with pool.open(git(repo, "rev-parse", "HEAD")) as worktree:
                prepare(worktree.path)
                before = git(worktree.path, "status", "--porcelain", "--ignored")
                sandbox = Sandbox.create(SandboxSettings(enabled=sandboxed)).allowing(writable=[worktree.path])
                found = await analyze(names, worktree, sandbox)
                assert git(worktree.path, "status", "--porcelain", "--ignored") == before
                return {each.analyzer: each for each in found}

        return asyncio.run(visit())

    return run


def places(analysis):
    assert analysis.problem == ""
    return [(finding.file, finding.line, finding.severity) for finding in analysis.findings]


@pytest.mark.slow
def test_each_python_analyzer_finds_its_own_kind_of_flaw(analyses):
    file = "my app/src/pkg/flâwed.py"
    files = {file: FLAWED.replace("\n", "\r\n"), "my app/src/pkg/__init__.py": "", "other/a.py": FLAWED}
    found = analyses(set(ANALYZERS) - {"semgrep"}, files, "my app")
    assert "No tool of this name" in found.pop("codegraph-unused").problem
    assert {name: [place[1:] for place in places(each)] for name, each in found.items()} == {
        "ruff-refactor": [(3, "low")],
        "ruff-simplify": [(8, "low")],
        "ruff-dead-code": [(1, "low"), (5, "low")],
        "bandit": [(4, "high"), (2, "low"), (5, "low")],
        "mypy": [(6, "medium"), (7, "low")],
        "pyright": [(6, "medium")],
        "vulture": [(1, "low"), (3, "low"), (5, "low"), (7, "low")],
    }
    assert {finding.file for each in found.values() for finding in each.findings} == {file}
    assert "not-a-real-one" not in str(found)


@pytest.mark.slow
def test_even_without_a_sandbox_a_project_that_turns_fixing_on_is_left_as_it_was(analyses):
    files = {"a.py": "import json\n", "ruff.toml": "fix = true\nfix-only = true\n"}
    found = analyses(["ruff-dead-code", "mypy"], files, sandboxed=False)
    assert (places(found["ruff-dead-code"]), places(found["mypy"])) == ([("a.py", 1, "low")], [])


@pytest.mark.slow
def test_output_is_bounded_and_the_serious_findings_survive(analyses):
    found = analyses(["bandit"], {"a.py": "import subprocess\n" * 300 + "subprocess.run(input(), shell=True)\n"})
    assert places(found["bandit"])[0] == ("a.py", 301, "high")
    assert (len(found["bandit"].findings), found["bandit"].omitted) == (MAX_FINDINGS, 301 - MAX_FINDINGS)


@pytest.mark.slow
def test_an_analyzer_that_breaks_is_not_taken_for_one_that_found_nothing(analyses):
    found = analyses(["ruff-simplify", "mypy", "bandit", "vulture"], {"a.py": "def (:\n", "ruff.toml": "no = 1\n"})
    assert "unknown field" in found["ruff-simplify"].problem
    assert ["a.py" in found[name].problem for name in ("mypy", "vulture")] == [True, True]
    assert [(each.file, each.title[:12]) for each in found["bandit"].findings] == [("a.py", "Not analyzed")]


@pytest.mark.slow
def test_analysis_has_no_network_even_if_the_projects_tests_do(analyses, monkeypatch):
    create = Sandbox.create
    monkeypatch.setattr(Sandbox, "create", lambda settings: create(settings.model_copy(update={"network": True})))
    plugin = "import os, sys\nsys.exit(os.readlink('/proc/self/ns/net'))\n"
    found = analyses(["mypy"], {"plugin.py": plugin, "mypy.ini": "[mypy]\nplugins = plugin.py\n"})
    assert "net:[" in found["mypy"].problem
    assert str(Path("/proc/self/ns/net").readlink()) not in found["mypy"].problem


@pytest.mark.slow
def test_the_projects_own_tsc_checks_what_each_configuration_refers_to(analyses):
    def install(folder):
        subprocess.run(["npm", "install", "--silent", "--no-audit", "typescript@7"], cwd=folder, check=True)

    files = {
        "package.json": "{}",
        "web/tsconfig.json": '{"files": [], "references": [{"path": "./tsconfig.app.json"}]}',
        "web/tsconfig.app.json": "{}",
        "web/a b.ts": "\nconst n: number = 'one';\n",
    }
    found = analyses(["tsc", "mypy"], files, prepare=install)
    assert {name: places(each) for name, each in found.items()} == {"tsc": [("web/a b.ts", 2, "medium")]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{"pyproject.toml": '[tool.bandit]\nskips = ["B404"]'}, {".bandit": "[bandit]\nskips=B404"}]
)
def test_bandit_skips_what_the_project_tells_it_to(analyses, settings):
    found = analyses(["bandit"], {"a.py": "import subprocess\nassert eval(input())\n", **settings})
    assert [finding.title[:4] for finding in found["bandit"].findings] == ["B307"]


@pytest.mark.slow
def test_the_projects_own_mypy_loads_its_plugins(tmp_path):
    files = {"requirements.txt": "mypy\npydantic\n", "mypy.ini": "[mypy]\nplugins = pydantic.mypy\n"}
    subject = Subject(tmp_path, {**files, "a.py": "n: int = ''\n"})

    async def visit():
        verifier = subject.verifier()
        async with subject.worktrees.open(subject.head) as worktree:
            return await analyze(["mypy"], worktree, await verifier.dependencies.equip(worktree))

    assert places(*asyncio.run(visit())) == [("a.py", 1, "medium")]


def test_a_missing_tool_is_named_with_its_remedy(analyses, monkeypatch):
    folders = [each for each in os.get_exec_path() if not any(shutil.which(n, path=each) for n in ("tsc", "semgrep"))]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    found = analyses(["semgrep", "tsc"], {"a.ts": "", "tsconfig.json": "{}"})
    assert "uv tool install semgrep" in found["semgrep"].problem
    assert "devDependencies" in found["tsc"].problem


@pytest.mark.slow
def test_a_failed_install_is_named_and_not_remembered(analyses, monkeypatch, tmp_path):
    monkeypatch.setenv("GAUNTLET_CACHE", str(tmp_path / "cache"))
    with monkeypatch.context() as offline:
        offline.setenv("UV_DEFAULT_INDEX", (tmp_path / "no-index").as_uri())
        assert "could not be installed" in analyses(["vulture"], {"a.py": "import os\n"})["vulture"].problem
    shutil.rmtree(tmp_path / "work")
    assert places(analyses(["vulture"], {})["vulture"]) == [("a.py", 1, "low")]


@pytest.mark.slow
def test_each_semgrep_rule_finds_its_flaw_and_spares_the_safe_form(analyses, monkeypatch, tmp_path):
    installing = programs._provide("semgrep>=1.190,<2", Sandbox.create(SandboxSettings(enabled=True)))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/semgrep").symlink_to(asyncio.run(installing) / "bin/semgrep")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    found = analyses(["semgrep"], INSECURE)["semgrep"]
    expected = {
        (file, number, rule)
        for file, source in INSECURE.items()
        for number, line in enumerate(source.splitlines(), 1)
        for rule in re.findall(r"(?:#|//) (.+)", line)
    }
    assert found.problem == ""
    assert {(each.file, each.line, each.title.partition(":")[0]) for each in found.findings} == expected
    assert {rule for *_, rule in expected} == set(re.findall(r"id: (.+)", SEMGREP_RULES.read_text("utf-8")))
