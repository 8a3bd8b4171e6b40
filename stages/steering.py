"""Taking the user's edits into a build."""

from gauntlet.engine.commits import History
from gauntlet.engine.run import Run
from gauntlet.engine.user_repo.user_edits import MESSAGE, waivers_for_edits, with_user_edits
from gauntlet.stages.locks import Locks


async def keep_user_edits(run: Run, history: History, locks: Locks, before: str, after: str) -> None:
    head = history.head
    await history.advance(with_user_edits(run, head, before, after), MESSAGE)
    for waiver in waivers_for_edits(run, before, after, locks.files):
        locks.waive(waiver, permit_edit=False)
    await locks.earlier_tests.accept_user_edit(head, history.head)
