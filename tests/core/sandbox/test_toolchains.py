"""Toolchains and package indexes work inside the sandbox, and the logins kept beside them stay outside."""

import os
import subprocess
from pathlib import Path

import pytest

from support import write
from support.platforms import program, run_in, sandbox

LOGINS = (
    *(".cargo/credentials.toml", ".npmrc", ".netrc", ".local/share/keyrings/login", ".docker/config.json"),
    *(".nvm/versions/node/v1/etc/npmrc", "conda/.condarc", "project/.env", "app/token", ".config/mise/config.toml"),
)


def test_programs_under_home_run_and_their_logins_do_not_show(home, tmp_path, monkeypatch):
    write(home, dict.fromkeys(LOGINS, "decoy") | {"conda/conda-meta/history": "", "conda/data": "conda\n"})
    write(home, {".nvm/versions/node/v1/lib/node_modules/data": "nvm\n", ".local/share/uv/tools/t/pyvenv.cfg": "uv\n"})
    write(home, {".tool-versions": "asdf\n"})
    ruby = program(home / ".local/share/mise/installs/ruby/3/bin/default-ruby", "echo mise")
    program(home / ".local/bin/mise", f'test "$1" = bin-paths && echo {ruby.parent}')
    folders = {
        ".cargo/bin": "echo cargo",
        ".docker/bin": "echo docker",
        "project/bin": "echo project",
        "conda/bin": f"cat {home}/conda/data",
        ".nvm/versions/node/v1/bin": 'cat "$(dirname "$0")/../lib/node_modules/data"',
        ".pyenv/shims": 'exec "$PYENV_ROOT/versions/3/bin/real"',
        ".asdf/shims": "cat ~/.tool-versions",
        ".local/share/mise/shims": "exec default-ruby",
    }
    monkeypatch.delenv("PYENV_ROOT")
    program(home / ".pyenv/versions/3/bin/real", "echo pyenv")
    for number, (folder, script) in enumerate(folders.items()):
        program(home / folder / f"tool{number}", script)
    tool = program(home / ".local/share/uv/tools/t/bin/t", f"cat {home}/.local/share/uv/tools/t/pyvenv.cfg")
    (home / ".local/bin/tool8").symlink_to(tool)
    (home / ".local/bin/tool9").symlink_to(program(home / "app/run", "echo app"))
    monkeypatch.setenv(
        "PATH", ":".join(str(home / name) for name in (*folders, ".local/bin", "")) + f":{os.environ['PATH']}"
    )

    ran = run_in(sandbox(), "; ".join(f"tool{number}" for number in range(10)), tmp_path).output
    assert ran.split() == ["cargo", "docker", "project", "conda", "nvm", "pyenv", "asdf", "mise", "uv", "app"]
    assert "decoy" not in run_in(sandbox(), ["cat", *(home / name for name in LOGINS)], tmp_path).output
    installing = run_in(sandbox().for_installing(), ["grep", "-ls", "decoy", *(home / n for n in LOGINS)], tmp_path)
    assert [Path(line).name for line in installing.output.splitlines()] == [".npmrc", "npmrc", ".condarc"]


def test_secrets_inside_toolchains_do_not_show(home, tmp_path, monkeypatch):
    logins = [".nvm/versions/node/other/etc/npmrc", ".pyenv/versions/3/pip.conf", ".asdf/installs/nodejs/1/etc/npmrc"]
    private = [
        *("conda/envs/other/etc/conda/activate.d/env_vars.sh", "conda/conda-meta/state", ".rbenv/vars"),
        *("app/bin/activate", "app/.env", ".pyenv/versions/3/envs/other/bin/postactivate", "brew/var/postgres/data"),
    ]
    code = ["conda/envs/other/lib/code", "app/lib/code", "app/pyvenv.cfg", "brew/Cellar/code"]
    write(home, dict.fromkeys(logins + private, "decoy") | dict.fromkeys(code, "code"))
    folders = [program(home / name / "bin/python", "true").parent for name in ("conda", "app", "brew")]
    monkeypatch.setenv("PATH", ":".join(map(str, [*folders, os.environ["PATH"]])))
    monkeypatch.delenv("PYENV_ROOT")

    def readable(box):
        found = run_in(box, ["grep", "-ls", ".", *(home / name for name in code + logins + private)], tmp_path).output
        return [str(Path(line).relative_to(home)) for line in found.splitlines()]

    assert readable(sandbox()) == code
    assert readable(sandbox().for_installing()) == code + logins


def test_homebrews_links_add_nothing_to_what_each_command_must_mount(home, tmp_path, monkeypatch):
    (home / "brew/bin").mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{home}/brew/bin:{os.environ['PATH']}")
    sizes = []
    for name in ("one", "two"):
        (home / "brew/bin" / name).symlink_to(program(home / f"brew/Cellar/{name}/1/bin/{name}", f"echo {name}"))
        sizes.append(len(sandbox().readable))
    assert sizes[0] == sizes[1]
    assert run_in(sandbox(), "one; two", tmp_path).output == "one\ntwo\n"


def test_the_checkouts_own_programs_are_not_on_path(tmp_path, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{program(home / 'checkout/bin/stale', 'true').parent}:{os.environ['PATH']}")
    assert run_in(sandbox(), ["stale"], tmp_path).exit_code == 0
    assert run_in(sandbox(hidden=[home / "checkout"]), ["stale"], tmp_path).exit_code == 127
    (home / "bin").mkdir()
    (home / "bin/linked").symlink_to(home / "checkout/bin/stale")
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
    assert run_in(sandbox(), ["linked"], tmp_path).exit_code == 0
    assert run_in(sandbox(hidden=[home / "checkout"]), ["linked"], tmp_path).exit_code == 127


@pytest.mark.slow
@pytest.mark.parametrize(
    "tool", ["python3 -V", "npm -v", "pnpm -v", "yarn -v", "bun -v", "go version", "cargo -V", "pwsh -v"]
)
def test_this_machines_toolchains_work(tmp_path, tool):
    outside = subprocess.run(tool.split(), cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert run_in(sandbox(), tool, tmp_path).output == outside
