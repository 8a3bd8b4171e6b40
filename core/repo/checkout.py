"""The user's own folder, and the repository that it is in."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gauntlet.core.repo.git import Git, GitError
from gauntlet.core.repo.git_config import GitConfig
from gauntlet.core.status import GauntletError

LFS_POINTER = re.compile(rb"version \S+\r?\n(?:ext-.*\n)*oid sha256:(?P<id>[0-9a-f]{64})\r?\n")


@dataclass(frozen=True)
class Checkout:
    root: Path
    subfolder: str = "."
    """Where the project is, from the root."""
    git_dir: Path | None = None
    """The folder that all of the repository's worktrees share. None outside git."""

    @classmethod
    def find(cls, path: Path) -> "Checkout":
        folder = path.expanduser().resolve()
        if not folder.is_dir():
            raise GauntletError(f"{path} is not a folder.", "Give the path of the project's folder.")
        git = Git.of_user(folder)
        try:
            found = git("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        except GitError as error:
            if "not a git repository" in str(error):
                return cls(folder)
            raise
        root, git_dir = found.split("\n")
        subfolder = folder.relative_to(Path(root).resolve()).as_posix()
        if subfolder != "." and git.maybe("check-ignore", "--quiet", ".") is not None:
            return cls(folder)  # The repository around it knows nothing of these files.
        return cls(Path(root).resolve(), subfolder, Path(git_dir))

    @property
    def project(self) -> Path:
        return self.root / self.subfolder

    @cached_property
    def git(self) -> Git:
        return Git.of_user(self.root)

    @cached_property
    def config(self) -> GitConfig:
        return GitConfig(self.git)

    def commit_of(self, ref: str) -> str | None:
        if self.git_dir is None:
            return None
        return self.git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def fetched(self, ref: str) -> str | None:
        """Like `commit_of`, for a commit that is about to be checked out."""
        if commit := self.commit_of(ref):
            self._fetch_missing_files(commit)
        return commit

    def resolve(self, ref: str) -> str:
        if commit := self.fetched(ref):
            return commit
        if self.git_dir is None or ref == "HEAD":
            raise GauntletError(
                f"{self.project} is not a git repository with a commit.",
                "Run `git init` there, commit the files, and try again.",
            )
        raise GauntletError(
            f"{ref!r} is not a commit in {self.root}.", "Check the name; a shallow clone must fetch it first."
        )

    def base(self, ref: str) -> str:
        """What a change is judged against. For a branch that has moved on, that is where HEAD left it."""
        commit = self.resolve(ref)
        name = self.git.maybe("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref) or ""
        is_branch = name.startswith(("refs/heads/", "refs/remotes/"))
        fork = is_branch and self.git.maybe("merge-base", commit, "HEAD")
        return self.resolve(fork) if fork else commit

    def fetch_history(self, commit: str, edges: list[str]) -> None:
        """Have the files of the commits at the `edges`, and of all from there to `commit`."""
        if self._is_partial():
            for edge in edges:
                self._fetch_missing_files(edge)
            # Packing asks for all the content that it needs in one request.
            self.git.run("pack-objects", "--revs", "--stdout", "-q", stdin="\n^".join([commit, *edges]).encode())

    def _is_partial(self) -> bool:
        """A partial clone fetches content as it is needed, which a repository that borrows its objects cannot do."""
        return self.git_dir is not None and any(self.git_dir.glob("objects/pack/*.promisor"))

    def _fetch_missing_files(self, commit: str) -> None:
        if self._is_partial() and self.git("rev-list", "--quiet", "--no-walk", "--objects", "--missing=print", commit):
            empty_tree = self.git("hash-object", "-t", "tree", "--stdin")
            # A diff asks for all that it needs in one request.
            if self.git.maybe("diff-tree", "-r", "--shortstat", empty_tree, commit) is None:
                raise GauntletError(
                    f"{self.root} is a partial clone, and the files of {commit[:10]} could not be fetched.",
                    "Try again when `git fetch` works there.",
                )

    def branch(self) -> str | None:
        """None when HEAD is detached."""
        ref = self.git.maybe("symbolic-ref", "--quiet", "HEAD")
        return ref.removeprefix("refs/heads/") if ref else None

    def uncommitted(self) -> list[str]:
        # The user's settings may hide either kind from `git status`.
        everything = ("--untracked-files=normal", "--ignore-submodules=none")
        return [entry[3:] for entry in self.git.fields("status", "--porcelain", "--no-renames", "-z", *everything)]

    def edited_submodules(self) -> list[str]:
        """The submodules that hold uncommitted work, each with a slash at its end."""
        if not (self.git_dir and (self.root / ".gitmodules").exists()):
            return []
        options = ("--porcelain=v2", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none", "-z")
        entries = (entry.split(" ", 8) for entry in self.git.fields("status", *options) if entry.startswith("1 "))
        # The third field is S for a submodule, then C for another commit, M for edits and U for new files.
        return [f"{entry[8]}/" for entry in entries if entry[2].startswith("S") and entry[2][2:] != ".."]

    def identity(self) -> dict[str, str]:
        """The variables that give a commit the author and committer that the user's own would have."""
        variables = {}
        for role in ("AUTHOR", "COMMITTER"):
            person = self.git.maybe("var", f"GIT_{role}_IDENT") or self._with_our_name()("var", f"GIT_{role}_IDENT")
            name, _, rest = person.partition(" <")
            variables[f"GIT_{role}_NAME"] = name
            variables[f"GIT_{role}_EMAIL"] = rest.partition(">")[0]
            if date := self.git.env.get(f"GIT_{role}_DATE"):
                variables[f"GIT_{role}_DATE"] = date
        return variables

    def _with_our_name(self) -> Git:
        """For a user whose git would refuse to commit: ours fills in what they have not set."""
        name = self.config.get("user.name") or "Gauntlet"
        email = self.config.get("user.email") or self.git.env.get("EMAIL") or "gauntlet@localhost"
        # An empty GIT_AUTHOR_NAME would win over any setting.
        without_blanks = {variable: value for variable, value in self.git.env.items() if value}
        return replace(self.git, env=without_blanks).configured({"user.name": name, "user.email": email})

    @property
    def ignore_files(self) -> list[Path]:
        """The sources of ignore rules that are not in the tree. A later one wins."""
        files = [self.config.global_ignore_file]
        if self.git_dir:
            files.append(self.git_dir / "info/exclude")
        return [file for file in files if os.access(file, os.R_OK) and file.is_file()]

    @property
    def lfs_folder(self) -> Path | None:
        """Where Git LFS keeps the content that the user has fetched, if there is any."""
        if self.git_dir is None:
            return None
        folder = self.git_dir / (self.config.get("lfs.storage") or "lfs") / "objects"
        return folder if folder.is_dir() else None

    def lfs_content(self, pointer: bytes) -> Path | None:
        """The file that a Git LFS pointer stands for, if this is one and the user has its content."""
        match = LFS_POINTER.match(pointer)
        if not (match and self.lfs_folder):
            return None
        name = match["id"].decode()
        file = self.lfs_folder / name[:2] / name[2:4] / name
        return file if file.is_file() else None
