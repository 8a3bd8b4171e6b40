"""Turning a file into the form that the user's git would store: their filters, encodings and line endings.

The filter programs, the scripts that those name, and the attributes that choose them all come from the user's checkout.
An author's tree supplies only the bytes.
"""

import posixpath
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gauntlet.core.repo.git import Git, GitError, nul_separated, quoted_lines
from gauntlet.core.repo.lfs import LFS, content_id
from gauntlet.core.repo.store import FILE_MODE, Entry, Store
from gauntlet.core.text import one_line

_LINE_ENDING_ATTRIBUTES = ("text", "eol", "crlf")
_WRONG_ENCODING = re.compile("BOM is|failed to encode|and back is not the same")
_WORD_OF_COMMAND = re.compile(r"""[^\s"'=;|&()<>]+""")


class Attributes(NamedTuple):
    """The git attributes that decide how a file is stored. Each is empty if it is not set."""

    filter: str = ""
    encoding: str = ""
    ident: str = ""
    line_endings: str = ""
    """As they would be written in a .gitattributes file."""

    @property
    def recoding(self) -> tuple[str, str]:
        """Those under which the stored form can be quite unlike the file."""
        return self.filter, self.encoding

    @property
    def convert_more_than_line_endings(self) -> bool:
        return bool(self.filter or self.encoding or self.ident)


class Refused(Exception):
    """A file cannot be stored safely. The text completes "The file ..."."""


def attributes_of(git: Git, paths: Iterable[str], *options: str) -> dict[str, Attributes]:
    """Ask git for the attributes of each path."""
    names = ("filter", "working-tree-encoding", "ident", *_LINE_ENDING_ATTRIBUTES)
    fields = git.fields("check-attr", "-z", "--stdin", *options, *names, stdin=nul_separated(paths))
    values_by_path: dict[str, dict[str, str]] = defaultdict(dict)
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        values_by_path[path][name] = value
    return {path: _parse_attributes(values) for path, values in values_by_path.items()}


def _parse_attributes(values: Mapping[str, str]) -> Attributes:
    def value_of(name: str) -> str:
        return "" if values[name] in ("unspecified", "unset") else values[name]

    line_endings = []
    for name in _LINE_ENDING_ATTRIBUTES:
        spellings = {"unspecified": "", "set": name, "unset": f"-{name}"}
        line_endings.append(spellings.get(values[name], f"{name}={values[name]}"))
    return Attributes(
        value_of("filter"), value_of("working-tree-encoding"), value_of("ident"), " ".join(filter(None, line_endings))
    )


def require_same_recoding(in_tree: Attributes, in_checkout: Attributes) -> None:
    """Raise Refused unless a clone of the tree would undo what the user's checkout does to the file.

    Their checkout may be sparse, or on another branch by now, or have a rule that is not committed.
    """
    if in_tree.recoding != in_checkout.recoding:
        name = in_tree.filter or in_checkout.filter or in_tree.encoding or in_checkout.encoding
        raise Refused(f"is stored through {name} by the .gitattributes of only one of your checkout and the commit")


