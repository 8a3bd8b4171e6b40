"""Finding the secrets that a change, a tree or a push would give away."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from gauntlet.checks.scanners.secrets.hits import Hit, fingerprint, to_bytes
from gauntlet.checks.scanners.secrets.redaction import Redactor
from gauntlet.checks.scanners.secrets.search import SecretSearch
from gauntlet.core.records.answers import Finding
from gauntlet.core.repo.store import SUBMODULE_MODE, Entry, Store
from gauntlet.core.settings import Settings

T = TypeVar("T")

TOO_LARGE = "An archive that is too large to scan"
WINDOW_BYTES = 1_000_000
"""A large file is scanned a window at a time."""
_OVERLAP_BYTES = 100_000
"""Each window reaches this far into the next, so that no secret is cut in two."""
_BLOBS_AT_ONCE = 100
_IN_FILE_NAME = 0
"""The line of a hit that is in a file's name, and not in its content."""
_MAX_ARCHIVE_DEPTH = 3
_ARCHIVE_SUFFIXES = {
    b"PK\3\4": "zip",
    b"\x1f\x8b\x08": "gz",
    b"BZh": "bz2",
    b"\xfd7zXZ": "xz",
}
"""By the bytes that such a file begins with."""


class LocatedHit(NamedTuple):
    hit: Hit
    path: str
    place: str = "the file"
    """The words that follow "Secret in" in the finding's title."""


class SecretScanner:
    """Scans commits for secrets, and redacts text. What a scan has found is redacted from then on."""

    def __init__(self, settings: Settings, carried: Sequence[Path] = ()) -> None:
        self._search = SecretSearch(settings, carried)
        self._redactor = Redactor(self._search)
        self._scanned_commits: set[str] = set()
        """Those whose every file has been scanned."""
        self._hits_by_file: dict[tuple[str, str], list[Hit]] = {}
        """By blob id and path."""

    def load(self) -> None:
        """Load the rules now, so that the first scan need not wait for them."""
        self._search.load()

    def redact(self, data: T, path: str = "") -> T:
        """Return the same text or JSON data, with each secret masked. Some rules need the file's `path`."""
        return self._redactor.redact(data, path)

    def scan_change(self, store: Store, old: str, new: str) -> list[Finding]:
        """Report the secrets that commit `new` has and commit `old` has not."""
        if old not in self._scanned_commits:
            # For the redactor: an agent may quote a secret of the old tree, and a resume has forgotten those.
            self._search_tree(store, old)
        written = [(path, after) for path, (_, after) in store.changes(old, new).items() if after]
        found = self._search_files(store, written)
        self._scanned_commits |= {old, new}
        return self._to_findings(self._absent_from(store, [old], found))

    def scan_tree(self, store: Store, commit: str) -> list[Finding]:
        """Report every secret in the commit's files."""
        return self._to_findings(self._search_tree(store, commit))

    def scan_history(self, store: Store, commit: str, excluding: Sequence[str]) -> list[Finding]:
        """Report the secrets in all that a push of `commit` would send to a remote that has `excluding`."""
        unsent, boundary = _unsent_commits(store, commit, excluding)
        store.checkout.fetch_history(commit, boundary)
        found = []
        for commit_id, content in zip(unsent, store.read_many(unsent), strict=True):
            for hit in self._search.find(content):
                found.append(LocatedHit(hit, "", f"the message of commit {commit_id[:12]}"))
        for located in self._search_files(store, _files_written_by(store, unsent)):
            found.append(located._replace(place="the history of the file"))
        # Sending a secret to a remote that holds it already gives nothing away.
        return self._to_findings(self._absent_from(store, boundary, found))

    def _absent_from(self, store: Store, commits: list[str], found: list[LocatedHit]) -> list[LocatedHit]:
        """Keep the hits whose values are in none of the commits."""
        if not found:
            return []
        known_values = set()
        for commit in commits:
            for located in self._search_tree(store, commit):
                known_values.add(located.hit.value)
        return [located for located in found if located.hit.value not in known_values]

    def _search_tree(self, store: Store, commit: str) -> list[LocatedHit]:
        return self._search_files(store, store.entries(commit).items())

    def _search_files(self, store: Store, entries: Iterable[tuple[str, Entry]]) -> list[LocatedHit]:
        files = dict.fromkeys((entry.id, path) for path, entry in entries if entry.mode != SUBMODULE_MODE)
        unread = [file for file in files if file not in self._hits_by_file]
        for start in range(0, len(unread), _BLOBS_AT_ONCE):
            batch = unread[start : start + _BLOBS_AT_ONCE]
            contents = store.read_many([blob for blob, _ in batch])
            for (blob, path), data in zip(batch, contents, strict=True):
                hits = self._search_file(store, blob, path, data)
                self._hits_by_file[blob, path] = hits
                self._redactor.remember(hits)
        found = []
        for blob, path in files:
            found += [LocatedHit(hit, path) for hit in self._hits_by_file[blob, path]]
        return found

    def _search_file(self, store: Store, blob: str, path: str, data: bytes) -> list[Hit]:
        """Search a file's name, its content, and whatever it packs."""
        hits = [hit._replace(line=_IN_FILE_NAME) for hit in self._search.find(to_bytes(path))]
        if lfs_file := store.lfs.find(data):
            data = lfs_file.read_bytes()
        hits += self._search_content(data, path)
        members = _unpack(data)
        if members is None:
            if not self._search.is_allowed(blob):
                hits.append(Hit(TOO_LARGE, blob, line=1, start=0, end=0))
            return hits
        for member in members:
            hits += self._search_content(member, path)
        return hits

    def _search_content(self, data: bytes, path: str) -> Iterator[Hit]:
        valid_path = to_bytes(path).decode()
        lines_before = 0
        for start in range(0, len(data), WINDOW_BYTES):
            window = data[start : start + WINDOW_BYTES + _OVERLAP_BYTES]
            hits = self._search.find(window, valid_path)
            if b"\0" in window:
                # Without its NULs, the ASCII in UTF-16 or UTF-32 is plain again, wherever in a file it stands.
                hits += self._search.find(window.replace(b"\0", b""), valid_path)
            for hit in hits:
                if hit.start < WINDOW_BYTES:  # One that starts in the overlap belongs to the next window.
                    yield hit._replace(line=lines_before + hit.line)
            lines_before += window.count(b"\n", 0, WINDOW_BYTES)

    def _to_findings(self, found: Iterable[LocatedHit]) -> list[Finding]:
        """Make one finding for each value in each file."""
        first: dict[tuple[str, str], LocatedHit] = {}
        for located in found:
            first.setdefault((located.hit.value, located.path), located)
        self._redactor.remember(located.hit for located in first.values())
        return [self._to_finding(*located) for located in first.values()]

    def _to_finding(self, hit: Hit, path: str, place: str) -> Finding:
        name = fingerprint(hit.value)
        file = self.redact(path)
        if hit.kind == TOO_LARGE:
            detail = f"It may hide a secret. Leave it out, or the user can pass `--allow-secret {name}`."
            return Finding(id=name, title=TOO_LARGE, severity="critical", file=file, detail=detail)
        line = None
        if hit.line == _IN_FILE_NAME:
            place = "the name of the file"
        elif path:
            line = hit.line
        return Finding(
            id=name,
            title=f"Secret in {place}: {hit.kind}",
            severity="critical",
            file=file,
            line=line,
            detail=f"The value, of {len(hit.value)} characters, is not shown. Read it from the environment, or in a "
            f"test build it at run time. If it is no secret, the user can pass `--allow-secret {name}`.",
        )


