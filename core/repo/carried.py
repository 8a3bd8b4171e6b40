"""Paths that the user hands to test runs with --carry: ignored files such as .env, and encrypted ones."""

from collections.abc import Sequence
from pathlib import Path

from gauntlet.core.repo.checkout import Checkout
from gauntlet.core.repo.filters import attributes_of
from gauntlet.core.repo.lfs import LFS
from gauntlet.core.status import GauntletError


def carried_names(checkout: Checkout, names: Sequence[str]) -> list[str]:
    """Check the names, which are from the project's folder, and return them as paths from the repository's root."""
    return [_checked(checkout, name) for name in dict.fromkeys(names)]


def tracked_under(checkout: Checkout, path: str) -> list[str]:
    if checkout.git_dir is None:
        return []
    return checkout.git.fields("ls-files", "-z", "--", f":(literal){path}")


def _checked(checkout: Checkout, name: str) -> str:
    path = Path(checkout.subfolder, name)
    if path.is_absolute() or {"..", ".git"} & set(path.parts) or not Path(name).parts:
        raise GauntletError(f"Cannot carry {name}: it is not a path inside the project.", "Name one that is.")
    if not (checkout.root / path).exists():
        raise GauntletError(f"Cannot carry {name}: {checkout.project} has no such path.", "Check the name.")
    if tracked := tracked_under(checkout, path.as_posix()):
        filters = {attributes.filter for attributes in attributes_of(checkout.git, tracked).values()}
        if filters <= {"", LFS}:
            raise GauntletError(f"Cannot carry {name}: git tracks files there.", "Name only the ignored paths.")
    return path.as_posix()
