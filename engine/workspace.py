"""A new project's folder: a git repository under ./workspace."""

import itertools
import re
import unicodedata
from pathlib import Path

from ..core.checkout import Checkout
from ..core.git import Git
from ..core.status import GauntletError
from ..delivery.artifacts import ARTIFACTS
from ..delivery.gitignore import new_project_gitignore

BRANCH = "main"
_FILLER = re.compile("an?|the|build|create|make|write|me|please|in|with|for|that|to|of")
_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def choose_workspace(parent: Path, name: str | None, hint: str) -> Path:
    """A folder that is free. Without a `name`, one is made from the first words of `hint`."""
    if name is None:
        names = (f"{slug(hint)}-{number}".removesuffix("-1") for number in itertools.count(1))
        return next(parent / each for each in names if not (parent / each).exists())
    if not re.fullmatch(r"\w([\w. -]{0,78}\w)?", name) or _RESERVED_ON_WINDOWS.match(name):
        raise GauntletError(
            f"{name!r} cannot name a folder in {parent}.", "Use up to 80 letters, digits, dots, dashes and underscores."
        )
    path = parent / name
    if path.is_symlink() or (path.exists() and (path.is_file() or any(path.iterdir()))):
        raise GauntletError(f"{path} exists already.", f"Choose another --name, or go on with --resume {path}.")
    return path


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text[:500]).encode("ascii", "ignore").decode().lower()
    words = [word[:20] for word in re.findall(r"[a-z0-9]+", plain) if not _FILLER.fullmatch(word)]
    return "-".join(words[:3]) or "project"


def create_workspace(path: Path) -> Checkout:
    try:
        (path / ".git").mkdir(parents=True)  # Of two builds that chose this name at once, one fails here.
    except FileExistsError:
        raise GauntletError(f"{path} exists already.", "Choose another --name.") from None
    git = Git.of_user(path)
    git("init", "--quiet", "--template=", f"--initial-branch={BRANCH}")
    checkout = Checkout(path.resolve(), git_dir=path.resolve() / ".git")
    ignored = new_project_gitignore() + "\n# Gauntlet's reports\n" + "".join(f"/tasks/{name}\n" for name in ARTIFACTS)
    # The second copy still holds if a coder rewrites the first.
    for file in (path / ".gitignore", path / ".git/info/exclude"):
        file.parent.mkdir(exist_ok=True)
        file.write_text(ignored, encoding="utf-8", newline="\n")
    git("add", "--force", ".gitignore")
    git.using(None, **checkout.identity())("commit", "--quiet", "--no-gpg-sign", "--message", "Start the project")
    return checkout
