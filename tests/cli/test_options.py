"""No option is dropped in silence: one that is repeated adds up or is refused, and so is one that has no effect."""

import json

import click
import pytest

from gauntlet.cli import main
from gauntlet.cli.engine_options import settings_from
from gauntlet.cli.job_arguments import checked_flags, parse_job
from gauntlet.cli.plugin.engine import arguments_of
from gauntlet.core.status import GauntletError
from gauntlet.engine.options import Options, choose_settings
from gauntlet.fleet.jobs import read_jobs, with_files_at

from support import gauntlet, write
from support.loop import APPROVE, CLEAN, NO_ISSUES, build, existing, resume, saved, script

FIRST, SECOND = "a" * 12, "b" * 12
OPTIONS = {
    f"{name} {param.opts[0]}": (name, param)
    for name in main.COMMANDS
    for param in main.gauntlet.get_command(None, name).params
    if isinstance(param, click.Option) and (param.secondary_opts or not param.is_flag)
}


def parsed(*args):
    """The parameters that the command would be called with."""
    context = click.Context(main.gauntlet)
    name, command, rest = main.gauntlet.resolve_command(context, main.with_command_first(list(args)))
    return command.make_context(name, rest, resilient_parsing=True).params


def two_uses(option):
    if option.secondary_opts:
        return [option.opts[0]], [option.secondary_opts[0]]
    one, other = getattr(option.type, "choices", ["3", "4"])[:2]
    return [option.opts[-1], one], [f"{option.opts[0]}={other}"]


@pytest.mark.parametrize(("command", "option"), OPTIONS.values(), ids=OPTIONS)
def test_an_option_with_two_values_keeps_both_or_is_refused(command, option):
    one, other = two_uses(option)
    if option.multiple:
        assert [str(value) for value in parsed(command, *one, *other)[option.name]] == ["3", "4"]
    else:
        with pytest.raises(GauntletError, match=option.opts[0]):
            parsed(command, *one, *other)


def test_an_option_may_be_repeated_with_the_same_value():
    flags = parsed("quality", "--budget", "5", "--budget=5.0", "--push", "--push", "--config", "c", "--config", "./c")
    assert settings_from(flags) == {"budget_usd": 5, "budget_counts_subscriptions": True, "delivery": {"push": True}}


def test_no_flag_means_no_setting():
    assert settings_from(parsed("build", "Build it")) == {}


def test_lists_add_up_however_they_are_written():
    rounds = ["--rounds", "a b", "--rounds", "c,d", "--rounds", "a b"]
    carried = ["--carry", "my data", "--worktree-symlinks", "x y", "--worktree-symlinks", "z"]
    settings = settings_from(parsed("quality", *rounds, *carried, "--allow-secret", f"{FIRST},{SECOND}"))
    assert settings["quality"]["rounds"] == ["a", "b", "c", "d"]
    assert settings["verify"]["carry"] == ["my data", "x", "y", "z"]
    assert settings["secrets"]["allow"] == [FIRST, SECOND]


def test_an_option_that_lacks_its_value_does_not_swallow_the_next():
    with pytest.raises(GauntletError, match="--note needs a value"):
        parsed("Build it", "--note", "--plan-only")


def test_a_value_may_look_like_an_option():
    assert parsed("Build it", "--note=--push", "--note", "--verbose is gone")["note"] == ("--push", "--verbose is gone")


def test_the_codex_scripts_profile_may_be_repeated():
    assert parsed(*main.CODEX_PROFILE, "audit", "--profile", "codex")["profile"] == "codex"


def test_the_codex_scripts_pass_on_a_call_for_the_version():
    assert main.with_command_first([*main.CODEX_PROFILE, "--version"]) == ["--version"]


