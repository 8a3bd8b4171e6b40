"""The user's own folder, and the repository that it is in."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .git import Git, GitError
from .status import GauntletError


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
        return [entry[3:] for entry in self.git.fields("status", "--porcelain", "--no-renames", "-z")]

    def identity(self) -> dict[str, str]:
        """The variables that sign a commit with the user's name, or with ours if they have set none."""
        name, email = (self.git.maybe("config", f"user.{key}") for key in ("name", "email"))
        values = {"NAME": name or "Gauntlet", "EMAIL": email or "gauntlet@localhost"}
        return {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in values.items()}
