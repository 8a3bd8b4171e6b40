"""Sending a clean commit to its remote: scanned first, never by force, and safe to repeat."""

import os
import re
import uuid
from collections.abc import Callable, Collection, Sequence

from gauntlet.core.records.answers import Finding
from gauntlet.core.records.receipt import Delivery, Receipt
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.git import Git
from gauntlet.core.status import GauntletError, Status
from gauntlet.core.text import counted, one_line
from gauntlet.delivery.github import Repository
from gauntlet.delivery.report_data import place
from gauntlet.delivery.reports import render

# A new repository's description. It is how a retry tells the one that it made from another of the same name.
MADE_FROM = "Built with Gauntlet, from commit "
# Nobody is there to type a password, and a transfer that stalls must fail where git would wait.
_OVER_HTTP = {"GIT_TERMINAL_PROMPT": "0", "GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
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
    origin.push(commit, branch, *(["--no-verify"] if new and _has_hooks_in_the_tree(checkout) else []))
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


def _has_hooks_in_the_tree(checkout: Checkout) -> bool:
    """In a new project, agents wrote whatever is there."""
    hook = (checkout.root / Git.as_typed(checkout.root)("rev-parse", "--git-path", "hooks/pre-push")).resolve()
    return hook.is_relative_to(checkout.root) and not hook.is_relative_to(checkout.root / ".git")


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
