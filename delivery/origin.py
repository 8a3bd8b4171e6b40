"""The remote named origin: what it holds, and pushing to it."""

import os
import re
from collections.abc import Collection

from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import Git
from gauntlet.core.status import GauntletError
from gauntlet.core.text import one_line
from gauntlet.delivery.github import Repository

# Nobody is there to type a password, and a transfer that stalls must fail where git would wait.
_OVER_HTTP = {"GIT_TERMINAL_PROMPT": "0", "GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}


class _Origin:
    """Reached as by the user's own `git push`: with their credentials and their hooks, LFS's among them."""

    def __init__(self, checkout: Checkout) -> None:
        if not _has_origin(checkout, new=False):
            raise GauntletError(
                f"{checkout.root} has no remote named origin.", "Add one with `git remote add origin URL`."
            )
        self._checkout = checkout
        urls = checkout.git("remote", "get-url", "--push", "--all", "origin").split("\n")
        self.url = checkout.git.maybe("config", "remote.origin.pushurl") or checkout.git("config", "remote.origin.url")
        self.github = Repository.at(self.url) or Repository.at(urls[0])
        # Asked of each push address, since remote-tracking refs may be out of date.
        self._tips = {url: self._tips_at(url) for url in urls}
        self.branches = {ref.removeprefix("refs/heads/") for tips in self._tips.values() for ref in tips}

    def commits(self, onto: str | None) -> list[str]:
        """What every push address holds, and we hold too."""
        for url, tips in self._tips.items():
            # If the remote has moved on, its tips are needed to tell how much of our history it has.
            ahead = [ref for ref in ("HEAD", f"refs/heads/{onto}") if ref in tips and not self._known([tips[ref]])]
            if ahead:
                self._read("fetch", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--", url, *ahead)
        return sorted(set.intersection(*(self._known(tips.values()) for tips in self._tips.values())))

    def push(self, commit: str, branch: str, *options: str) -> None:
        """As the user would type it, since their pre-push hook inherits every variable and setting that we add.

        With GIT_DIR among them, a hook's test that makes a scratch repository would commit to the user's.
        """
        git = Git.as_typed(self._checkout.root).configured(self._login())
        if any(url.startswith("http") for url in self._tips):
            git = git.using(None, **_OVER_HTTP)
        ref = f"refs/heads/{branch}"
        source = ref if self._checkout.commit_of(ref) == commit else commit  # Hooks read the branch's name from it.
        # The user's settings could add tags or submodules to the push, and those have not been scanned.
        alone = ("--no-follow-tags", "--recurse-submodules=no")
        done = git.run("push", *alone, *options, "origin", f"{source}:{ref}", ok=range(-64, 256))
        if done.returncode:
            raise _failure("push", (done.stdout + done.stderr).decode(errors="replace"))

    def _tips_at(self, url: str) -> dict[str, str]:
        lines = self._read("ls-remote", "--", url, "HEAD", "refs/heads/*").splitlines()
        return {ref: commit for commit, ref in (line.split("\t") for line in lines)}

    def _known(self, commits: Collection[str]) -> set[str]:
        lines = self._checkout.git("cat-file", "--batch-check", stdin="\n".join(commits).encode()).splitlines()
        return {line.split()[0] for line in lines if line.split()[1] == "commit"}

    def _login(self) -> dict[str, str]:
        """A credential helper that comes after the user's own, for a login that only `gh` knows."""
        if not self.github:
            return {}
        return {f"credential.https://{self.github.host}.helper": "!gh auth git-credential"}

    def _read(self, *args: str) -> str:
        """Run a command that only reads from the remote."""
        import git

        settings = {"gc.auto": "0", "core.hooksPath": os.devnull, **self._login()}
        options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
        git_dir = self._checkout.git("rev-parse", "--absolute-git-dir")
        code, output, errors = git.Git(self._checkout.root).execute(
            ["git", f"--git-dir={git_dir}", *options, *args],
            with_extended_output=True,
            with_exceptions=False,
            env=_OVER_HTTP,
        )
        if code:
            raise _failure(args[0], f"{output}\n{errors}")
        return str(output)


def _failure(command: str, output: str) -> GauntletError:
    said = " ".join(line for line in output.splitlines() if not line.startswith("hint:"))
    return GauntletError(
        f"`git {command}` failed for origin: {one_line(_without_login(said), 600)}",
        "Check the remote's address, your right to push to it, and any pre-push hook. Gauntlet never forces.",
    )


def _has_origin(checkout: Checkout, new: bool) -> bool:
    """A repository that merely surrounds a new project is not the project's."""
    if checkout.git_dir is None or (new and checkout.subfolder != "."):
        return False
    return "origin" in checkout.git("remote").split("\n")


def _without_login(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)
