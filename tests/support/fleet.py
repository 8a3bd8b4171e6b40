"""The fleet's tests use the benchmark's harness: a real Temporal server, git server and workers on loopback."""

import contextlib
import importlib.util
import subprocess
import sys
import uuid

import pytest

from support import ROOT


def _load(name, file):
    """Import a script from benchmarks/. That folder is kept off the path, where its fleet.py could hide another."""
    spec = importlib.util.spec_from_file_location(name, ROOT / "benchmarks" / file)
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


harness = _load("fleet_harness", "fleet_harness.py")
benchmark = _load("fleet_benchmark", "fleet.py")


@pytest.fixture(scope="module", name="servers")
def servers_fixture():
    with contextlib.ExitStack() as stack:
        started = []

        def start(folder):
            if not started:
                short_history = ("--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=100")
                started.append(stack.enter_context(harness.Fleet(folder, *short_history)))
            return started[0]

        yield start


@pytest.fixture(name="fleet")
def fleet_fixture(servers, tmp_path_factory):
    """The module's servers, begun inside a test's scrubbed environment, and a task queue of this test's own."""
    fleet = servers(tmp_path_factory.mktemp("fleet"))
    fleet.queue = uuid.uuid4().hex
    yield fleet
    while fleet.workers:
        fleet.end(fleet.workers.popitem()[1])


def everything_in(repository):
    """Every object of a state remote, with those inside the packs and bundles that it holds."""

    def git(*args, stdin=b""):
        return subprocess.run(["git", *args], cwd=repository, input=stdin, check=True, capture_output=True).stdout

    for line in git("cat-file", "--batch-all-objects", "--batch-check").decode().splitlines():
        name, kind, _ = line.split()
        if kind == "blob" and (at := (blob := git("cat-file", "blob", name)).find(b"PACK\0\0\0\2")) >= 0:
            git("unpack-objects", "-q", stdin=blob[at:])
    return git("cat-file", "--batch-all-objects", "--batch").decode(errors="replace")
