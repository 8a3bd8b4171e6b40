"""The line of commits that may be delivered. No commit that holds a secret ever becomes an ancestor."""

import asyncio
import re
import textwrap
from typing import Any

from gauntlet.core.records.answers import Finding, Work
from gauntlet.core.records.receipt import Change
from gauntlet.core.text import clip, one_line
from gauntlet.engine.calls.caller import Reply
from gauntlet.engine.run import Run
from gauntlet.engine.state import keys
from gauntlet.engine.state.entries import CHANGE, LANDING, Landing

_SKIPS_CI = re.compile(r"(?i)\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]")
_CLOSES_ISSUE = re.compile(
    r"(?i)\b((?:clos|fix|resolv|implement)(?:e?[sd]?|ing):?\s+(?:issues?\s+)?)([\w./-]{0,200}#\d+|GH-\d+|https?://\S+)"
)
_TRAILER = re.compile(r"(?im)^([\w-]+-by|skip-checks):")


class History:
    def __init__(self, run: Run, head: str) -> None:
        self._run = run
        self.head = head
        self.secrets: list[Finding] = []
        """While there are any, `head` is only a draft, and the next change is squashed into it."""
        self._scanned = head
        self._messages: list[str] = []

    async def advance(self, tree: str, message: str) -> None:
        self._messages.append(message)
        squashed = "\n\n".join(filter(None, self._messages))
        landing = await land(self._run, self._scanned, tree, squashed)
        self.head, self.secrets = landing.commit, landing.secrets
        if not self.secrets:
            self._scanned, self._messages = self.head, []

    def record(self, reply: Reply[Work], before: str, after: str, message: str, **about: Any) -> None:
        """Put an author's work, which has just become `head`, in the reports."""
        if not self._run.journal.has(CHANGE, reply.step.key):
            change = Change(
                role=reply.step.role,
                subject=message.partition("\n")[0],
                summary=reply.answer.summary,
                commit=self.head,
                files=list(self._run.store.changes(before, after)),
                **about,
            )
            self._run.journal.put(CHANGE, reply.step.key, change)


async def land(run: Run, parent: str, tree: str, message: str) -> Landing:
    """Commit `tree`, and scan what it adds."""

    def commit_and_scan() -> Landing:
        if tree == run.store.tree_of(parent):
            return Landing(commit=parent, secrets=[])
        commit = run.store.commit(tree, [parent], inert(run.scanner.redact(message)))
        return Landing(commit=commit, secrets=run.scanner.scan_change(run.store, parent, commit))

    key = keys.landing(parent, tree, message, run.inbox.epoch)
    return await run.journal.once(LANDING, key, lambda: asyncio.to_thread(commit_and_scan))


def inert(message: str) -> str:
    """GitHub and GitLab take orders from a commit message, and a model's words must give none."""
    message = _SKIPS_CI.sub(r"(\1)", message)
    return _TRAILER.sub(r"\1", _CLOSES_ISSUE.sub(r"\1(\2)", message))


def commit_message(work: Work, subject: str = "", prefix: str = "") -> str:
    """A subject from the author's own, else from `subject`, else from the summary, which is the body."""
    summary = clip(work.summary.strip(), 4000)
    subject = work.commit_subject or subject or summary.partition("\n")[0]
    title = one_line(f"{prefix.strip()} {subject.removeprefix(prefix.strip())}", 72).rstrip(".")
    body = "\n".join(textwrap.fill(one_line(line, 4000), 72, break_long_words=False) for line in summary.split("\n"))
    return title if title.endswith(summary.rstrip(".")) else f"{title}\n\n{body}"
