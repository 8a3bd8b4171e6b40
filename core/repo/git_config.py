"""The user's git configuration, as their own git reads it in their checkout."""

import os
import re
from collections import defaultdict
from pathlib import Path

from gauntlet.core.repo.git import Git

_FILTER_COMMAND = re.compile(r"filter\.(?P<name>.+)\.(?P<step>clean|smudge|process)")


class GitConfig:
    def __init__(self, git: Git) -> None:
        self._root = git.cwd
        self._values: dict[str, str] = {}
        self._inherited_by_clones: dict[str, str] = {}
        fields = git.fields("config", "--list", "--show-scope", "-z")
        for scope, entry in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = entry.partition("\n")
            self._values[key] = value if has_value else "true"
            if scope not in ("local", "worktree"):
                self._inherited_by_clones[key] = self._values[key]

    def get(self, key: str) -> str:
        """The value of a key, given in lower case. Empty if it is not set."""
        return self._values.get(key, "")

    @property
    def global_ignore_file(self) -> Path:
        return self._file(self._values.get("core.excludesfile"), default="ignore")

    @property
    def checkout_settings(self) -> dict[str, str]:
        """The settings that shape the files of a fresh clone of the user's. None of them starts a program."""
        inherited = self._inherited_by_clones
        settings: dict[str, str] = {key: inherited[key] for key in ("core.autocrlf", "core.eol") if key in inherited}
        attributes = self._file(inherited.get("core.attributesfile"), default="attributes")
        if os.access(attributes, os.R_OK) and attributes.is_file():
            settings["core.attributesfile"] = str(attributes)
        return settings

    @property
    def filter_commands(self) -> dict[str, dict[str, str]]:
        """For each filter that is set up, its `clean`, `smudge` and `process` commands."""
        filters: dict[str, dict[str, str]] = defaultdict(dict)
        for key, command in self._values.items():
            if command and (match := _FILTER_COMMAND.fullmatch(key)):
                filters[match["name"]][match["step"]] = command
        return dict(filters)

    @property
    def cleaning_filters(self) -> set[str]:
        """The filters that can turn a file into its stored form."""
        return {name for name, commands in self.filter_commands.items() if commands.keys() & {"clean", "process"}}

    @property
    def smudging_filters(self) -> set[str]:
        """The filters that can turn a stored form back into the file."""
        return {name for name, commands in self.filter_commands.items() if commands.keys() & {"smudge", "process"}}

    @property
    def strict_filters(self) -> dict[str, str]:
        """Settings under which a filter that fails is an error. By default, git would store the file unfiltered."""
        return {f"filter.{name}.required": "true" for name in self.cleaning_filters}

    def _file(self, configured: str | None, default: str) -> Path:
        if configured is None:
            return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", default)
        return self._root / os.path.expanduser(configured)  # noqa: PTH111 - Path's raises for an unknown user
