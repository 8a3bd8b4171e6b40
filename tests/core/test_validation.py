"""Settings that would be misread are refused."""

import pytest

from gauntlet.core.config import load_settings
from gauntlet.core.status import GauntletError

from support import write


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("c.yaml", "max_time_minutes: 1:30", "max_time_minutes in .* cannot be '1:30'"),
        ("c.yaml", "overrides: {simplify: {max_retries: yes}}", "simplify.max_retries in .* Give a number"),
        ("c.json", '{"sandbox": {"ports": [true]}}', "sandbox.ports in .* Give a number"),
    ],
)
def test_what_is_no_number_is_not_read_as_one(tmp_path, name, text, said):
    write(tmp_path, {name: text})
    with pytest.raises(GauntletError, match=said):
        load_settings(tmp_path / name)