class Filters:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._checkout = store.checkout

    @cached_property
    def _git(self) -> Git:
        """The user's git, writing to the store. As typed, since Git LFS installs its hooks when it stores a file."""
        git = Git.as_typed(self._checkout.root).configured({"core.safecrlf": "false", "core.fsync": "committed"})
        return git.using(
            None,
            GIT_OBJECT_DIRECTORY=self._store.path / "objects",
            # With no index, `check-attr` sees only the attributes that `hash-object` will see.
            GIT_INDEX_FILE=self._store.path / "none",
            **self._checkout.filter_variables,
        )

    def attributes(self, paths: Iterable[str]) -> dict[str, Attributes]:
        """Return what the user's checkout says of these paths."""
        if self._checkout.git_dir is None:
            return dict.fromkeys(paths, Attributes())
        return attributes_of(self._git, paths)

    def attributes_in(self, index: Path | str, paths: Iterable[str]) -> dict[str, Attributes]:
        """Return what the user's git would say of these paths with the tree of `index` checked out in full."""
        if self._checkout.git_dir is None:
            return dict.fromkeys(paths, Attributes())
        git = self._git.using(GIT_INDEX_FILE=index).configured({"core.sparseCheckout": "false", "core.fsmonitor": ""})
        return attributes_of(git, paths, "--cached")

    def clean(self, path: str, content: bytes, attributes: Attributes) -> str:
        """Store one file as `git add` would, and return the blob's id. Raises Refused."""
        config = self._checkout.config
        if attributes.filter and attributes.filter not in config.cleaning_filters:
            raise Refused(f"needs the git filter {attributes.filter}, which is not set up here")
        if attributes.filter == LFS:
            # Given a path, Git LFS trusts the size of the user's file there, and can cut the content short.
            pointer = self._git.run("lfs", "clean", stdin=content).stdout
            self._store.lfs.keep(pointer)
            return self._store.add_blob(pointer)
        try:
            git = self._git.configured(config.strict_filters)
            return git("hash-object", "-w", "--stdin", f"--path={path}", stdin=content)
        except GitError as error:
            if _WRONG_ENCODING.search(str(error)):
                raise Refused(f"cannot be stored by git ({one_line(str(error))})") from None
            raise  # The program or the machine is at fault, and the user can mend that.

    def clean_plain_files(self, files: Sequence[Path], line_endings: str) -> list[str]:
        """Store files whose only attributes are these `line_endings`, with one git process. Returns the blobs' ids."""
        with tempfile.TemporaryDirectory() as scratch:
            attributes_file = Path(scratch, "attributes")
            attributes_file.write_text(f"* {line_endings}\n", "utf-8", "replace")
            autocrlf = self._checkout.config.get("core.autocrlf") or "false"
            git = self._store.git.configured({"core.attributesFile": str(attributes_file), "core.autocrlf": autocrlf})
            return git("hash-object", "-w", "--stdin-paths", stdin=quoted_lines(files)).split()

    def add_files(self, commit: str, files: Mapping[str, bytes]) -> tuple[str, dict[str, str]]:
        """Return the tree of `commit` with files that the engine itself writes, and why any of them was left out."""
        in_checkout = self.attributes(files)
        with tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            self._store.git.using(GIT_INDEX_FILE=index)("read-tree", commit)
            in_tree = self.attributes_in(index, files)
        entries: dict[str, Entry | bytes] = {}
        left_out = {}
        for path, content in files.items():
            try:
                require_same_recoding(in_tree[path], in_checkout[path])
                entries[path] = self._stored_form(path, content, in_checkout[path])
            except Refused as refusal:
                left_out[path] = str(refusal)
        return self._store.edited(commit, entries), left_out

    def _stored_form(self, path: str, content: bytes, attributes: Attributes) -> Entry | bytes:
        might_convert = attributes.convert_more_than_line_endings or b"\r\n" in content
        if self._checkout.git_dir and might_convert:
            return Entry(FILE_MODE, self.clean(path, content, attributes))
        return content

    def smudge(self, path: str, blob: str) -> bytes:
        """Return a stored file as the user's git would check it out, decrypted if need be. No agent may see this."""
        return self._git.run("cat-file", "--filters", f"--path={path}", blob).stdout

    def hides(self, path: str, entry: Entry, name: str) -> bool:
        """Whether the stored form, which is all that agents and tests see, lacks something of what the file holds.

        A filter that only tidies, or fills in keywords, leaves its own output alone and keeps most of the words.
        """
        [stored] = self._store.read_many([entry.id])
        if name == LFS:
            return content_id(stored) is not None
        if name not in self._checkout.config.cleaning_filters:
            return True
        real = self.smudge(path, entry.id)
        if real == stored:
            return False
        stored_words = set(re.findall(rb"\w+", stored))
        real_words = set(re.findall(rb"\w+", real))
        if len(stored_words & real_words) < len(stored_words | real_words) / 2:
            return True
        try:
            return self.clean(path, stored, Attributes(filter=name)) != entry.id
        except GitError:
            return True  # Some refuse to encrypt a file twice.

    def hidden_files(self, commit: str) -> dict[str, str]:
        """Find the files that the user's checkout decrypts and a fresh clone does not. Each maps to its filter."""
        smudging = self._checkout.config.smudging_filters - {LFS}
        if not smudging:
            return {}
        entries = {path: entry for path, entry in self._store.entries(commit).items() if entry.is_file}
        filter_of = {path: attributes.filter for path, attributes in self.attributes(entries).items()}
        # One file tells what kind of filter it is.
        samples = {name: path for path, name in filter_of.items() if name in smudging}
        hiding = {name for name, path in samples.items() if self.hides(path, entries[path], name)}
        return {path: name for path, name in filter_of.items() if name in hiding}

    def scripts_among(self, paths: Iterable[str]) -> list[str]:
        """List those of the paths that a filter's command names, and those beside one, which it may well load."""
        named = self._paths_in_commands()
        folders = {posixpath.dirname(script) for script in named} - {""}
        return [path for path in paths if path in named or posixpath.dirname(path) in folders]

    def _paths_in_commands(self) -> set[str]:
        root = self._checkout.root
        paths = set()
        for commands in self._checkout.config.filter_commands.values():
            for word in _WORD_OF_COMMAND.findall(" ".join(commands.values())):
                # A bare word, such as `clean`, is an argument unless the user has a file of that name.
                if "/" in word or "." in word or (root / word).is_file():
                    paths.add(posixpath.normpath(word.removeprefix(f"{root.as_posix()}/")))
        return paths
