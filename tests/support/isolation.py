"""Scratch homes and recorded prompts, for one test or for a run that several tests share."""

import contextlib
import os
from dataclasses import dataclass

import pytest

from gauntlet.runtimes.base import Request
from gauntlet.runtimes.replay import Replay

from support import scrubbed_environment


@contextlib.contextmanager
def scratch_home(tmp_path_factory):
    """Give this process a new home and an environment that holds no key, login or model CLI."""
    home = tmp_path_factory.mktemp("home")
    scrubbed = scrubbed_environment(home)
    scrubbed["AWS_EC2_METADATA_DISABLED"] = "true"
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if not name.startswith("PYTEST_"):
                patch.delenv(name)
        for name, value in scrubbed.items():
            patch.setenv(name, value)
        yield home


@contextlib.contextmanager
def isolated_folder(tmp_path_factory):
    """Yield an empty folder, under a scratch home. It is for module fixtures, which run before `home` does."""
    with scratch_home(tmp_path_factory):
        yield tmp_path_factory.mktemp("shared")


@dataclass
class SentPrompt:
    request: Request
    text: str
    """The system prompt and the prompt together."""
    files: set[str]
    """The Python files that were in the call's worktree."""


def record_prompts(patch):
    """Return a dictionary that gains what each scripted call in this process is sent, by the step's key."""
    sent = {}
    scripted = Replay.run

    async def recording(self, request, model, meter):
        files = {str(path.relative_to(request.worktree)) for path in request.worktree.rglob("*.py")}
        sent[request.step.key] = SentPrompt(request, request.system + request.prompt, files)
        return await scripted(self, request, model, meter)

    patch.setattr(Replay, "run", recording)
    return sent


@contextlib.contextmanager
def recorded_prompts():
    """Do what the `prompts` fixture does, for a module fixture."""
    with pytest.MonkeyPatch.context() as patch:
        yield record_prompts(patch)
