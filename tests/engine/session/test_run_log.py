"""The trail that a run leaves for a maintainer."""

from pathlib import Path

import pytest

from gauntlet import api
from gauntlet.core import debug_log
from gauntlet.engine.calls import transcripts
from gauntlet.runtimes.replay import Replay

from support.loop import PROJECT, build_in_process, edits, script

SECRET = "Zq8xP2mV7k" + "Lw9RtY4bNc"


def folder_of(receipt):
    return Path(receipt.file).parent


@pytest.mark.slow
def test_a_build_leaves_its_commands_and_each_calls_prompt_tool_use_and_answer(tmp_path):
    folder = folder_of(build_in_process(tmp_path, script(coder=[edits(PROJECT, summary="Wrote the doubler.")])))
    log = (folder / "debug.log").read_text()
    assert "unittest" in log
    assert "$ git commit-tree" in log
    assert len(list(folder.glob("calls/*.md"))) == 6
    [coder] = folder.glob("calls/*-coder-T1-1.md")
    prompt, _, rest = coder.read_text().partition("## Tool use")
    tool_use, _, answer = rest.partition("## Answer")
    assert "Double numbers." in prompt
    assert "calc.py" in tool_use
    assert "Wrote the doubler." in answer


@pytest.mark.slow
def test_a_crash_is_logged_without_secrets_and_says_where(tmp_path, monkeypatch):
    async def crash(*args):
        debug_log.log(f"cat .env\n{SECRET}")
        raise ZeroDivisionError(SECRET)

    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    monkeypatch.setattr(Replay, "run", crash)
    with pytest.raises(ZeroDivisionError) as crashed:
        build_in_process(tmp_path, script())
    [log] = tmp_path.glob("workspace/*/.git/gauntlet/runs/*/debug.log")
    [transcript] = log.parent.glob("calls/*.md")
    assert crashed.value.__notes__ == [f"The log is in {log}"]
    assert "ZeroDivisionError: [REDACTED]" in log.read_text()
    assert "cat .env" in transcript.read_text()
    assert SECRET not in log.read_text() + transcript.read_text()


@pytest.mark.slow
def test_the_oldest_transcripts_go_when_there_are_too_many(tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_FOLDER_BYTES", 30_000)
    files = list(folder_of(build_in_process(tmp_path, script())).glob("calls/*.md"))
    assert 0 < sum(file.stat().st_size for file in files) <= 30_000
    assert [file for file in files if "architect" in file.name] == []


@pytest.mark.slow
def test_a_resumed_run_still_tells_reviewers_what_was_not_kept(tmp_path, prompts):
    coder = edits(PROJECT | {"sample.db": "rows"}) | {"cost_usd": 1}
    paused = build_in_process(tmp_path, script(coder=[coder]), budget_usd=1.5, jobs=1)
    assert paused.status == "paused", paused.reason
    api.resume(paused.path, options=api.Options(settings={"budget_usd": 100}))
    assert "sample.db is ignored by git" in prompts["qa#1"].text


def test_a_log_that_is_full_is_moved_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(debug_log, "MAX_LOG_BYTES", 1000)
    log = debug_log.LogFile(tmp_path / "debug.log", str)
    for number in range(200):
        log.write(f"Line {number}")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["debug.log", "debug.old.log"]
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 2200
    assert (tmp_path / "debug.log").read_text().endswith("Line 199\n")
