import os
from pathlib import Path

import pytest
from support import scrubbed_environment


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """Every test gets a scratch home and an environment that holds no key, login or model CLI."""
    folder = tmp_path_factory.mktemp("home")
    scrubbed = scrubbed_environment(folder)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if not name.startswith("PYTEST_"):
                patch.delenv(name)
        for name, value in scrubbed.items():
            patch.setenv(name, value)
        yield Path(folder)
