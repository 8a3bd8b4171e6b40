"""The fleet's tests use the benchmark's harness: a real Temporal server, git server and workers on loopback."""

import contextlib
import importlib.util
import subprocess
import sys
import uuid

import pytest

from support import ROOT

PACK_HEADER = b"PACK\0\0\0\2"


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
def servers_fixture(module_home, tmp_path_factory):
    """A Temporal server and a git server, shared by a module's tests."""
    short_history = ("--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=100")
    with harness.Fleet(tmp_path_factory.mktemp("fleet"), *short_history) as fleet:
        yield fleet


@contextlib.contextmanager
def own_queue(fleet):
    """Use the fleet with a new task queue, and kill its workers afterwards."""
    fleet.queue = uuid.uuid4().hex
    try:
        yield fleet
    finally:
        for worker in fleet.workers.values():
            fleet.kill(worker)
        fleet.workers.clear()


@pytest.fixture(name="fleet")
def fleet_fixture(servers):
    with own_queue(servers) as fleet:
        yield fleet


def everything_in(repository):
    """Return the text of every object in a state remote, with those inside the packs and bundles that it holds."""

    def git(*args, stdin=b""):
        return subprocess.run(["git", *args], cwd=repository, input=stdin, check=True, capture_output=True).stdout

    for line in git("cat-file", "--batch-all-objects", "--batch-check").decode().splitlines():
        name, kind, _ = line.split()
        if kind != "blob":
            continue
        blob = git("cat-file", "blob", name)
        if PACK_HEADER in blob:
            git("unpack-objects", "-q", stdin=blob[blob.index(PACK_HEADER) :])
    return git("cat-file", "--batch-all-objects", "--batch").decode(errors="replace")
