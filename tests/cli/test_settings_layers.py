"""Settings come from the user's file, --config, flags and a resumed run. Later values win, and lists add up."""

import json

import pytest

from gauntlet.core.config import config_schema, load_settings
from gauntlet.core.settings import Settings
from gauntlet.engine.options import Options, choose_settings

from support import ROOT, write
from support.loop import build, resume, script


def test_settings_come_in_layers_however_the_files_were_saved(tmp_path, home):
    write(home, {"gauntlet/config.json": '\ufeff{\r\n"jobs": 2, "max_iterations": 7, "budget_usd": 9\r\n}\r\n'})
    write(tmp_path, {"run.json": '{"jobs": 3, "budget_usd": 8, "verify": {"test_command": "tést"}}'})
    settings = load_settings(tmp_path / "run.json", {"jobs": 6})
    assert settings.jobs == 6
    assert settings.budget_usd == 8
    assert settings.max_iterations == 7
    assert settings.verify.test_command == "tést"
    assert settings.verify.breakages == load_settings().verify.breakages


@pytest.mark.slow
def test_lists_on_a_resume_add_to_those_that_the_run_was_given(tmp_path):
    write(tmp_path, {"more.json": json.dumps({"secrets": {"allow": "b" * 12}})})
    build(tmp_path, script(), "--plan-only", "--allow-secret", "a" * 12)
    ended = resume(tmp_path, "--plan-only", "--config", "more.json", "--allow-secret", "c" * 12)
    assert ended.receipt["secret_settings"]["allow"] == ["a" * 12, "b" * 12, "c" * 12]


def test_a_list_from_flags_adds_to_the_files_list(tmp_path):
    write(tmp_path, {"pipeline.yaml": "carry: .env data\n"})
    options = Options(settings={"verify": {"carry": ["my key", "data"]}})
    settings, _ = choose_settings(options, tmp_path / "pipeline.yaml")
    assert settings.verify.carry == [".env", "data", "my key"]


def test_an_empty_list_clears_what_the_run_was_given(tmp_path):
    write(tmp_path, {"none.yaml": "carry: []\n"})
    settings, _ = choose_settings(Options(config=tmp_path / "none.yaml"), {"verify": {"carry": [".env"]}})
    assert settings.verify.carry == []


def test_the_shipped_schema_is_current():
    assert json.loads((ROOT / "config.schema.json").read_text()) == config_schema()
    assert set(config_schema()["properties"]) == {"$schema", *Settings.model_fields}
