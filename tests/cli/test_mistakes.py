"""The user's mistakes: each gets one message with its remedy, before any call, and nothing is made or overwritten."""

import json

import pytest

from gauntlet.cli import main

from support import write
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
    assert exit.value.code == 2
    assert answer["status"] == "error"
    assert said in answer["reason"]
    assert sorted(tmp_path.rglob("*")) == before
