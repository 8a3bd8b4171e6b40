"""Finding the secrets that a change, a tree or a push would give away."""

import hashlib
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from gauntlet.checks.scanners.secrets.detector import GIT_ID, Detector
from gauntlet.checks.scanners.secrets.hits import Hit
from gauntlet.checks.scanners.secrets.redaction import MARK, MAX_REMEMBERED, _replaced, _strings
from gauntlet.checks.scanners.secrets.search import (
    _ASSIGNMENT,
    MIN_LITERAL,
    _cannot_run,
    _is_distinctive,
    _own_values,
)
from gauntlet.core.records.answers import Finding
from gauntlet.core.repo.store import SUBMODULE_MODE, Entry, Store
from gauntlet.core.settings import Settings

T = TypeVar("T")
TOO_LARGE = "An archive that is too large to scan"
WINDOW, OVERLAP = 1_000_000, 100_000
BLOBS_AT_ONCE = 100
_ARCHIVES = {b"PK\3\4": "zip", b"\x1f\x8b\x08": "gz", b"BZh": "bz2", b"\xfd7zXZ": "xz"}


class Located(NamedTuple):
    hit: Hit
    path: str
    place: str = "the file"


class SecretScanner:
    def __init__(self, settings: Settings, carried: Sequence[Path] = ()) -> None:
        self._allowed = frozenset(settings.secrets.allow)
        self._carried = carried
        self._own = dict(_own_values(os.environ.items(), settings.key_variables()))
        self._seen: list[str] = []
        """The latest values that a rule has found, to be redacted even where they are quoted without their context."""
        self._learned: set[str] = set()
        """Commits whose every file has been scanned."""
        self._blobs: dict[tuple[str, str], list[Hit]] = {}
        self._detector: Detector | None = None
        self._lock = threading.Lock()

    def load(self) -> Detector:
        with self._lock:
            if self._detector is None:
                try:
                    detector = Detector()
                except (ImportError, OSError, RuntimeError, ValueError) as error:
                    raise _cannot_run(error) from None
                for path in _small_files(self._carried):
                    text = path.read_text("utf-8-sig", "replace")
                    self._own.update(_own_values(_ASSIGNMENT.findall(text), ()))
                    found = (hit.value for hit in detector.find(text.encode()) if _is_distinctive(hit.value))
                    self._own = dict.fromkeys(found, f"a secret in {path.name}") | self._own
                self._detector = detector
            return self._detector

    def redact(self, data: T, path: str = "") -> T:
        """The same text or JSON data, with each secret in its strings replaced. Some rules need the file's `path`."""
        hits = {text: self._hits(_encoded(text), path) for text in set(_strings(data)) if len(text) >= MIN_LITERAL}
        self._remember(hit for found in hits.values() for hit in found)
        masked = {text: self._masked(text, found) for text, found in hits.items()}
        return cast(T, _replaced(data, masked))

    def _masked(self, text: str, hits: list[Hit]) -> str:
        data = _encoded(text)
        spans = [(hit.start, hit.end) for hit in hits]
        spans += [span for value in self._seen if value in text for span in _occurrences(value, data)]
        parts, at = [], 0
        for start, end in sorted(spans):
            if start >= at:
                parts += [data[at:start], MARK.encode()]
            at = max(at, end)
        return b"".join([*parts, data[at:]]).decode(errors="replace") if spans else text

    def _remember(self, hits: Iterable[Hit]) -> None:
        # A part may be quoted alone: a line of a private key, or the end of a webhook's address.
        parts = {part for hit in hits for part in (hit.value, *re.findall("[A-Za-z0-9]{16,}", hit.value))}
        if values := {part for part in parts if _is_distinctive(part) and not GIT_ID.fullmatch(part)}:
            with self._lock:
                self._seen = [*(each for each in self._seen if each not in values), *sorted(values)][-MAX_REMEMBERED:]

    def _hits(self, data: bytes, path: str = "") -> list[Hit]:
        try:
            hits = list(self.load().find(data, path))
        except (RuntimeError, ValueError) as error:
            raise _cannot_run(error) from None
        for value, source in self._own.items():
            line, at = 1, 0
            for start, end in _occurrences(value, data):
                line, at = line + data.count(b"\n", at, start), start
                hits.append(Hit(f"the value of {source}", value, line, start, end))
        # Rules overlap and disagree on where a value ends. One secret must have one fingerprint: the widest match's.
        kept: list[Hit] = []
        for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end, hit.kind.endswith("-secret"))):
            if not (kept and hit.end <= kept[-1].end and hit.value in kept[-1].value):
                kept.append(hit)
        return [hit for hit in kept if not (self._allowed and fingerprint(hit.value) in self._allowed)]

    def scan_change(self, store: Store, old: str, new: str) -> list[Finding]:
        """The secrets that `new` has and `old` has not."""
        if old not in self._learned:
            self._in_tree(store, old)  # An agent may quote what it holds, and a resume has forgotten that.
        found = self._in_files(store, [(path, now) for path, (_, now) in store.changes(old, new).items() if now])
        self._learned |= {old, new}
        return self._findings(self._absent_from(store, [old], found))

    def scan_tree(self, store: Store, commit: str) -> list[Finding]:
        return self._findings(self._in_tree(store, commit))

    def scan_history(self, store: Store, commit: str, excluding: Sequence[str]) -> list[Finding]:
        """The secrets in all that a push of `commit` would send to a remote that has `excluding`."""
        revisions = "\n".join([commit, *(f"^{each}" for each in excluding)]).encode()
        listed = store.git("rev-list", "--boundary", "--stdin", stdin=revisions).split()
        commits, edges = [each for each in listed if each[0] != "-"], [each[1:] for each in listed if each[0] == "-"]
        store.checkout.fetch_history(commit, edges)
        found: list[Located] = []
        for each, raw in zip(commits, store.read_many(commits), strict=True):
            found += [Located(hit, "", f"the message of commit {each[:12]}") for hit in self._hits(raw)]
        options = ("--stdin", "-r", "-z", "-m", "--root", "--no-renames", "--no-commit-id", "--diff-filter=d")
        fields = store.git("diff-tree", *options, stdin="".join(f"{each}\n" for each in commits).encode()).split("\0")
        files = [(path, Entry(*about.split()[1::2])) for about, path in zip(fields[:-1:2], fields[1::2], strict=True)]
        found += [each._replace(place="the history of the file") for each in self._in_files(store, files)]
        # Sending a secret to a remote that holds it already gives nothing away.
        return self._findings(self._absent_from(store, edges, found))

    def _absent_from(self, store: Store, commits: list[str], found: list[Located]) -> list[Located]:
        had = {each.hit.value for commit in commits for each in self._in_tree(store, commit)} if found else set()
        return [each for each in found if each.hit.value not in had]

    def _in_tree(self, store: Store, commit: str) -> list[Located]:
        return self._in_files(store, store.entries(commit).items())

    def _in_files(self, store: Store, entries: Iterable[tuple[str, Entry]]) -> list[Located]:
        files = dict.fromkeys((entry.id, path) for path, entry in entries if entry.mode != SUBMODULE_MODE)
        unread = [file for file in files if file not in self._blobs]
        for at in range(0, len(unread), BLOBS_AT_ONCE):
            batch = unread[at : at + BLOBS_AT_ONCE]
            for (blob, path), data in zip(batch, store.read_many([blob for blob, _ in batch]), strict=True):
                hits = [hit._replace(line=0) for hit in self._hits(_encoded(path))]
                for content in _contents(store, data):
                    if content is not None:
                        hits += self._in_bytes(content, path)
                    elif fingerprint(blob) not in self._allowed:
                        hits.append(Hit(TOO_LARGE, blob, 1, 0, 0))
                self._blobs[blob, path] = hits
                self._remember(hits)
        return [Located(hit, path) for blob, path in files for hit in self._blobs[blob, path]]

    def _in_bytes(self, data: bytes, path: str) -> Iterator[Hit]:
        lines = 0
        for at in range(0, len(data), WINDOW):
            window = data[at : at + WINDOW + OVERLAP]
            # Without its NULs, the ASCII in UTF-16 or UTF-32 is plain again, wherever in a file it stands.
            for view in (window, window.replace(b"\0", b"")) if b"\0" in window else (window,):
                hits = self._hits(view, _encoded(path).decode())
                yield from (hit._replace(line=lines + hit.line) for hit in hits if hit.start < WINDOW)
            lines += window.count(b"\n", 0, WINDOW)

    def _findings(self, found: Iterable[Located]) -> list[Finding]:
        first: dict[tuple[str, str], Located] = {}
        for each in found:
            first.setdefault((each.hit.value, each.path), each)
        self._remember(each.hit for each in first.values())
        return [self._finding(*each) for each in first.values()]

    def _finding(self, hit: Hit, path: str, place: str) -> Finding:
        name = fingerprint(hit.value)
        if hit.kind == TOO_LARGE:
            detail = f"It may hide a secret. Leave it out, or the user can pass `--allow-secret {name}`."
            return Finding(id=name, title=TOO_LARGE, severity="critical", file=self.redact(path), detail=detail)
        return Finding(
            id=name,
            title=f"Secret in {place if hit.line else 'the name of the file'}: {hit.kind}",
            severity="critical",
            file=self.redact(path),
            line=hit.line if path and hit.line else None,
            detail=f"The value, of {len(hit.value)} characters, is not shown. Read it from the environment, or in a "
            f"test build it at run time. If it is no secret, the user can pass `--allow-secret {name}`.",
        )


