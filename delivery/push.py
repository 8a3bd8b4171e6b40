"""Sending a clean commit to its remote: scanned first, never by force, and safe to repeat."""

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
from gauntlet.delivery.origin import _has_origin, _Origin, _without_login
from gauntlet.delivery.reports import render
from gauntlet.delivery.wording import place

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
    origin.push(commit, branch, *(["--no-verify"] if new and _has_hooks_in_the_tree(checkout) else []))
    address = ""
    if new:
        checkout.git.maybe("branch", f"--set-upstream-to=origin/{branch}", branch)
    elif origin.github:
        address = origin.github.pull_request(branch, commit, onto, _title(receipt), render(receipt, "markdown"))
    return Delivery(remote=_without_login(origin.url), branch=branch, commit=commit, pull_request=address)


def _has_hooks_in_the_tree(checkout: Checkout) -> bool:
    """In a new project, agents wrote whatever is there."""
    hook = (checkout.root / Git.as_typed(checkout.root)("rev-parse", "--git-path", "hooks/pre-push")).resolve()
    return hook.is_relative_to(checkout.root) and not hook.is_relative_to(checkout.root / ".git")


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
