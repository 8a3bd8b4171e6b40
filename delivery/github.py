"""Repositories and pull requests, through the user's own `gh` login."""

import json
import os
import re
import shutil
import subprocess
from typing import Any, NamedTuple

from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line

GH_SECONDS = 120
_REMOTE_URL = re.compile(r"(?:(\w+)://)?(?:[^/]*@)?(\w[\w.-]*)(?::\d+/|[:/])/?([\w.-]+)/([\w.-]+?)(?:\.git)?/?")


class Repository(NamedTuple):
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def of_user(cls, name: str) -> "Repository":
        """Where a new repository of this name would be. This also proves the login."""
        user = json.loads(_gh("api", "user"))
        # GitHub would make the same replacement itself, and the repository would then not be found again.
        return cls(user["html_url"].split("/")[2], user["login"], re.sub(r"[^A-Za-z0-9._-]+", "-", name))

    @classmethod
    def at(cls, url: str) -> "Repository | None":
        """None unless the remote is on GitHub. Asks no server."""
        if not (match := _REMOTE_URL.fullmatch(url)):
            return None
        scheme, host, owner, name = match.groups()
        if scheme in (None, "ssh") and not _is_github(host):
            alias = re.search(r"^hostname (?:ssh\.)?(\S+)", _output("ssh", "-G", host), re.MULTILINE)
            host = alias[1] if alias else host
        return cls(host.lower(), owner, name) if _is_github(host) else None

    def view(self) -> dict[str, Any] | None:
        """None if there is no such repository."""
        try:
            return dict(json.loads(_gh("repo", "view", str(self), "--json", "description,isPrivate,url,sshUrl")))
        except GauntletError as error:
            if "Could not resolve to a Repository" in str(error):
                return None
            raise

    def create(self, description: str, *, public: bool) -> None:
        _gh("repo", "create", str(self), "--public" if public else "--private", f"--description={description}")

    def remote_url(self) -> str:
        if not (about := self.view()):
            raise GauntletError(f"GitHub does not show {self} yet.", "Wait a moment and resume.")
        over_ssh = _output("gh", "config", "get", "git_protocol", "--host", self.host) == "ssh"
        return str(about["sshUrl"] if over_ssh else f"{about['url']}.git")

    def pull_request(self, branch: str, commit: str, base: str | None, title: str, body: str) -> str:
        """The address of the branch's pull request, opened now unless an earlier try opened it."""
        where = (f"--repo={self}", f"--head={branch}")
        listed = _gh("pr", "list", *where, "--state=all", "--json=url,state,headRefOid,isCrossRepository")
        for each in json.loads(listed):
            if not each["isCrossRepository"] and (each["state"] == "OPEN" or each["headRefOid"] == commit):
                return str(each["url"])
        onto = [f"--base={base}"] if base else []
        return _gh("pr", "create", *where, *onto, f"--title={title}", "--body-file=-", stdin=body).split()[-1]


def _is_github(host: str) -> bool:
    if host.lower() in ("github.com", os.environ.get("GH_HOST", "").lower()) or host.endswith(".ghe.com"):
        return True
    return bool(_output("gh", "config", "get", "user", "--host", host))


def _output(*command: str) -> str:
    return _run(*command).stdout.strip() if shutil.which(command[0]) else ""


def _gh(*args: str, stdin: str = "") -> str:
    if not shutil.which("gh"):
        raise GauntletError("Pushing to GitHub needs its `gh` command.", "Install it, then run `gh auth login`.")
    done = _run("gh", *args, stdin=stdin)
    if done.returncode:
        raise GauntletError(
            f"`gh {' '.join(args[:2])}` failed: {one_line(done.stderr, 400)}",
            "Check the login with `gh auth status`, and renew it with `gh auth login`.",
        )
    return done.stdout


def _run(*command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    plain = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0"}
    try:
        return subprocess.run(
            command, input=stdin, env=os.environ | plain, capture_output=True, encoding="utf-8", timeout=GH_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise GauntletError(f"{command[0]} gave no answer in {GH_SECONDS} s.", "Check the network.") from None
