"""A scratch home for a fixture that several tests share, which the per-test `home` fixture does not cover."""

import os
from contextlib import contextmanager

import pytest

from support import scrubbed_environment


@contextmanager
def scratch_home(tmp_path_factory):
    """Scrub the environment as the `home` fixture does, and yield the new home."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if not name.startswith("PYTEST_"):
                patch.delenv(name)
        for name, value in scrubbed_environment(home).items():
            patch.setenv(name, value)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield home
