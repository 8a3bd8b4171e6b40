"""Reading the files that users write, and writing ours so that a crash leaves no half of one."""

import json
import os
import re
import shutil
import stat
import uuid
from pathlib import Path
from typing import Any

from .status import GauntletError

MAX_TEXT_BYTES = 1_000_000


def read_text(path: Path, what: str, limit: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8 text, with any BOM dropped and line ends made plain. `what` names the file's purpose."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise GauntletError(f"Cannot read the {what} {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise GauntletError(f"The {what} {path} is not UTF-8 text.", "Save it as plain text in UTF-8.")
    if len(text) > limit:
        raise GauntletError(f"The {what} {path} is over the limit of {limit:,} characters.", "Shorten or split it.")
    return text


def read_mapping(path: Path, what: str, limit: int = MAX_TEXT_BYTES) -> dict[str, Any]:
    """Read a JSON or YAML file, by its extension, that holds keys and values."""
    text = read_text(path, what, limit)
    if is_yaml(path):
        return parse_yaml(text, f"The {what} {path}")
    try:
        return _mapping(json.loads(text, object_pairs_hook=_without_repeats), f"The {what} {path}")
    except ValueError as error:
        raise GauntletError(f"The {what} {path} is not valid JSON: {error}.", "Correct it and try again.") from None


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def parse_yaml(text: str, source: str) -> dict[str, Any]:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _without_repeats([(str(key.value), None) for key, _ in node.value])
            return super().construct_mapping(node, deep)

    try:
        return _mapping(yaml.load(text, Loader) or {}, source)
    except (yaml.YAMLError, ValueError) as error:
        problem = re.sub(r'\s*in "<unicode string>"(, line \d+, column \d+):\n.*\n *\^', r"\1", str(error))
        raise GauntletError(f"{source} is not valid YAML: {' '.join(problem.split())}.", "Correct it.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Both parsers would let the last of two equal keys win in silence."""
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice")
        mapping[key] = value
    return mapping


def _mapping(value: object, source: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise GauntletError(f"{source} must hold keys and values.", "See the examples in docs/configuration.md.")
    return value


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def inside(root: Path, name: str) -> Path:
    """The path that `name` gives under `root`. Raises ValueError if it, or a link on the way, leads out or to .git."""
    path = (root / name).resolve()
    if not path.is_relative_to(root.resolve()):
        raise ValueError(f"{name} is outside the project")
    if ".git" in (part.lower() for part in path.relative_to(root.resolve()).parts):
        raise ValueError(f"{name} is inside .git")
    return path


def remove(path: Path) -> None:
    """Delete a file, link or folder, even where git or a test made it read-only."""
    if path.is_symlink() or path.is_file():
        path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    path.chmod(stat.S_IRWXU)
    for folder, subfolders, files in os.walk(path):
        # Only Windows minds a file's own mode, and elsewhere the file may be a hard link to one that is not ours.
        for name in subfolders + files if os.name == "nt" else subfolders:
            if not (entry := Path(folder, name)).is_symlink():
                entry.chmod(stat.S_IRWXU)
    shutil.rmtree(path)
