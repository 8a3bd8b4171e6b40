import pytest

from support.github import serving_github


@pytest.fixture
def hub(home):
    with serving_github(home) as served:
        yield served
