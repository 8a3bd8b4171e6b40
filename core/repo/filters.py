"""Turning a file into the form that the user's git would store: their filters, encodings and line endings.

The attributes, the filter programs and the scripts that those name all come from the user's checkout. An author's tree
supplies only the bytes.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from gauntlet.core.repo.checkout import LFS_POINTER
from gauntlet.core.repo.git import Git, GitError, nul_separated
from gauntlet.core.repo.store import FILE_MODE, Entry, Store
from gauntlet.core.text import one_line

LFS = "lfs"
# The attributes under which the stored form can be quite unlike the file.
RECODING = ("filter", "working-tree-encoding")
_WRONG_ENCODING = re.compile("BOM is|failed to encode|and back is not the same")

Attributes = Mapping[str, str]


class Refused(Exception):
    """A file cannot be stored safely. The text completes "The file ..."."""


def attributes_of(git: Git, paths: Iterable[str], *options: str) -> dict[str, dict[str, str]]:
    """The attributes that convert a file, other than its line endings. A path that has none maps to an empty dict."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    fields = git.fields("check-attr", "-z", "--stdin", *options, *RECODING, "ident", stdin=nul_separated(list(paths)))
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if value not in ("unspecified", "unset"):
            found[path][name] = value
    return found


class Filters:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._config = store.checkout.config

    @cached_property
    def _git(self) -> Git:
        """As typed, because Git LFS installs its pre-push hook when it first stores a file."""
        git = Git.as_typed(self._store.checkout.root).configured({"core.safecrlf": "false", "core.fsync": "committed"})
        # With no index, `check-attr` sees only the attributes that `hash-object` will see.
        return git.using(GIT_OBJECT_DIRECTORY=self._store.path / "objects", GIT_INDEX_FILE=self._store.path / "none")

    def attributes(self, paths: Iterable[str]) -> dict[str, dict[str, str]]:
        """What the user's checkout says of these paths."""
        if self._store.checkout.git_dir is None:
            return defaultdict(dict)
        return attributes_of(self._git, paths)

    def attributes_in(self, index: str, paths: Iterable[str]) -> dict[str, dict[str, str]]:
        """What the user's git would say of these paths with the tree of `index` checked out in full."""
        if self._store.checkout.git_dir is None:
            return defaultdict(dict)
        git = self._git.using(GIT_INDEX_FILE=index).configured({"core.sparseCheckout": "false", "core.fsmonitor": ""})
        return attributes_of(git, paths, "--cached")

    def converts(self, content: bytes, attributes: Attributes) -> bool:
        """Whether git might store other bytes than these. If not, there is no need to start it for this file."""
        return self._store.checkout.git_dir is not None and (bool(attributes) or b"\r\n" in content)

    def clean(self, path: str, content: bytes, attributes: Attributes) -> str:
        """Store a file as `git add` would, and return the blob's id. Raises Refused."""
        name = attributes.get("filter")
        if name and name not in self._config.cleaning_filters:
            raise Refused(f"needs the git filter {name}, which is not set up here")
        try:
            if name == LFS:
                # Given a path, Git LFS trusts the size of the user's file there, and can cut the content short.
                pointer = self._git.run("lfs", "clean", stdin=content).stdout
                return self._store.add_blob(pointer)
            strict = self._git.configured(self._config.strict_filters)
            return strict("hash-object", "-w", "--stdin", f"--path={path}", stdin=content)
        except GitError as error:
            if not _WRONG_ENCODING.search(str(error)):
                raise  # The program or the machine is at fault, and the user can mend that.
            raise Refused(f"cannot be stored by git ({one_line(str(error))})") from None

    def add_files(self, commit: str, files: Mapping[str, bytes]) -> tuple[str, dict[str, str]]:
        """The tree of `commit` with files that the engine itself writes, and why any of them was left out."""
        attributes = self.attributes(files)
        entries: dict[str, Entry | bytes] = {}
        left_out = {}
        for path, content in files.items():
            try:
                converts = self.converts(content, attributes[path])
                entries[path] = Entry(FILE_MODE, self.clean(path, content, attributes[path])) if converts else content
            except Refused as refusal:
                left_out[path] = str(refusal)
        return self._store.edited(commit, entries), left_out

    def smudge(self, path: str, blob: str) -> bytes:
        """A stored file as the user's git would check it out, decrypted if need be. Never for an agent's eyes."""
        return self._git.run("cat-file", "--filters", f"--path={path}", blob).stdout

    def hides(self, path: str, entry: Entry, name: str) -> bool:
        """Whether the stored form, which is all that agents and tests see, says little of what the file holds."""
        [stored] = self._store.read_many([entry.id])
        if name == LFS:
            return bool(LFS_POINTER.match(stored))
        if name not in self._config.filter_commands:
            return True
        stored_words = set(re.findall(rb"\w+", stored))
        real_words = set(re.findall(rb"\w+", self.smudge(path, entry.id)))
        return len(stored_words & real_words) < len(stored_words | real_words) / 2

    def hidden_files(self, commit: str) -> dict[str, str]:
        """The files of `commit` that the user's checkout decrypts and a fresh clone does not, with their filters."""
        smudging = {name for name, steps in self._config.filter_commands.items() if steps.keys() - {"clean"}} - {LFS}
        if not smudging:
            return {}
        entries = {path: entry for path, entry in self._store.entries(commit).items() if entry.is_file}
        filtered = {path: found.get("filter", "") for path, found in self.attributes(entries).items()}
        one_file_of = {name: path for path, name in filtered.items() if name in smudging}
        hiding = {name for name, path in one_file_of.items() if self.hides(path, entries[path], name)}
        return {path: name for path, name in filtered.items() if name in hiding}

    def scripts(self) -> set[str]:
        """Every word of the filters' commands, as a path from the root. Any of them may be a script in the project."""
        root = self._store.checkout.root
        commands = [command for steps in self._config.filter_commands.values() for command in steps.values()]
        words = re.findall(r"""[^\s"'=;|&()<>]+""", " ".join(commands))
        return {os.path.normpath(word.removeprefix(f"{root.as_posix()}/")).replace(os.sep, "/") for word in words}
