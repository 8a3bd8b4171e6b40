"""What the user has allowed through the sandbox, kept in per-user state, where no repository can add to it."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from gauntlet.core import files, paths
from gauntlet.core.sandbox.policy import grantable, unavailable_because
from gauntlet.core.settings import SandboxSettings
from gauntlet.core.status import GauntletError


def with_grants(settings: SandboxSettings, repository: Path, new: SandboxSettings | None) -> SandboxSettings:
    """Remember what `new` allows for this repository, and return `settings` with all that is remembered."""
    file = _file_for(repository)
    remembered = _read(file)
    if new:
        if not all(re.fullmatch(r"\w+", name) for name in new.variables):  # Not shown or stored: it may be the value.
            raise GauntletError("--allow-variable takes only a name.", "Export the variable, and pass its name alone.")
        # A relative path must mean the same when the next run starts from another folder.
        absolute = new.model_copy(update={"paths": [_existing(path) for path in new.paths]})
        if (widened := _widen(remembered, absolute)) != remembered:
            files.write_atomically(file, widened.model_dump_json(indent=2, exclude_defaults=True))
            remembered = widened
    return _widen(settings, remembered)


def forget_grants(repository: Path) -> None:
    _file_for(repository).unlink(missing_ok=True)


def settle(settings: SandboxSettings, ask: Callable[[str], bool] | None) -> SandboxSettings:
    """Where no sandbox can be had, go on without one only if the user says so, now or once before."""
    if not settings.enabled or not (problem := unavailable_because()):
        return settings
    consent = paths.state_folder() / "no-sandbox"
    if not consent.exists():
        question = "Without one, code written by models runs with all your rights. Go on, now and from now on?"
        if ask is None or not ask(f"{problem}\n{question}"):
            raise GauntletError(problem, "To run code written by models with all your rights, pass --no-sandbox.")
        files.write_atomically(
            consent, "Gauntlet goes on where no sandbox works. Delete this file to be asked again.\n"
        )
    return settings.model_copy(update={"enabled": False})


def _file_for(repository: Path) -> Path:
    key = hashlib.sha256(os.fsencode(os.path.normcase(repository.resolve()))).hexdigest()[:32]
    return paths.state_folder() / "grants" / f"{key}.json"


def _read(file: Path) -> SandboxSettings:
    try:
        return SandboxSettings.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return SandboxSettings(enabled=True)
    except ValidationError:
        raise GauntletError(f"The sandbox grants in {file} are damaged.", "Delete the file.") from None


def _existing(name: str) -> str:
    path = grantable(name)
    if not path.exists():
        raise GauntletError(f"Cannot allow {name}: there is no such file or folder.", "Check the path.")
    return str(path)


def _widen(settings: SandboxSettings, more: SandboxSettings) -> SandboxSettings:
    allowed = {
        "paths": sorted({*settings.paths, *more.paths}),
        "variables": sorted({*settings.variables, *more.variables}),
        "ports": sorted({*settings.ports, *more.ports}),
        "network": settings.network or more.network,
    }
    return settings.model_copy(update=allowed)
