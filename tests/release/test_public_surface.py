"""All that a release offered must still be offered. Additions need no change here.

tests/data/surface-0.1.0.json is what tests/support/surface.py printed for that release.
"""

import json

import pytest

from support import ROOT
from support.surface import AREAS

RELEASED = json.loads((ROOT / "tests/data/surface-0.1.0.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "area", ["commands", "settings", "python_api", "action", pytest.param("json_keys", marks=pytest.mark.slow)]
)
def test_nothing_of_the_released_surface_is_gone(area):
    gone = set(RELEASED[area]) - set(AREAS[area]())
    assert sorted(gone) == []
