"""Node's runners and package managers, with the real tools."""

import asyncio
import shutil
import subprocess

import pytest

from gauntlet.core.records.evidence import Pin

from support.verifier import FEES_JS, NODE, NODE_TESTS, Subject, assert_clean, outcomes, package, rules

pytestmark = pytest.mark.slow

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
    "mocha in parallel": (
        package("mocha --parallel --jobs 2", devDependencies={"mocha": "*"}),
        "js",
        REQUIRE + 'const assert = require("assert");\n' + ASSERTING,
    ),
    "vitest": (
        package("vitest --silent", type="module", devDependencies={"vitest": "4"}),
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


FLAT = """\
test("fee", async (t) => { t.deepEqual(fee(200), 20); });
test("label", async (t) => t.deepEqual(label("a"), "A"));
test.skip("later", async () => {});
"""


@pytest.mark.parametrize(
    ("runner", "version", "script"), [("ava", "6", "ava"), ("tape", "5", "node test/fees.test.js")]
)
def test_a_runner_that_wraps_crashes_as_failed_assertions(tmp_path, runner, version, script):
    file, spec = "test/fees.test.js", f'const test = require("{runner}");\n{REQUIRE}{FLAT}'
    manifest = package(script, devDependencies={runner: version})
    subject = Subject(tmp_path, {**NODE, "package.json": manifest, file: spec})
    assert_clean(verdict := subject.verify())
    assert outcomes(verdict.tests) == {
        f"{file}::fee": "passed",
        f"{file}::label": "passed",
        f"{file}::later": "skipped",
    }

    subject.change({"fees.js": FEES_JS.replace("/ 10", "/ 5").replace("name.to", "name.absent.to")})
    failed = {test.id: test for test in subject.run_files(file) if test.failing}
    assert {name: test.asserted for name, test in failed.items()} == {f"{file}::fee": True, f"{file}::label": False}
    assert "40" in failed[f"{file}::fee"].message

    subject.change({"fees.js": FEES_JS.replace("amount / 10", "process.exit(0)")})
    assert outcomes(subject.run_files(file))[f"{file}::fee"] == "failed"


def test_a_promised_value_is_made_wrong_in_the_module_that_the_tests_load(tmp_path):
    tests = NODE_TESTS.partition("test(")[0].replace("fees.js", "index.js")
    tests += 'test("it", async () => assert.equal(await fee(200), 200));\n'
    files = {"fees.js": None, "index.js": "exports.fee = (n) => Promise.resolve(n);\n", "test/fees.test.js": tests}
    files["tool.js"] = "".join(f"function unused{n}(a) {{ return a; }}\n" for n in range(20))
    verdict = Subject(tmp_path, NODE).change(files).verify()
    assert_clean(verdict)
    assert sum(probe.file == "tool.js" for probe in verdict.probes) <= 1


def test_a_failed_install_is_listed_once(tmp_path):
    manifest = package(scripts={"lint": "true"}, dependencies={"absent": "file:absent.tgz"})
    assert [run.kind for run in Subject(tmp_path, {**NODE, "package.json": manifest}).check().commands] == ["setup"]


def test_tests_are_seen_through_turborepo(tmp_path):
    top = {"name": "top", "workspaces": ["fees"], "packageManager": "npm@10.0.0", "devDependencies": {"turbo": "2"}}
    files = {"package.json": package("turbo run test", **top), "turbo.json": '{"tasks": {"test": {}}}'}
    subject = Subject(tmp_path, files | {f"fees/{name}": text for name, text in NODE.items()})
    assert subject.check().count("passed") == 2


def test_a_throw_under_tape_does_not_hide_a_later_test_that_cannot_fail(tmp_path):
    spec = f'const tape = require("tape");\n{REQUIRE}'
    spec += "const it = (name, body) => tape(name, (t) => { try { body(t); } catch {} t.end(); }), test = tape;\n"
    spec += 'test("fee", (t) => { t.equal(fee(200), 20); t.end(); });\nit("label", (t) => t.ok(label("a")));\n'
    manifest = package("tape test/*.js", devDependencies={"tape": "5"})
    subject = Subject(tmp_path, {**NODE, "package.json": manifest, "test/fees.test.js": spec})
    pin = Pin(commit=subject.head, tests=subject.check().tests)
    assert [block.title for block in subject.verify(pins=[pin]).blocks] == ["test/fees.test.js::label cannot fail"]


def test_mochas_settings_may_read_its_arguments(tmp_path):
    settings = 'const { positionals } = require("util").parseArgs({ strict: false });\n'
    settings += 'module.exports = { spec: positionals[0] || "test", "node-option": ["no-warnings"] };\n'
    manifest = package("mocha", devDependencies={"mocha": "*"})
    files = {"package.json": manifest, ".mocharc.js": settings, "test/fees.test.js": RUNNERS["mocha"][2]}
    assert Subject(tmp_path, NODE | files).check().count("passed") == 2


def test_mocha_is_seen_under_an_old_nyc(tmp_path):
    manifest = package("nyc mocha", devDependencies={"mocha": "3.5.3", "nyc": "13"})
    subject = Subject(tmp_path, {**NODE, "package.json": manifest, "test/fees.test.js": RUNNERS["mocha"][2]})
    assert subject.check().count("passed") == 2


def test_a_script_that_needs_the_registry_fails_soon_and_says_why(tmp_path):
    manifest = package(scripts={"posttest": "npm view ms"})
    [block] = Subject(tmp_path, {**NODE, "package.json": manifest}, timeout_seconds=30).check().blocks
    assert "--allow-network" in block.remedy
    assert "timed out" not in block.title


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
    tree = asyncio.run(subject.verifier().dependencies.relock(subject.head, ["."]))
    [lockfile] = subject.store.changes(subject.head, tree)
    assert b"2.1.2" in subject.store.read(tree, lockfile)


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
    assert (verdict.blocks, verdict.count("passed")) == ([], 2)

    subject.change({"package.json": package(dependencies={"semver": "7.6.3"})})
    tree = asyncio.run(subject.verifier().dependencies.relock(subject.head, ["."]))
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


def run_beside_the_spec(tmp_path, runner, more):
    manifest, suffix, spec = RUNNERS[runner]
    files = {"package.json": manifest, f"fees.{suffix}": FEES_TS if suffix == "ts" else FEES_JS}
    return Subject(tmp_path, files | {f"test/a.test.{suffix}": spec + more}).check()


@pytest.mark.parametrize("runner", ["node:test", "jest", "mocha"])
def test_a_test_that_ends_the_process_cannot_hide_the_rest(tmp_path, runner):
    more = 'it("quits", () => new Promise(() => setTimeout(() => process.exit(0), 200)));'
    assert (
        "never finished"
        in run_beside_the_spec(tmp_path, runner, f'describe("last", () => {{ {more} }});').blocks[0].evidence
    )


@pytest.mark.parametrize(
    ("runner", "retried"),
    [
        ("jest", 'jest.retryTimes(1); it("again", () => expect(tries++).toBe(1));'),
        ("mocha", 'it("again", function () { this.retries(1); assert.equal(tries++, 1); });'),
        ("vitest", 'it("again", { retry: 1 }, () => expect(tries++).toBe(1));'),
    ],
)
def test_a_test_that_the_runner_retries_is_flaky(tmp_path, runner, retried):
    verdict = run_beside_the_spec(tmp_path, runner, f"let tries = 0; {retried}")
    assert [test.id.rpartition("::")[2] for test in verdict.tests if test.flaky] == ["again"]


@pytest.mark.parametrize("runner", ["jest", "bun"])
def test_a_crash_that_a_matcher_rewords_is_no_check(tmp_path, runner):
    more = (
        'it("a", () => expect(() => null.a).not.toThrow()); it("b", () => expect(Promise.reject(1)).resolves.toBe(1));'
    )
    verdict = run_beside_the_spec(tmp_path, runner, more)
    assert [test.asserted for test in verdict.tests if test.failing] == [False, False]


def test_each_run_of_bun_is_seen(tmp_path):
    files = {"package.json": package("bun test a.test && bun test b.test"), "fees.ts": FEES_TS}
    files |= dict.fromkeys(("test/a.test.ts", "test/b.test.ts"), RUNNERS["bun"][2])
    assert Subject(tmp_path / "Jo Smith", files).check().count("passed") == 4


def test_a_test_that_a_helper_registers_belongs_to_the_file_that_was_run(tmp_path):
    calling = dict.fromkeys(("test/a.test.js", "test/b.test.js"), 'require("../support/cases.js");')
    subject = Subject(tmp_path, {**NODE, "support/cases.js": NODE_TESTS, **calling})
    assert list(outcomes(subject.run_files("test/b.test.js"))) == ["test/b.test.js::fee", "test/b.test.js::label"]


def test_vitest_holds_code_with_tests_inside_to_the_bases_other_tests(tmp_path):
    manifest, _, spec = RUNNERS["vitest"]
    code = FEES_TS + 'import.meta.vitest?.it("inside", () => {});\n'
    config = 'export default { test: { includeSource: ["fees.ts"] } };'
    files = {"package.json": manifest, "fees.ts": code, "test/a.test.ts": spec, "vite.config.ts": config}
    subject = Subject(tmp_path, files)
    subject.change({"fees.ts": code.replace("10", "5"), "test/a.test.ts": spec.replace("(20)", "(40)")})
    assert rules(subject.check(subject.base)) == ["R4"]


def test_vitest_loads_a_setup_file_from_a_package(tmp_path):
    files = {
        "package.json": package("vitest", type="module", devDependencies={"vitest": "4", "happy-dom": "20", "ms": "2"}),
        "vite.config.ts": 'export default { test: { environment: "happy-dom", setupFiles: ["ms"] } };',
        "fees.ts": FEES_TS,
        "test/a.test.ts": RUNNERS["vitest"][2],
    }
    assert Subject(tmp_path, files).check().count("passed") == 2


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
