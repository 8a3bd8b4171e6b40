"""Toolchains and package indexes work inside the sandbox, and the logins kept beside them stay outside."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from platform_support import PYTHON, program, run_in, sandbox
from support import write

UV = Path(sys.executable).with_name("uv")
LOGINS = (
    *(".cargo/credentials.toml", ".npmrc", ".netrc", ".local/share/keyrings/login", ".docker/config.json"),
    *(".nvm/versions/node/v1/etc/npmrc", "conda/.condarc", "project/.env", "app/token", ".config/mise/config.toml"),
)


def test_programs_under_home_run_and_their_logins_do_not_show(home, tmp_path, monkeypatch):
    write(home, dict.fromkeys(LOGINS, "decoy") | {"conda/conda-meta/history": "", "conda/data": "conda\n"})
    write(home, {".nvm/versions/node/v1/lib/node_modules/data": "nvm\n", ".local/share/uv/tools/t/pyvenv.cfg": "uv\n"})
    write(home, {".tool-versions": "asdf\n", ".config/mise/config.toml": "tools.ruby = 'mise'\nenv.KEY = 'decoy'"})
    folders = {
        ".cargo/bin": "echo cargo",
        ".docker/bin": "echo docker",
        "project/bin": "echo project",
        "conda/bin": f"cat {home}/conda/data",
        ".nvm/versions/node/v1/bin": 'cat "$(dirname "$0")/../lib/node_modules/data"',
        ".pyenv/shims": 'exec "$PYENV_ROOT/versions/3/bin/real"',
        ".asdf/shims": "cat ~/.tool-versions",
        ".local/share/mise/shims": "echo $MISE_RUBY_VERSION",
    }
    monkeypatch.delenv("PYENV_ROOT")
    program(home / ".pyenv/versions/3/bin/real", "echo pyenv")
    for number, (folder, script) in enumerate(folders.items()):
        program(home / folder / f"tool{number}", script)
    (home / ".local/bin").mkdir()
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
