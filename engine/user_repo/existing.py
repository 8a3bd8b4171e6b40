"""Starting on a repository that is already there."""

from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.operations import operation_in_progress
from gauntlet.core.status import GauntletError, Status
from gauntlet.engine.calls.excerpts import listed
from gauntlet.engine.state.entries import END, LOCKED, START, TRADING, Inheritance
from gauntlet.engine.state.folders import runs_in


def starting_point(checkout: Checkout) -> tuple[str, list[str]]:
    """The commit that work begins from, and what the user should know about it."""
    head, notices = checkout.resolve("HEAD"), []
    if checkout.subfolder != "." and not checkout.git("ls-tree", head, "--", f":(literal){checkout.subfolder}"):
        raise GauntletError(f"Nothing in {checkout.project} is committed.", "Commit the project's files first.")
    if dirty := checkout.uncommitted():
        notices.append(f"Uncommitted work is left out, and left alone: {listed(dirty)}.")
    if operation := operation_in_progress(checkout):
        notices.append(f"A {operation} is in progress, and is left alone. The work begins from {head[:10]}, your HEAD.")
    if checkout.git.maybe("config", "--type=bool", "commit.gpgsign") == "true":
        notices.append(
            "The commits are not signed, since nobody is here to unlock a key. "
            f"To sign them, on the branch: git rebase --force-rebase --gpg-sign {head[:10]}"
        )
    return head, notices


def inheritance(checkout: Checkout, head: str) -> Inheritance:
    """From the newest clean build or refactor that `head` contains."""
    for _, journal in runs_in(checkout):
        start, end = journal.get(START), journal.last(END)
        if not (start and end and end.commit and end.status is Status.CLEAN and start.mode in ("build", "refactor")):
            continue
        if checkout.git.maybe("merge-base", "--is-ancestor", end.commit, head) is not None:
            return Inheritance(
                requirements="\n\n".join(filter(None, (start.inherited.requirements, start.requirements))),
                locked=sorted({each.file for each in journal.all(LOCKED)}),
                trading=journal.has(TRADING),
            )
    return Inheritance()
