"""Sending a clean commit to its remote: scanned first, never by force, and safe to repeat."""

import re
import uuid
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from ..core.answers import Finding
from ..core.checkout import Checkout
from ..core.receipt import Delivery, Receipt
from ..core.status import GauntletError, Status
from ..core.text import counted, one_line
from .digest import place
from .github import Repository
from .reports import render

# A new repository's description. It is how a retry tells the one that it made from another of the same name.
MADE_FROM = "Built with Gauntlet, from commit "
Scan = Callable[[Sequence[str]], list[Finding]]
"""Finds the secrets that would be sent to a remote that has these commits."""


def check_destination(checkout: Checkout, name: str, *, new: bool) -> Collection[str]:
    """Raise now whatever would stop the push after the money is spent. Gives the branches that are there."""
    if new and not _has_origin(checkout, new):
        _is_ours(Repository.of_user(name), checkout)
        return ()
    origin = _Origin(checkout)
    if checkout.commit_of("HEAD"):
        # Reading may be open to all. A dry run needs the right to write, and sends nothing.
        origin.push("HEAD", f"gauntlet/{uuid.uuid4().hex}", "--dry-run", "--no-verify")
    if not new and origin.github and not origin.github.view():
        raise GauntletError(f"`gh` cannot see {origin.github}.", "Run `gh auth login` as a user who can.")
    return origin.branches


def deliver(
    checkout: Checkout, receipt: Receipt, start: str | None, *, new: bool, public: bool, scan: Scan
) -> Delivery:
    """Push the receipt's commit to its branch. `start` is the user's branch that the run began on."""
    commit, branch = receipt.commit, receipt.branch
    if receipt.status != Status.CLEAN or not commit or not branch:
        raise GauntletError("Only a clean run is pushed.", "Resume it until it is clean.")
    if checkout.git.maybe("rev-parse", f"{commit}^{{tree}}") != receipt.tree:
        raise GauntletError(f"{checkout.root} does not hold the tree that was judged.", "Resume the run.")
    if new and not _has_origin(checkout, new):
        _refuse(scan([]))
        _create_origin(checkout, receipt.name, commit, public)
    origin = _Origin(checkout)
    tracked = (checkout.git.maybe("config", f"branch.{start}.merge") or "").removeprefix("refs/heads/")
    onto = next((name for name in (start, tracked) if name in origin.branches and name != branch), None)
    _refuse(scan(origin.commits(onto)))
    # In a new project, a relative hooks folder would be one that the agents wrote.
    hooks = checkout.git.maybe("config", "--global", "--includes", "--type=path", "core.hooksPath")
    origin.push(commit, branch, *(["--no-verify"] if new and hooks and not Path(hooks).is_absolute() else []))
    address = ""
    if new:
        checkout.git.maybe("branch", f"--set-upstream-to=origin/{branch}", branch)
    elif origin.github:
        address = origin.github.pull_request(branch, commit, onto, _title(receipt), render(receipt, "markdown"))
    return Delivery(remote=_without_login(origin.url), branch=branch, commit=commit, pull_request=address)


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
                self._git("fetch", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--", url, *ahead)
        return sorted(set.intersection(*(self._known(tips.values()) for tips in self._tips.values())))

    def push(self, commit: str, branch: str, *options: str) -> None:
        # The user's settings could add tags or submodules to the push, and those have not been scanned.
        alone = ("--no-follow-tags", "--recurse-submodules=no")
        self._git("push", *alone, *options, "origin", f"{commit}:refs/heads/{branch}")

    def _tips_at(self, url: str) -> dict[str, str]:
        lines = self._git("ls-remote", "--", url, "HEAD", "refs/heads/*").splitlines()
        return {ref: commit for commit, ref in (line.split("\t") for line in lines)}

    def _known(self, commits: Collection[str]) -> set[str]:
        lines = self._checkout.git("cat-file", "--batch-check", stdin="\n".join(commits).encode()).splitlines()
        return {line.split()[0] for line in lines if line.split()[1] == "commit"}

    def _git(self, *args: str) -> str:
        from git import Git

        settings = ["http.lowSpeedLimit=1", "http.lowSpeedTime=120", "gc.auto=0"]
        if self.github:
            # After the user's own helpers, for a login that only `gh` knows.
            settings.append(f"credential.https://{self.github.host}.helper=!gh auth git-credential")
        git_dir = self._checkout.git("rev-parse", "--absolute-git-dir")
        code, output, errors = Git(self._checkout.root).execute(
            ["git", f"--git-dir={git_dir}", *(word for each in settings for word in ("-c", each)), *args],
            with_extended_output=True,
            with_exceptions=False,
            env={"GIT_TERMINAL_PROMPT": "0"},
        )
        if code:
            said = " ".join(line for line in f"{output}\n{errors}".splitlines() if not line.startswith("hint:"))
            raise GauntletError(
                f"`git {args[0]}` failed for origin: {one_line(_without_login(said), 600)}",
                "Check the remote's address, your right to push to it, and any pre-push hook. Gauntlet never forces.",
            )
        return str(output)


def _has_origin(checkout: Checkout, new: bool) -> bool:
    """A repository that merely surrounds a new project is not the project's."""
    if checkout.git_dir is None or (new and checkout.subfolder != "."):
        return False
    return "origin" in checkout.git("remote").split("\n")


def _create_origin(checkout: Checkout, name: str, commit: str, public: bool) -> None:
    repository = Repository.of_user(name)
    if not _is_ours(repository, checkout):
        repository.create(MADE_FROM + commit, public=public)
    elif not public and not (repository.view() or {}).get("isPrivate"):
        raise GauntletError(f"An earlier try made {repository} public.", "Make it private, or pass --public.")
    checkout.git("remote", "add", "origin", repository.remote_url())


def _is_ours(repository: Repository, checkout: Checkout) -> bool:
    """True if an earlier try made it, and False if the name is free."""
    if (about := repository.view()) is None:
        return False
    made = re.fullmatch(f"{MADE_FROM}([0-9a-f]{{40,64}})", about["description"] or "")
    if made and checkout.commit_of(made[1]):
        return True
    raise GauntletError(
        f"{repository} exists already, and is not this project's.",
        "Choose another --name, or give a finished workspace a remote with `git remote add origin URL`.",
    )


def _refuse(findings: list[Finding]) -> None:
    if findings:
        listed = "; ".join(f"{each.title} {place(each.file, each.line)} [{each.id}]" for each in findings[:5])
        raise GauntletError(
            f"The push would send {counted(len(findings), 'secret')}, so nothing was sent. {listed}.",
            "Take each out of the history, or pass `--allow-secret FINGERPRINT` for one that is no secret.",
        )


def _title(receipt: Receipt) -> str:
    if kept := [each.name for each in receipt.rounds if each.outcome == "committed"]:
        return one_line(f"Quality rounds: {', '.join(kept)}", 100)
    return one_line(receipt.requirements.strip().partition("\n")[0].lstrip("# "), 100) or str(receipt.branch)


def _without_login(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)
