"""The start scripts, around a small stand-in package that installs offline and prints what it was given."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from support import ROOT, Ended, write
from support.platforms import PYTHON, eventually, windows_path, wine

pytestmark = pytest.mark.slow

SCRIPTS = ("start.sh", "start-codex.sh", "start.bat", "start-codex.bat", "codex-team.ps1", "scripts/set_up.py")
STAND_IN = {
    "constraints.txt": "",
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": """
import os, pathlib, time, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    if os.path.exists("broken"):
        raise SystemExit("no luck")
    while os.path.exists("hold"):
        pathlib.Path("held").touch()
        time.sleep(0.05)
    with zipfile.ZipFile(os.path.join(folder, "stand_in-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("stand_in.pth", os.getcwd())
        wheel.writestr("stand_in-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: stand-in\\nVersion: 1\\n")
        wheel.writestr("stand_in-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("stand_in-1.dist-info/RECORD", "")
    return "stand_in-1-py3-none-any.whl"

build_wheel = build_editable
""",
    "gauntlet/cli.py": """
import json, os, sys
print(json.dumps({"arguments": sys.argv[1:], "cwd": os.getcwd()}))
sys.exit(0 if sys.argv[1:] == ["--help"] else 4)
""",
}
OFFLINE = {"PIP_NO_INDEX": "1"}
AWKWARD = ['Build a "todo" app; $HOME & `more` 100%', "", "--name", "café *"]


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my checkout (2)"
    write(folder, STAND_IN)
    (folder / "scripts").mkdir()
    for name in SCRIPTS:
        shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "my project", {"json.py": "raise SystemExit('the current folder was imported from')"})
    return tmp_path / "my project"


def begin(*command, cwd, env=None):
    env = os.environ | OFFLINE | (env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=cwd, env=env, text=True, start_new_session=True, **pipes)


def finish(process):
    stdout, stderr = process.communicate(timeout=120)
    return Ended(process.returncode, stdout, stderr)


def test_two_first_starts_set_up_once_and_everything_passes_through(checkout, project, tmp_path):
    both = [begin(checkout / "start.sh", *AWKWARD, cwd=project) for _ in range(2)]
    ends = list(map(finish, both))
    assert [(end.code, end["arguments"], end["cwd"]) for end in ends] == [(4, AWKWARD, str(project))] * 2
    assert sum(end.stderr.count("Setting up") for end in ends) == 1

    (tmp_path / "link").symlink_to(checkout / "start-codex.sh")
    codex = finish(begin("../link", *AWKWARD, cwd=project, env={"PYTHONPATH": str(project)}))
    assert (codex.code, codex["arguments"], codex.stderr) == (4, ["--profile", "codex", *AWKWARD], "")


def test_a_failed_killed_changed_or_moved_set_up_is_done_again(checkout, project):
    write(checkout, {"broken": ""})
    failed = finish(begin(checkout / "start.sh", cwd=project))
    assert (failed.code, failed.stdout) == (2, "")
    assert "no luck" in failed.stderr
    assert "Gauntlet could not set itself up" in failed.stderr

    write(checkout, {"broken": None, "hold": ""})
    killed = begin(checkout / "start.sh", cwd=project)
    assert eventually((checkout / "held").exists, 60)
    os.killpg(killed.pid, signal.SIGKILL)
    finish(killed)

    for change in ({"hold": None}, {"constraints.txt": "six==1.16.0\n"}, None):
        if change:
            write(checkout, change)
        else:
            checkout = checkout.rename(checkout.with_name("moved"))
        again = finish(begin(checkout / "start.sh", cwd=project))
        assert (again.code, again["arguments"]) == (4, [])
        assert "Setting up" in again.stderr


def test_a_system_upgrade_does_not_put_another_python_under_the_packages(checkout, project, tmp_path):
    (link := tmp_path / "bin/python3").parent.mkdir()
    for target in (PYTHON, shutil.which("false")):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        assert (
            finish(begin(checkout / "start.sh", cwd=project, env={"PATH": f"{link.parent}:{os.environ['PATH']}"})).code
            == 4
        )


def test_without_a_python_the_remedy_is_given(checkout, project, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("dirname", "readlink"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    (tmp_path / "bin/python3").symlink_to(shutil.which("false"))
    ended = finish(begin(checkout / "start.sh", cwd=project, env={"PATH": str(tmp_path / "bin")}))
    assert (ended.code, ended.stdout) == (2, "")
    assert ended.stderr.startswith("Gauntlet needs Python 3.11 or newer")


def test_the_powershell_wrapper(checkout, project):
    options = ["-RequirementsFile", "R&D's spec 100%.md", "-Name", "my project", "-MaxIterations", "3", "--json"]
    ended = finish(begin("pwsh", "-NoProfile", "-File", checkout / "codex-team.ps1", *options, cwd=project))
    assert ended.code == 4, ended.stderr
    assert ended["cwd"] == str(project)
    assert ended["arguments"] == [
        *("--profile", "codex", "--json", "--requirements-file", "R&D's spec 100%.md"),
        *("--name", "my project", "--max-iterations", "3"),
    ]
    typed = f"& '{checkout}/codex-team.ps1' 'Build a \"todo\" app' -Name x; exit $LASTEXITCODE"
    ended = finish(begin("pwsh", "-NoProfile", "-Command", typed, cwd=project))
    assert (ended.code, ended["arguments"]) == (4, ["--profile", "codex", 'Build a "todo" app', "--name", "x"])


def test_the_batch_files_under_wine(checkout, project):
    def typed(script, arguments="", **env):
        # From a batch file, so that the line reaches cmd.exe exactly as a user would type it.
        write(project, {"typed.bat": f'@"{windows_path(checkout / script)}" {arguments}\r\n'})
        return wine("cmd", "/c", r".\typed.bat", cwd=project, env=OFFLINE | env)

    missing = typed("start.bat", WINEPATH="")
    assert (missing.code, missing.stdout) == (2, "")
    assert missing.stderr.startswith("Gauntlet needs Python 3.11 or newer")

    line = r'"Build a CLI (add/list) & more, fast!" --resume workspace\todo-cli "say \"hi\" ^" ""'
    arguments = ["Build a CLI (add/list) & more, fast!", "--resume", r"workspace\todo-cli", 'say "hi" ^', ""]
    first = typed("start.bat", line)
    assert first.code == 4, first.stderr
    assert json.loads(first.stdout) == {"arguments": arguments, "cwd": windows_path(project)}
    assert "Setting up" in first.stderr

    codex = typed("start-codex.bat", line)
    assert (codex.code, codex["arguments"], codex.stderr) == (4, ["--profile", "codex", *arguments], "")
    assert typed("start.bat", "--help").code == 0