@lru_cache(maxsize=4096)
def fingerprint(value: str) -> str:
    """Names a value in reports. The hash is a slow one, since a password may be guessable."""
    return hashlib.pbkdf2_hmac("sha256", _encoded(value), b"gauntlet finding", 5000).hex()[:12]


def _small_files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        files = path.iterdir() if path.is_dir() else [path]
        yield from (file for file in files if file.is_file() and file.stat().st_size < OVERLAP)


def _contents(store: Store, data: bytes) -> Iterator[bytes | None]:
    """A blob, and what it stands for or packs. None for an archive past Kingfisher's limits."""
    from kingfisher_sdk import ScanInput, expand_archives

    if stored := store.checkout.lfs_content(data):
        data = stored.read_bytes()
    yield data
    for suffix in (suffix for magic, suffix in _ARCHIVES.items() if data.startswith(magic)):
        try:
            members = list(expand_archives([ScanInput(path=f"archive.{suffix}", data=data)], depth=3))
        except RuntimeError as error:
            # Any other error means that the file only begins like an archive.
            yield from [None] if "budget" in str(error) else []
            continue
        yield from (member.data or b"" for member in members)


def _occurrences(value: str, data: bytes) -> Iterator[tuple[int, int]]:
    return (match.span() for match in re.finditer(re.escape(_encoded(value)), data))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