@pytest.mark.parametrize("args", [["audit", "--profile", "claude"], ["worker"], ["submit", "jobs.yaml"]])
def test_the_codex_scripts_profile_is_not_dropped_where_models_are_called(args):
    with pytest.raises(GauntletError, match="Codex start scripts"):
        parsed(*main.CODEX_PROFILE, *args)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--profile", "claude", "verify"], "No such option"),
        (["Build it", "--public"], "--public has no effect"),
        (["audit", "--base", ""], "'' is not a commit"),
        (["quality", "--review", "--no-review"], "contradict each other"),
        (["--requirements-file", "calc.py", "--requirements-file", "tests/__init__.py"], "empty in tests/__init__.py"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(tmp_path, args, said):
    ended = gauntlet(*args, cwd=existing(tmp_path))
    assert said in ended["reason"]
    assert ended.code == 2


@pytest.mark.slow
def test_every_requirements_file_and_note_reaches_the_architect(tmp_path, monkeypatch, prompts):
    write(tmp_path, {"spec.md": "Double numbers.\n", "design.md": "Use one module.\n"})
    monkeypatch.chdir(tmp_path)
    files = ["--requirements-file", "spec.md", "--requirements-file", "design.md"]
    notes = ["--note", "No floats.", "--note", "No classes."]
    args = ["build", *files, *notes, "--plan-only", "--replay", str(saved(tmp_path, script()))]
    main.gauntlet.main(args, standalone_mode=False)
    (asked,) = prompts.values()
    assert "Double numbers.\n\nUse one module." in asked.text
    assert "No floats.\nNo classes." in asked.text


@pytest.mark.slow
def test_lists_on_a_resume_add_to_those_that_the_run_was_given(tmp_path):
    write(tmp_path, {"more.json": json.dumps({"secrets": {"allow": SECOND}})})
    build(tmp_path, script(), "--plan-only", "--allow-secret", FIRST)
    ended = resume(tmp_path, "--plan-only", "--config", "more.json", "--allow-secret", "c" * 12)
    assert ended.receipt["secret_settings"]["allow"] == [FIRST, SECOND, "c" * 12]


def test_a_list_from_flags_adds_to_the_files_list(tmp_path):
    write(tmp_path, {"pipeline.yaml": "carry: .env data\n"})
    options = Options(settings={"verify": {"carry": ["my key", "data"]}})
    settings, _ = choose_settings(options, tmp_path / "pipeline.yaml")
    assert settings.verify.carry == [".env", "data", "my key"]


def test_an_empty_list_clears_what_the_run_was_given(tmp_path):
    write(tmp_path, {"none.yaml": "carry: []\n"})
    settings, _ = choose_settings(Options(config=tmp_path / "none.yaml"), {"verify": {"carry": [".env"]}})
    assert settings.verify.carry == []


@pytest.mark.slow
def test_a_resume_refuses_options_that_its_kind_of_run_would_ignore(tmp_path):
    repo = existing(tmp_path)
    answers = saved(tmp_path, {"tester": [NO_ISSUES], "security": [CLEAN], "qa": [APPROVE]})
    gauntlet("audit", "--replay", answers, cwd=repo)
    for option in ("--push", "--public", "--plan-only", "--max-iterations=9"):
        ended = gauntlet("--resume", ".", option, cwd=repo)
        assert ended["reason"].startswith(f"{option.partition('=')[0]} has no effect on this audit run.")


@pytest.mark.slow
def test_plan_only_is_refused_once_coding_has_begun(tmp_path):
    build(tmp_path, script())
    assert "past its plan" in resume(tmp_path, "--plan-only")["reason"]


def test_a_fleet_job_with_contradictory_options_is_refused_before_it_is_sent(tmp_path):
    write(tmp_path, {"jobs.yaml": "state: s\njobs: [{repo: r, args: [quality, --budget, 5, --budget, 50]}]"})
    with pytest.raises(GauntletError, match=r"Job 1 .*--budget is given more than once"):
        read_jobs(tmp_path / "jobs.yaml", checked_flags)


def test_every_requirements_file_of_a_fleet_job_travels(tmp_path):
    jobs = "state: s\njobs: [{args: [--requirements-file, a.md, --requirements-file, b.md]}]"
    write(tmp_path, {"jobs.yaml": jobs, "a.md": "One.", "b.md": "Two."})
    manifest = read_jobs(tmp_path / "jobs.yaml", checked_flags)
    assert manifest.files == {"a.md": "One.", "b.md": "Two."}
    places = {name: tmp_path / name for name in manifest.files}
    assert with_files_at(parse_job(manifest.jobs[0].args).params, places)["requirements_file"] == tuple(places.values())


@pytest.mark.parametrize("typed", ["Build a todo app --plan-only", "Build it --budget 5", "Build it --jobs=2"])
def test_the_plugin_refuses_options_after_the_request(typed):
    with pytest.raises(GauntletError, match="comes after the request"):
        arguments_of("pipeline", typed)


@pytest.mark.parametrize("typed", ["Add `--push`", "Add --push to the script", "Support --json", "Add --verbose"])
def test_the_plugin_takes_a_request_that_is_about_options(typed):
    assert arguments_of("pipeline", typed) == ["build", "--", typed]
