"""A project that needs an ignored file and a real database, run with only the flags that Gauntlet suggests."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import gauntlet, git, repository, snapshot, write
from support.loop import edits, saved

SETTINGS = """from pathlib import Path

env = dict(line.split("=") for line in (Path(__file__).parent / ".env").read_text().split())
SECRET_KEY = env["SECRET_KEY"]
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "shop",
                         "HOST": "127.0.0.1", "PORT": env["DB_PORT"]}}
"""
MANAGE = """import os
import sys

from django.core.management import execute_from_command_line

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line(sys.argv)
"""
MODELS = """from django.db import models


class Book(models.Model):
    pages = models.IntegerField()

    def sheets(self):
        return (self.pages + 1) // 2
"""
TESTS = """from django.test import TestCase

from .models import Book


class BookTest(TestCase):
    def test_sheets(self):
        Book.objects.create(pages=7)
        self.assertEqual(Book.objects.get().sheets(), 4)
"""
PROJECT = {
    ".gitignore": ".env\n",
    ".claude/rounds/tidy.md": "Tidy.",
    ".claude/rounds/spoil.md": "---\ngate: soft\n---\nSpoil.",
    "requirements.txt": "django>=5,<6\npsycopg[binary]>=3,<4\n",
    "manage.py": MANAGE,
    "settings.py": SETTINGS,
    "shop/__init__.py": "",
    "shop/models.py": MODELS,
    "shop/tests.py": TESTS,
}


@pytest.fixture
def postgres_port():
    """Start a Postgres server on loopback, and yield its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Postgres refuses to be root, and another user may not be able to reach this checkout or pytest's folders.
    control = [shutil.which("pg_ctl"), "--silent", "--wait"]
    if os.geteuid() == 0:
        control = ["unshare", "--user", "--map-user=1000", "--map-group=1000", *control]
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        subprocess.run([*control, "initdb", "-D", data, "-o", "--username=shop --auth=trust --no-sync"], check=True)
        server = f"-p {port} -h 127.0.0.1 -k {folder} -c fsync=off"
        subprocess.run([*control, "start", "-D", data, "-l", Path(folder, "log"), "-o", server], check=True)
        try:
            yield port
        finally:
            subprocess.run([*control, "stop", "-D", data, "--mode=immediate"], check=True)


def suggested_flag(refused):
    """Return the flag and value that a refused run suggests. It must have spent nothing."""
    assert refused["status"] == "error", refused["reason"]
    assert refused["calls"] == 0
    return re.search(r"(--carry|--allow-port) (\S*\w)", refused["reason"]).groups()


@pytest.mark.slow
def test_django_on_postgres_goes_through_quality_rounds(tmp_path, postgres_port):
    repo = repository(tmp_path / "shop", PROJECT)
    write(repo, {".env": f"SECRET_KEY=local-only\nDB_PORT={postgres_port}\n"})
    rounds = {
        "round:tidy": [edits({"shop/models.py": MODELS.replace("(self.pages + 1) // 2", "-(-self.pages // 2)")})],
        "round:spoil": [edits({"shop/models.py": MODELS.replace("(self.pages + 1)", "self.pages")})],
    }
    before = snapshot(repo)
    command = ["quality", "--rounds", "tidy spoil", "--replay", saved(tmp_path, rounds)]

    # --allow-red must not excuse a failure that the sandbox caused.
    carry = suggested_flag(gauntlet(*command, "--allow-red", cwd=repo))
    assert carry == ("--carry", ".env")
    allow_port = suggested_flag(gauntlet(*command, *carry, "--allow-red", cwd=repo))
    assert allow_port == ("--allow-port", str(postgres_port))

    ended = gauntlet(*command, *carry, *allow_port, cwd=repo)

    assert ended["status"] == "clean", ended["reason"]
    assert [result["outcome"] for result in ended["rounds"]] == ["committed", "dropped"]
    assert git(repo, "diff", "--name-only", "main", ended["branch"]) == "shop/models.py"
    assert snapshot(repo) == before