def _unsent_commits(store: Store, commit: str, excluding: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the commits that a push would send, and those of their parents that the remote has already."""
    revisions = [commit, *(f"^{excluded}" for excluded in excluding)]
    unsent = []
    boundary = []
    for listed in store.git("rev-list", "--boundary", "--stdin", stdin="\n".join(revisions).encode()).split():
        if listed.startswith("-"):
            boundary.append(listed.removeprefix("-"))
        else:
            unsent.append(listed)
    return unsent, boundary


def _files_written_by(store: Store, commits: list[str]) -> Iterator[tuple[str, Entry]]:
    """Yield each file that one of the commits adds or changes. A merge is compared with each of its parents."""
    options = ("--stdin", "-r", "-z", "-m", "--root", "--no-renames", "--no-commit-id", "--diff-filter=d")
    lines = "".join(f"{commit}\n" for commit in commits)
    fields = store.git("diff-tree", *options, stdin=lines.encode()).split("\0")
    # The fields alternate between ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS" and a path.
    for change, path in zip(fields[:-1:2], fields[1::2], strict=True):
        _, mode, _, blob, _ = change.split()
        yield path, Entry(mode, blob)


def _unpack(data: bytes) -> list[bytes] | None:
    """Return the files in an archive, an empty list for any other data, or None past Kingfisher's limits."""
    from kingfisher_sdk import ScanInput, expand_archives

    for magic, suffix in _ARCHIVE_SUFFIXES.items():
        if not data.startswith(magic):
            continue
        archive = ScanInput(path=f"archive.{suffix}", data=data)
        try:
            return [member.data or b"" for member in expand_archives([archive], depth=_MAX_ARCHIVE_DEPTH)]
        except RuntimeError as error:
            if "budget" in str(error):
                return None
            # Any other error means that the file only begins like an archive.
    return []
