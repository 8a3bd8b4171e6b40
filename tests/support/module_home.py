"""A scrubbed environment for fixtures that share one run among a module's tests. `home` serves only one test."""

import os

import pytest

from support import scrubbed_environment


@pytest.fixture(scope="module", name="module_home")
def module_home_fixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    scrubbed = scrubbed_environment(folder) | {"AWS_EC2_METADATA_DISABLED": "true"}
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if not name.startswith("PYTEST_"):
                patch.delenv(name)
        for name, value in scrubbed.items():
            patch.setenv(name, value)
        yield folder
