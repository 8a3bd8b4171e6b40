"""Carrying a run between machines: its journal, and packs of the git objects that the journal names.

Only what the run made travels, and only after a scan. The repository's own history comes from its own remote.
"""

import json
import re
from pathlib import Path
from typing import Any

from gauntlet.core.journal import Journal
from gauntlet.core.records.receipt import total_cost
from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.store import SUBMODULE_MODE
from gauntlet.engine.run import Run
from gauntlet.engine.state.entries import CALL, LOST_CALL, RESULT, START, USER_HAS
from gauntlet.engine.state.folders import RunFolder
from gauntlet.engine.state.to_receipt import calls_of
from gauntlet.engine.user_repo.workspace import create_workspace
from gauntlet.fleet.lease import Lease
from gauntlet.fleet.state import JOURNAL, PACKS

_GIT_ID = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")


class Checkpoints:
    def __init__(self, lease: Lease, run: Run) -> None:
        self._lease, self._journal, self._store, self._scanner = lease, run.journal, run.store, run.scanner
        self.folder, start = run.folder, run.start
        # An audit begins on the files as they stand, and line endings can make even a fresh clone differ from HEAD.
        cloned = self.folder.checkout.commit_of(start.commit) or self.folder.checkout.resolve("HEAD")
        known = [] if start.mode == "build" else [cloned, start.base or cloned]
        self._origin = known[0] if known else self._store.empty_tree
        self._excluded = [f"^{commit}{part}" for commit in known for part in ("", "^{tree}")]
        self._objects: dict[str, set[str] | None] = {}
        self._sent: set[str] = set()

    def save(self) -> None:
        lines = self._safe_lines()
        files = {JOURNAL: "".join(lines).encode()}
        if new := set().union(*filter(None, self._objects.values())) - self._sent:
            pack = self._store.git.run("pack-objects", "--stdout", "-q", stdin="\n".join([*new, ""]).encode()).stdout
            files[PACKS + pack[-20:].hex()] = pack
        calls = calls_of(self._journal)
        spent = round(sum(call.cost_usd or 0 for call in calls), 6)
        self._lease.save(files, run=self.folder.id, cost_usd=total_cost(calls), spent_usd=spent)
        self._sent |= new

    def may_send(self, text: str) -> bool:
        """False if a commit or tree that `text` names cannot be sent without a secret."""
        names = set(_GIT_ID.findall(text))
        if unread := [*(names - set(self._objects))]:
            kinds = self._store.git("cat-file", "--batch-check=%(objecttype)", stdin="\n".join(unread).encode())
            for name, kind in zip(unread, kinds.split("\n"), strict=True):
                self._objects[name] = self._scanned(name, kind) if kind in ("commit", "tree") else set()
        return all(self._objects[name] is not None for name in names)

    def _scanned(self, name: str, kind: str) -> set[str] | None:
        """The objects that a clone lacks for `name`. None if a file among them holds a secret, even an old one."""
        store, revisions = self._store, "\n".join([name, *self._excluded]).encode()
        objects = set(store.git("rev-list", "--objects", "--no-object-names", "--stdin", stdin=revisions).split())
        roots = store.git("rev-list", "--stdin", stdin=revisions).split() if kind == "commit" else [name]
        for root in (root for root in roots if root in objects and not self._objects.get(root)):
            changes = store.changes(self._origin, root).items()
            files = {path: now for path, (_, now) in changes if now and now.mode != SUBMODULE_MODE}
            if self._scanner.scan_tree(store, store.edited(store.empty_tree, files)):
                return None
        return objects

    def _safe_lines(self) -> list[str]:
        """The journal as a worker without the withheld commits can go on from it.

        What was settled after one of them may depend on it, so only calls are kept from there on: the engine
        checks a call against the tree in hand. A run with a result retraces nothing, and needs no such care.
        """
        lines = self._journal.path.read_text("utf-8").splitlines(keepends=True)
        result = self._journal.last(RESULT)
        if self.may_send("".join(lines)) or (result and self.may_send(result.commit or "")):
            return lines
        first = next(number for number, line in enumerate(lines) if not self.may_send(line))
        return lines[:first] + [kept for line in lines[first:] if (kept := self._as_call(line))]

    def _as_call(self, line: str) -> str | None:
        entry: dict[str, Any] = json.loads(line)
        if entry["kind"] not in (CALL.name, LOST_CALL.name):
            return None
        if self.may_send(line):
            return line
        # It will be made again, and has been paid for all the same.
        call = entry["value"] | {"fault": "withheld for a secret", "answer": None, "before": "", "after": ""}
        return json.dumps({"kind": LOST_CALL.name, "key": f"{entry['key']}@{call['started']}", "value": call}) + "\n"


def restore(lease: Lease, clone: Checkout | None) -> Path:
    """Put the job's run in `clone`, or for a build in a new workspace. Gives the repository that holds it."""
    assert lease.tip
    state = lease.state.store
    received = state.path / JOURNAL
    received.write_bytes(state.read(lease.tip, JOURNAL) or b"")
    journal = Journal(received)
    start, published = journal.get(START), journal.last(USER_HAS)
    assert start
    checkout = clone or create_workspace(Path(start.name))
    packs = [entry.id for path, entry in state.entries(lease.tip).items() if path.startswith(PACKS)]
    for pack in state.read_many(packs):
        checkout.git("unpack-objects", "-q", stdin=pack)
    folder = RunFolder(checkout, lease.standing.run)
    folder.path.mkdir(parents=True)
    received.rename(folder.journal_file)
    if not clone:
        checkout.git("reset", "--quiet", "--hard", published or start.commit)
    elif start.branch:
        # The remote may have gained a branch of this name, which the run would take for the user's edits.
        ref = f"refs/heads/{start.branch}"
        checkout.git("update-ref", *((ref, published) if published else ("-d", ref)))
    return checkout.root
