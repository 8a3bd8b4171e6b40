"""Settings in layers: the shipped file, the user's, `--config`, then flags."""

from collections.abc import Mapping
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from gauntlet.core.files import is_yaml, read_mapping
from gauntlet.core.paths import SHIPPED, config_folder
from gauntlet.core.settings import QualitySettings, Settings, VerifySettings
from gauntlet.core.status import GauntletError
from gauntlet.core.text import suggest
from gauntlet.core.validation import unknown_key
from gauntlet.core.validation import validated as validated

Layer = Mapping[str, Any]
_LISTS_THAT_ADD_UP = ("verify.carry", "secrets.allow")


def load_settings(*layers: Path | Layer) -> Settings:
    """Each layer is a file, or values in the shape of config.json. Later ones win."""
    settings = _stacked(*layers)
    _check_names(settings)
    return settings


def _stacked(*layers: Path | Layer) -> Settings:
    user_file = config_folder() / "config.json"
    values: dict[str, Any] = {}
    for layer in (SHIPPED / "config.json", *([user_file] if user_file.exists() else []), *layers):
        values = merged(values, read_layer(layer) if isinstance(layer, Path) else layer)
        # Checked layer by layer, so that the message names the file at fault.
        settings = validated(Settings, values, str(layer) if isinstance(layer, Path) else "the options")
    return settings


def lists_added_up(*layers: Path | Layer) -> Layer:
    """A layer to put on top, so that the last layer's lists add to those below it. An empty list still clears."""
    below = _stacked(*layers[:-1])
    above = _stacked(*layers)
    result: dict[str, Any] = {}
    for key in _LISTS_THAT_ADD_UP:
        old = attrgetter(key)(below)
        new = attrgetter(key)(above)
        if old and new and old != new:
            result = merged(result, nested(key, list(dict.fromkeys([*old, *new]))))
    return result


def nested(key: str, value: object) -> dict[str, Any]:
    """A layer that sets one key, which is written with dots between its levels."""
    first, _, rest = key.partition(".")
    return {first: nested(rest, value) if rest else value}


@cache
def known_roles() -> list[str]:
    """A role exists by having a route in the shipped settings."""
    return list(read_layer(SHIPPED / "config.json")["roles"])


def config_schema() -> dict[str, Any]:
    """The JSON Schema of a config file. A file is only one layer, so no key is required of it."""
    schema = Settings.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        section.pop("required", None)
    schema["properties"]["roles"]["propertyNames"] = {"enum": known_roles()}
    schema["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def merged(lower: Layer, upper: Layer) -> dict[str, Any]:
    result = dict(lower)
    for key, value in upper.items():
        both_nest = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_nest else value
    return result


def read_layer(path: Path) -> Layer:
    values = read_mapping(path, "config file")
    values.pop("$schema", None)
    return _from_pipeline_yaml(values, path) if is_yaml(path) else values


def _from_pipeline_yaml(values: Layer, path: Path) -> Layer:
    """The file comes with a repository, so it reaches only these two sections: never the sandbox or the runtimes."""
    sections = dict.fromkeys(VerifySettings.model_fields, "verify")
    sections |= dict.fromkeys(QualitySettings.model_fields, "quality")
    layer: dict[str, dict[str, Any]] = {"verify": {}, "quality": {}}
    for key, value in values.items():
        if key not in sections:
            raise unknown_key(str(key), str(path), list(sections))
        if value is not None:
            layer[sections[key]][key] = value
    return layer


def _check_names(settings: Settings) -> None:
    for name in settings.roles.keys() - known_roles():
        raise GauntletError(f"Unknown role {name!r} in the settings.", suggest(name, known_roles()))
    if settings.profile not in settings.profiles:
        raise GauntletError(f"Unknown profile {settings.profile!r}.", suggest(settings.profile, settings.profiles))
    named = [role.runtime for role in settings.roles.values()] + settings.profiles[settings.profile]
    for name in named + [runtime.fallback for runtime in settings.runtimes.values() if runtime.fallback]:
        if name not in settings.runtimes:
            raise GauntletError(f"Unknown runtime {name!r} in the settings.", suggest(name, settings.runtimes))
