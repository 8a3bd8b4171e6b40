"""Node's package managers, with the real tools."""

import asyncio
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from support.isolation import scratch_home
from support.verifier import FEES_JS, NODE, NODE_TESTS, Subject, assert_clean, package

pytestmark = pytest.mark.slow


class TestAProjectWithALockfile:
    @pytest.fixture(scope="class", params=["npm", "yarn", "pnpm", "bun"])
    @classmethod
    def seen(cls, request, tmp_path_factory):
        """The verdict on a project that locks ms 2.1.1, and the tree after it asks for 2.1.2 and is locked again."""
        tests = NODE_TESTS + 'test("locked", () => assert.equal(require("ms/package.json").version, "2.1.1"));\n'
        files = {**NODE, "package.json": package(dependencies={"ms": "2.1.1"}), "test/fees.test.js": tests}
        with scratch_home(tmp_path_factory):
            subject = Subject(tmp_path_factory.mktemp("locked"), files)
            subprocess.run([request.param, "install"], cwd=subject.repo, check=True, capture_output=True)
            shutil.rmtree(subject.repo / "node_modules")
            verdict = subject.change({}).check()
            subject.change({"package.json": package(dependencies={"ms": "2.1.2"})})
            tree = asyncio.run(subject.verifier().dependencies.relock(subject.head, ["."]))
        return SimpleNamespace(manager=request.param, subject=subject, verdict=verdict, relocked=tree)

    def test_the_lockfile_chooses_the_package_manager(self, seen):
        assert seen.verdict.blocks == []
        assert seen.verdict.commands[0].command.split()[0] == seen.manager

    def test_the_lockfile_is_regenerated_and_nothing_else_changes(self, seen):
        store = seen.subject.store
        [lockfile] = store.changes(seen.subject.head, seen.relocked)
        assert b"2.1.2" in store.read(seen.relocked, lockfile)


def test_a_failed_install_is_listed_once(tmp_path):
    manifest = package(scripts={"lint": "true"}, dependencies={"absent": "file:absent.tgz"})
    verdict = Subject(tmp_path, {**NODE, "package.json": manifest}).check()
    assert [run.kind for run in verdict.commands] == ["setup"]


def test_a_script_that_needs_the_registry_fails_soon_and_says_why(tmp_path):
    manifest = package(scripts={"posttest": "npm view ms"})
    [block] = Subject(tmp_path, {**NODE, "package.json": manifest}, timeout_seconds=30).check().blocks
    assert "--allow-network" in block.remedy
    assert "timed out" not in block.title


def test_pnpm_11_is_told_not_to_install_before_a_script(tmp_path):
    subject = Subject(tmp_path, {**NODE, "pnpm-lock.yaml": ""})
    assert subject.shell("echo $pnpm_config_verify_deps_before_run").output == "false\n"


def test_a_pinned_pnpm_is_not_looked_for_when_a_script_runs(tmp_path):
    subject = Subject(tmp_path, {**NODE, "package.json": package(packageManager="pnpm@9.15.0")}, timeout_seconds=30)
    assert subject.check().count("passed") == 2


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
    assert verdict.blocks == []
    assert verdict.count("passed") == 2

    subject.change({"package.json": package(dependencies={"semver": "7.6.3"})})
    tree = asyncio.run(subject.verifier().dependencies.relock(subject.head, ["."]))
    assert b"7.6.3" in subject.store.read(tree, "yarn.lock")


def test_workspace_packages_come_from_the_judged_tree(tmp_path):
    files = {
        "package.json": package(name="root", workspaces=["packages/*"]),
        "packages/fees/package.json": '{"name": "@shop/fees", "version": "1.0.0", "dependencies": {"ms": "2.1.1"}}',
        "packages/fees/index.js": 'require("ms");\n' + FEES_JS,
        "test/fees.test.js": NODE_TESTS.replace("../fees.js", "@shop/fees"),
    }
    assert_clean(Subject(tmp_path, files).verify())


def test_packages_are_inside_the_project_for_a_bundler_that_follows_no_link_out(tmp_path):
    subject = Subject(
        tmp_path, {"package.json": package(dependencies={"next": "npm:ms@2.1.1"}), ".gitignore": "node_*"}
    )
    assert subject.shell("realpath --relative-base=. node_modules/next").output == "node_modules/next\n"


def test_patches_are_applied_to_the_packages(tmp_path):
    file = "node_modules/ms/patched.txt"
    files = {
        "package.json": package(
            scripts={"postinstall": "patch-package"}, dependencies={"ms": "2.1.1", "patch-package": "8"}
        ),
        "patches/ms+2.1.1.patch": f"diff --git a/{file} b/{file}\nnew file mode 100644\n--- /dev/null\n+++ b/{file}\n"
        "@@ -0,0 +1 @@\n+yes\n",
        ".gitignore": "node_modules",
    }
    assert Subject(tmp_path, files).shell(f"cat {file}").output == "yes\n"
