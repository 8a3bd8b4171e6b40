"""Installs get the user's package indexes, proxies and certificates. Other commands do not."""

import os
import sys
import zipfile
from pathlib import Path

import pytest

from support import write
from support.platforms import PYTHON, run_in, sandbox

UV = Path(sys.executable).with_name("uv")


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
