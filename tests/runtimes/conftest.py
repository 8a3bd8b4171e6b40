"""The fixtures of the runtimes' tests."""

import pytest

from gauntlet.core.processes import process

import support
from support.model_server import ModelServer
from support.runtimes import CLIS, DONE, Bench, dead_end, log_in, path_with

KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """A user with both CLIs and both keys."""
    with ModelServer([DONE]) as server:
        for name, value in (server.environment("anthropic", "openai") | dead_end(server)).items():
            monkeypatch.setenv(name, value)
        for name in ("HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PATH", path_with(tmp_path / "bin", *CLIS))
        yield Bench(support.repository(tmp_path / "a project", {"app.py": "ANSWER = 42\n"}), server)


@pytest.fixture
def having(bench, tmp_path, monkeypatch):
    """Leave the user with only these CLIs and keys."""

    def keep(*names):
        for cli in set(CLIS) - set(names):
            (tmp_path / "bin" / cli).unlink()
        for key in set(KEYS) - set(names):
            monkeypatch.delenv(key)
            monkeypatch.delenv(key.replace("API_KEY", "BASE_URL"))

    return keep


@pytest.fixture
def work(bench, home, monkeypatch):
    """The provider's server, for a user who also has both logins and both vendors' keys."""
    log_in(home)
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(bench.worktree)
    bench.configure()
    with ModelServer([DONE]) as server:
        yield server


@pytest.fixture
def commands(monkeypatch):
    """The command lines that Gauntlet has run."""
    started = []

    def recording(command, run=process.run, **options):
        started.append(command)
        return run(command, **options)

    monkeypatch.setattr(process, "run", recording)
    return started
