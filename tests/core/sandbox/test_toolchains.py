"""Toolchains and package indexes work inside the sandbox, and the logins kept beside them stay outside."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import write
from support.platforms import PYTHON, program, run_in, sandbox

UV = Path(sys.executable).with_name("uv")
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


@pytest.mark.slow
@pytest.mark.parametrize("enabled", [True, False])
def test_npm_settings_reach_installs_only(tmp_path, home, monkeypatch, enabled):
    write(home, {".npmrc": "registry=http://localhost/${TEAM}/\ninit-license=${MODEL_KEY}\n"})
    monkeypatch.delenv("NPM_CONFIG_REGISTRY", raising=False)
    monkeypatch.setenv("TEAM", "ours")
    monkeypatch.setenv("MODEL_KEY", "decoy")
    box = sandbox(enabled=enabled, key_variables=["MODEL_KEY"])
    assert run_in(box.for_installing(), "npm config get registry", tmp_path).output == "http://localhost/ours/\n"
    assert "MODEL_KEY" not in box.for_installing().env
    assert run_in(box, "cat ~/.npmrc || printenv TEAM", tmp_path).exit_code == 1


def test_an_installers_own_folders_are_not_shown_and_what_it_writes_there_is_dropped(tmp_path, home, monkeypatch):
    settings = b"# Caf\xe9\n; _authToken=${OLD_TOKEN}\ntmp=${XDG_RUNTIME_DIR}/npm\ncafile=${CERTIFICATES}/ca.pem\n"
    write(home, {".npmrc": settings, "run/login": "decoy", "pem/ca.pem": "authority", "pem/key.pem": "decoy"})
    for name, value in {"XDG_RUNTIME_DIR": home / "run", "CERTIFICATES": home / "pem", "OLD_TOKEN": "decoy"}.items():
        monkeypatch.setenv(name, str(value))
    box = sandbox().for_installing()
    output = run_in(box, f"env; cat {home}/run/* {home}/pem/*", tmp_path).output
    assert "decoy" not in output
    assert "authority" in output
    if sys.platform == "linux":
        assert run_in(box, "mkdir /elsewhere-cache", tmp_path).exit_code == 0
        assert not Path("/elsewhere-cache").exists()


def local_index(folder, version):
    name = f"sample-{version}-py3-none-any.whl"
    write(folder, {"simple/sample/index.html": f'<a href="../../files/{name}">{name}</a>', "files/.keep": ""})
    with zipfile.ZipFile(folder / "files" / name, "w") as wheel:
        info = f"sample-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: sample\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return (folder / "simple").as_uri()


@pytest.mark.parametrize(("own", "version"), [(None, 2), ("variable", 3), ("file", 3)])
def test_uv_uses_pips_indexes_unless_it_has_its_own(tmp_path, home, monkeypatch, own, version):
    old, main, uvs = (local_index(home / f"index {number}", number) for number in (1, 2, 3))
    missing = (home / "gone").as_uri()
    settings = (
        f"[global]\nindex_url = {main}\nfind-links = {home}/gone\n[install]\nextra-index-url =\n  {missing}\n  {old}\n"
    )
    write(home, {".config/pip/pip.conf": settings})
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.delenv(name, raising=False)
    if own == "variable":
        monkeypatch.setenv("UV_DEFAULT_INDEX", uvs)
    elif own == "file":
        write(home, {".config/uv/uv.toml": f'[[index]]\nurl = "{uvs}"\ndefault = true\n'})
    box = sandbox().for_installing().allowing(readable=[UV], writable=[tmp_path])
    done = run_in(box, [UV, "pip", "install", "--python", PYTHON, "--target", ".", "sample"], tmp_path)
    assert done.exit_code == 0, done.output
    assert (tmp_path / f"sample-{version}.dist-info").is_dir()
    assert sandbox().for_installing(locking=True).env.get("UV_DEFAULT_INDEX") in (None, uvs)


def test_the_users_uv_settings_do_not_displace_the_projects(tmp_path, home, monkeypatch):
    write(home, {".config/uv/uv.toml": "offline = true\n"})
    write(tmp_path, {"uv.toml": f'[[index]]\nurl = "{local_index(tmp_path / "index", 1)}"\n'})
    box = sandbox().for_installing().allowing(readable=[UV], writable=[tmp_path])
    done = run_in(box, [UV, "pip", "install", "--python", PYTHON, "--target", ".", "sample"], tmp_path)
    assert (tmp_path / "sample-1.dist-info").is_dir(), done.output


def test_a_chosen_pip_file_takes_the_place_of_the_users(home, monkeypatch):
    write(home, {".config/pip/pip.conf": "[global]\ntrusted-host = left.out\n", "chosen": "[global]\nproxy = chosen\n"})
    monkeypatch.setenv("PIP_CONFIG_FILE", str(home / "chosen"))
    env = sandbox().for_installing().env
    assert env["PIP_PROXY"] == "chosen"
    assert "left.out" not in env.values()


def test_installs_get_proxies_and_certificates_but_not_destinations(tmp_path, home, monkeypatch):
    write(home, {"company ca.pem": "authority", ".config/go/env": "GOPRIVATE=corp.test\nGOBIN=/elsewhere\n"})
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("GOENV", str(home / ".config/go/env"))
    monkeypatch.setenv("PIP_CERT", str(home / "company ca.pem"))
    monkeypatch.setenv("https_proxy", "http://localhost:3128")
    for name in ("PIP_TARGET", "NPM_CONFIG_PREFIX", "UV_PUBLISH_TOKEN", "CARGO_REGISTRY_TOKEN"):
        monkeypatch.setenv(name, "/elsewhere")
    box = sandbox().for_installing()
    done = run_in(box, 'cat "$SSL_CERT_FILE"; echo " $https_proxy $GOPRIVATE"', tmp_path)
    assert done.output == "authority http://localhost:3128 corp.test\n"
    assert "/elsewhere" not in box.env.values()
    assert "https_proxy" in os.environ.keys() - sandbox().env.keys()
