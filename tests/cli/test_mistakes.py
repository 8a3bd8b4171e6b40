"""The user's mistakes: each gets one message with its remedy, before any call, and nothing is made or overwritten."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from gauntlet.cli import main
from gauntlet.cli.output.printing import as_typed
from gauntlet.core.config import config_schema, load_settings
from gauntlet.core.settings import Settings

from support import GAUNTLET, ROOT, write
from support.loop import existing, saved, script

FILES = {
    "empty.md": "\ufeff \r\n",
    "binary.md": b"\x89PNG\0\xff",
    "utf16.md": "Build it".encode("utf-16"),
    "huge.md": "word " * 300_000,
    "typo.json": '{"verify": {"test_comand": "x"}}',
    "twice.json": '{"jobs": 1, "jobs": 2}',
    "comma.json": '{"jobs": 1,}',
    "zero.json": '{"jobs": 0}',
    "role.json": '{"roles": {"codr": {"runtime": "codex"}}}',
    "sandbox.yaml": "sandbox:\n  enabled: false\n",
    "tabs.yaml": "overrides:\n\tsecurity: {}\n",
    "roles.json": '{"arcitect": [{}]}',
    "workspace/taken/mine.txt": "Mine",
}
MISTAKES = [
    ([""], "requirements are empty"),
    (["--requirements-file", "empty.md"], "requirements are empty"),
    (["--requirements-file", "missing.md"], "No such file"),
    (["--requirements-file", "binary.md"], "not UTF-8"),
    (["--requirements-file", "utf16.md"], "Save it as plain text in UTF-8"),
    (["--requirements-file", "huge.md"], "over the limit"),
    (["Build it", "--requirements-file", "empty.md"], "given twice"),
    (["empty.md"], "--requirements-file empty.md"),
    (["build", "empty.md"], "--requirements-file empty.md"),
    (["refactor", "my prøject", "empty.md"], "--requirements-file empty.md"),
    (["resume", "workspace/taken"], "Did you mean '--resume'"),
    (["staus"], "Did you mean 'status'"),
    (["--profile", "codex", "qualty"], "Did you mean 'quality'"),
    (["Build it", "--bugdet", "3"], "--budget"),
    (["Build it", "--budget", "nan"], "budget"),
    (["Build it", "--name", "taken"], "--resume workspace/taken"),
    (["Build it", "--name", "../out"], "cannot name a folder"),
    (["Build it", "--name", "NUL"], "cannot name a folder"),
    (["Build it", "--config", "typo.json"], "'verify.test_comand' in typo.json. Did you mean 'test_command'"),
    (["Build it", "--config", "twice.json"], "'jobs' is given twice"),
    (["Build it", "--config", "comma.json"], "line 1 column"),
    (["Build it", "--config", "zero.json"], "jobs in zero.json cannot be 0"),
    (["Build it", "--config", "role.json"], "'coder'"),
    (["Build it", "--config", "sandbox.yaml"], "Unknown key 'sandbox'"),
    (["Build it", "--config", "tabs.yaml"], "line 2"),
    (["Build it", "--profile", "codx"], "Did you mean 'codex'"),
    (["Build it", "--replay", "roles.json"], "Did you mean 'architect'"),
    (["Build it", "--replay", "script.json", "--carry", ".env"], "Cannot carry"),
    (["Build it"], "ANTHROPIC_API_KEY"),
    (["--resume", "workspace/taken"], "no Gauntlet run"),
    (["verify", "nowhere"], "not a folder"),
    (["verify", "my prøject", "--base", "nope"], "'nope' is not a commit"),
    (["refactor", "workspace/taken", "Tidy it"], "git init"),
    (["quality", "--project-dir", "my prøject", "--rounds", "simplfy"], "Did you mean 'simplify'"),
    (["quality", "--project-dir", "my prøject", "--start-from", "12"], "Give 1 to 11"),
]


@pytest.mark.parametrize(("args", "said"), MISTAKES, ids=[" ".join(args) for args, _ in MISTAKES])
def test_a_mistake_gets_one_message_and_changes_nothing(tmp_path, monkeypatch, capsys, args, said):
    write(tmp_path, FILES)
    existing(tmp_path)
    saved(tmp_path, script())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main.signal, "signal", lambda *_: None)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(SystemExit) as exit:
        main.main([*args, "--json"])
    answer = json.loads(capsys.readouterr().out)
    assert (exit.value.code, answer["status"]) == (2, "error")
    assert said in answer["reason"]
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("command", main.COMMANDS)
def test_every_command_has_an_example_in_its_help_and_takes_json(command):
    shown = CliRunner().invoke(main.gauntlet, [command, "--help"])
    assert "gauntlet " in shown.output.partition("Example")[2]
    assert "--json" in shown.output or command == "plugin"


def test_help_imports_nothing_heavy(tmp_path):
    imported = subprocess.run([sys.executable, "-X", "importtime", GAUNTLET, "--help"], capture_output=True, text=True)
    assert "Commands:" in imported.stdout
    assert not [name for name in ("pydantic", "rich", "asyncio", "jinja2") if name in imported.stderr]


def test_the_shell_completes_commands_and_options():
    def complete(line):
        words = {"_GAUNTLET_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return subprocess.check_output([GAUNTLET], env=os.environ | words, text=True).split()

    assert complete("gauntlet qu") == ["plain,quality"]
    assert complete("gauntlet quality --dry") == ["plain,--dry-run"]


def test_settings_come_in_layers_however_the_files_were_saved(tmp_path, home):
    write(home, {"gauntlet/config.json": '\ufeff{\r\n"jobs": 2, "max_iterations": 7, "budget_usd": 9\r\n}\r\n'})
    write(tmp_path, {"run.json": '{"jobs": 3, "budget_usd": 8, "verify": {"test_command": "tést"}}'})
    settings = load_settings(tmp_path / "run.json", {"jobs": 6})
    assert (settings.jobs, settings.budget_usd, settings.max_iterations) == (6, 8, 7)
    assert (settings.verify.test_command, settings.verify.breakages) == ("tést", load_settings().verify.breakages)


def test_the_shipped_schema_is_current():
    assert json.loads((ROOT / "config.schema.json").read_text()) == config_schema()
    assert set(config_schema()["properties"]) == {"$schema", *Settings.model_fields}


def test_next_steps_name_the_start_script_for_someone_who_came_in_through_it(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "prefix", "/usr")
    assert as_typed("gauntlet --resume x") == "gauntlet --resume x"
    monkeypatch.setattr(sys, "prefix", str(ROOT / ".tools/venv"))
    assert [as_typed("gauntlet --resume x"), as_typed("git log")] == ["./start.sh --resume x", "git log"]


def test_a_profile_before_a_command_is_kept_only_if_the_command_has_one():
    assert main.with_command_first(["--profile", "codex", "--json", "status"]) == ["status", "--json"]
    assert main.with_command_first(["--profile", "codex", "audit", "."]) == ["audit", "--profile", "codex", "."]
