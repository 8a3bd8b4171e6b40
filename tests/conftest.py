import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from gauntlet.runtimes.replay import Replay

from support import scrubbed_environment


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=3, help="How many times to kill each kind of run.")


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """Every test gets a scratch home and an environment that holds no key, login or model CLI."""
    folder = tmp_path_factory.mktemp("home")
    scrubbed = scrubbed_environment(folder)
    scrubbed["AWS_EC2_METADATA_DISABLED"] = "true"
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if not name.startswith("PYTEST_"):
                patch.delenv(name)
        for name, value in scrubbed.items():
            patch.setenv(name, value)
        yield Path(folder)


@pytest.fixture
def prompts(monkeypatch):
    """What each scripted call of an in-process run was sent, by the step's key."""
    sent, answer = {}, Replay.run

    async def listening(self, request, model, meter):
        files = {str(path.relative_to(request.worktree)) for path in request.worktree.rglob("*.py")}
        sent[request.step.key] = SimpleNamespace(text=request.system + request.prompt, request=request, files=files)
        return await answer(self, request, model, meter)

    monkeypatch.setattr(Replay, "run", listening)
    return sent
