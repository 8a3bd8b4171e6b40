"""Go, Cargo and other runners, with the real tools."""

import asyncio
import hashlib
import json
import tarfile
import zipfile

import pytest

from support import repository, write
from support.verifier import NODE, UNITTEST, WRONG_FEES, Subject, assert_clean, outcomes, rules

pytestmark = pytest.mark.slow

GO = {
    "go.mod": "module example.com/fees\n\ngo 1.21\n\nrequire example.org/none v1.0.0\n",
    "fees.go": 'package fees\n\nimport _ "example.org/none"\n\nfunc Fee(amount int) int {\n\treturn amount / 10\n}\n',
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


@pytest.fixture
def go_module(tmp_path, monkeypatch):
    """GO, with the dependency on a module proxy that is a folder."""
    versions, manifest = tmp_path / "proxy/example.org/none/@v", "module example.org/none\n"
    write(versions, {"v1.0.0.mod": manifest, "v1.0.0.info": '{"Version": "v1.0.0"}'})
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.org/none@v1.0.0/go.mod", manifest)
        archive.writestr("example.org/none@v1.0.0/none.go", "package none\n")
    monkeypatch.setenv("GOPROXY", (tmp_path / "proxy").as_uri())
    monkeypatch.setenv("GOSUMDB", "off")
    subject = Subject(tmp_path / "unlocked", {**GO, "go.sum": ""})
    return {
        **GO,
        "go.sum": subject.store.read(
            asyncio.run(subject.verifier().dependencies.relock(subject.head, ["."])), "go.sum"
        ),
    }


def test_go(tmp_path, go_module):
    subject = Subject(tmp_path, go_module)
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


def test_go_tests_that_only_notice_a_panic_are_blind(tmp_path, go_module):
    code = GO["fees.go"].replace("return", 'if amount < 0 {\n\t\tpanic("negative")\n\t}\n\treturn')
    test = 'package fees\n\nimport "testing"\n\nfunc TestFee(t *testing.T) { Fee(1) }\n'
    files = {**go_module, "fees.go": code, "fees_test.go": test, "Makefile": "test:\n\tgo test $$(go list ./...)\n"}
    assert rules(Subject(tmp_path, files, breakages=1).verify()) == ["R3"]


RUNS_THE_PROGRAM = """\
package main

import ("os/exec"; "testing")

func TestOutput(t *testing.T) {
	if said, _ := exec.Command("go", "run", ".").CombinedOutput(); string(said) != "hello" {
		t.Errorf("got %q", said)
	}
}
"""


@pytest.mark.parametrize("setting", ["GOFLAGS ?=", "GOFLAGS := -mod=readonly"])
def test_the_flags_that_show_go_tests_reach_nothing_else(tmp_path, go_module, setting):
    files = {
        "Makefile": f"{setting}\ntest:\n\tgo build $(GOFLAGS) .\n\tgo test $(GOFLAGS) ./...\n",
        "cmd/main.go": 'package main\n\nfunc main() { print("hello") }\n',
        "cmd/main_test.go": RUNS_THE_PROGRAM,
    }
    verdict = Subject(tmp_path, go_module | files).check()
    assert (verdict.blocks, verdict.count("passed")) == ([], 3)


def test_a_go_package_that_crashes_before_its_tests_is_named(tmp_path, go_module):
    verdict = Subject(tmp_path, {**go_module, "a.go": 'package fees\n\nfunc init() { panic("early") }\n'}).check()
    assert outcomes(verdict.tests) == {"fees_test.go": "error"}
    assert "early" in verdict.tests[0].message


CRATE = '[package]\nname = "fees"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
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
        "Cargo.toml": CRATE,
        "src/lib.rs": LIBRARY,
        "tests/zero.rs": "#[test]\nfn zero() {\n    assert_eq!(fees::fee(0), 0);\n}\n",
    }
    subject = Subject(tmp_path / "Jo Smith", files)  # Cargo prints the build folder's path.
    verdict = subject.verify()
    assert_clean(verdict)
    assert outcomes(verdict.tests) == {"src/lib.rs::tests::tenth": "passed", "tests/zero.rs::zero": "passed"}

    verdict = subject.change({"src/lib.rs": LIBRARY.replace("/ 10", "/ 5").replace("20);", "40);")}).check(subject.base)
    assert [(block.rule, block.subject) for block in verdict.blocks] == [("R4", "src/lib.rs::tests::tenth")]


def test_cargo_gets_crates_from_the_users_mirror_and_from_git_with_no_lockfile(tmp_path, home, monkeypatch):
    mirror = tmp_path / "mirror"
    for name in ("packed", "cloned"):
        repository(mirror / name, {"Cargo.toml": CRATE.replace("fees", name), "src/lib.rs": "pub const N: u32 = 5;"})
    with tarfile.open(crate := mirror / "packed-0.1.0.crate", "w:gz") as archive:
        for name in ("Cargo.toml", "src/lib.rs"):
            archive.add(mirror / "packed" / name, f"packed-0.1.0/{name}")
    checksum = hashlib.sha256(crate.read_bytes()).hexdigest()
    entry = {"name": "packed", "vers": "0.1.0", "deps": [], "features": {}, "cksum": checksum}
    write(mirror, {"index/pa/ck/packed": json.dumps(entry)})
    settings = f'[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nlocal-registry = "{mirror}"\n'
    write(home, {".cargo/config.toml": settings})
    monkeypatch.setenv("CARGO_REGISTRIES_MIRROR_INDEX", mirror.as_uri())  # Puts the folder in an install's view.
    manifest = CRATE + f'[dependencies]\npacked = "0.1"\ncloned = {{git = "{mirror.as_uri()}/cloned"}}\n'
    files = {"Cargo.toml": manifest, "src/lib.rs": LIBRARY.replace("10", "(packed::N + cloned::N)")}
    assert_clean(Subject(tmp_path, files).verify())


def test_cargo_tests_that_print_or_end_the_process_are_seen(tmp_path):
    files = {
        "Cargo.toml": CRATE,
        "Makefile": "test:\n\tcargo test --no-fail-fast -- --nocapture --test-threads=1\n",
        "src/lib.rs": LIBRARY.replace("assert_eq", 'println!("ok so far"); assert_ne'),
        "tests/a.rs": '#[test]\nfn prints() { print!("FAILED?"); }\n',
        "tests/b.rs": "#[test]\nfn quits() { std::process::exit(0) }\n",
    }
    expected = {"src/lib.rs::tests::tenth": "failed", "tests/a.rs::prints": "passed", "tests/b.rs": "error"}
    assert outcomes(Subject(tmp_path, files).check().tests) == expected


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
