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

    def resolve(self, ref: str) -> str:
        if commit := self.commit_of(ref):
            return commit
        if self.git_dir is None or ref == "HEAD":
            raise GauntletError(
                f"{self.project} is not a git repository with a commit.",
                "Run `git init` there, commit the files, and try again.",
            )
        raise GauntletError(
            f"{ref!r} is not a commit in {self.root}.", "Check the name; a shallow clone must fetch it first."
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
