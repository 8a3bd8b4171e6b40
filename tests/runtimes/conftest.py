"""The fixtures of the runtimes' tests."""

import functools
from types import SimpleNamespace

import pytest

from gauntlet.core.processes import process
from gauntlet.runtimes.clis.codex.runtime import CodexCli
from gauntlet.runtimes.clis.runtime import CliRuntime

import support
from support.model_server import ModelServer
from support.runtimes import CLIS, DECOY, DONE, KEYS, User, dead_end, log_in, path_with


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A user with both CLIs and both keys, whose server stands for both vendors."""
    with ModelServer([DONE]) as server:
        for name, value in (server.environment("anthropic", "openai") | dead_end(server)).items():
            monkeypatch.setenv(name, value)
        for name in ("HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PATH", path_with(tmp_path / "bin", *CLIS))
        yield User(support.repository(tmp_path / "a project", {"app.py": "ANSWER = 42\n"}), server)


@pytest.fixture
def keep_only(user, tmp_path, monkeypatch):
    """A function that leaves the user with only the named CLIs and keys."""

    def keep(*names):
        for cli in set(CLIS) - set(names):
            (tmp_path / "bin" / cli).unlink()
        for key in set(KEYS) - set(names):
            monkeypatch.delenv(key)
            monkeypatch.delenv(key.replace("API_KEY", "BASE_URL"))

    return keep


@pytest.fixture
def company(user, home, monkeypatch):
    """The server of the user's own provider. They also have both logins, and both vendors' keys.

    `user.server` is then only the proxy, and notes any attempt to reach a vendor.
    """
    log_in(home)
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(user.worktree)
    user.configure()
    with ModelServer([DONE]) as server:
        yield server


@pytest.fixture
def decoy(user, home):
    """A private file in the user's home, and links to it that came with the repository."""
    log_in(home)
    support.write(home, {"private.txt": f"first\n{DECOY}\n"})
    (user.worktree / "link").symlink_to(home / "private.txt")
    (user.worktree / "linked").symlink_to(home)
    return home / "private.txt"


@pytest.fixture
def started(monkeypatch):
    """The command line and environment of each program that Gauntlet has run."""
    programs = []
    run = process.run

    def recording(command, **options):
        programs.append(SimpleNamespace(command=command, env=options["env"]))
        return run(command, **options)

    monkeypatch.setattr(process, "run", recording)
    return programs


_PROBE_ANSWERS = {}


@pytest.fixture
def reuse_probes(user, home, monkeypatch):
    """Give a probe the answers that the real CLI gave an earlier test, if the same files were in the home folder.

    A probe starts a CLI three times, and takes as long as a short call. This is for tests of what comes after it.
    """

    @functools.cache
    def files_in_home():  # Cached, since the CLIs add files of their own once they run.
        return frozenset(path.relative_to(home) for path in home.rglob("*"))

    def remembering(ask):
        async def ask_once(cli, *arguments, **options):
            key = (cli.name, arguments, files_in_home())
            if key not in _PROBE_ANSWERS:
                _PROBE_ANSWERS[key] = await ask(cli, *arguments, **options)
            return _PROBE_ANSWERS[key]

        return ask_once

    monkeypatch.setattr(CliRuntime, "query", remembering(CliRuntime.query))
    monkeypatch.setattr(CodexCli, "_ask_for_config", remembering(CodexCli._ask_for_config))
