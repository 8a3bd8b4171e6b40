"""Settings in layers: the shipped file, the user's, `--config`, then flags."""

from collections.abc import Mapping
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from gauntlet.core.files import is_yaml, read_mapping
from gauntlet.core.paths import SHIPPED, config_folder
from gauntlet.core.settings import QualitySettings, Settings, VerifySettings
from gauntlet.core.status import GauntletError
from gauntlet.core.text import suggest

Layer = Mapping[str, Any]
M = TypeVar("M", bound=BaseModel)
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


def validated(model: type[M], values: object, source: str) -> M:
    """Validate what a user wrote, turning the first fault into one message with its remedy."""
    try:
        result = model.model_validate(values)
    except ValidationError as error:
        raise _refusal(model, error, source) from None
    _refuse_switches_as_numbers(values, result.model_dump(), source)
    return result


def _refuse_switches_as_numbers(given: object, read: object, source: str, at: tuple[str, ...] = ()) -> None:
    """Pydantic reads `true` as 1 where it wants a number, so `max_retries: yes` would pass."""
    if isinstance(given, bool) and type(read) in (int, float):
        raise GauntletError(f"{'.'.join(at)} in {source} cannot be {given}.", "Give a number.")
    if isinstance(given, Mapping) and isinstance(read, Mapping):
        for key, value in given.items():
            _refuse_switches_as_numbers(value, read.get(key), source, (*at, key))
    elif isinstance(given, list) and isinstance(read, list):
        for given_item, read_item in zip(given, read, strict=False):
            _refuse_switches_as_numbers(given_item, read_item, source, at)


def _refusal(model: type[BaseModel], error: ValidationError, source: str) -> GauntletError:
    # A mistyped key also makes the right one missing, and is the better thing to report.
    fault = min(error.errors(include_url=False), key=lambda fault: fault["type"] != "extra_forbidden")
    where = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "extra_forbidden":
        return _unknown_key(where, source, _keys_at(model, fault["loc"][:-1]))
    if fault["type"] == "missing":
        return GauntletError(f"{where} is missing from {source}.", "Add it.")
    problem = fault["msg"].removeprefix("Value error, ")
    return GauntletError(f"{where or 'The content'} in {source} cannot be {fault['input']!r:.80}.", f"{problem}.")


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
            raise _unknown_key(str(key), str(path), list(sections))
        if value is not None:
            layer[sections[key]][key] = value
    return layer


def _unknown_key(where: str, source: str, known: list[str]) -> GauntletError:
    return GauntletError(f"Unknown key {where!r} in {source}.", suggest(where.rpartition(".")[2], known))


def _keys_at(model: Any, location: tuple[int | str, ...]) -> list[str]:
    for part in location:
        model = get_args(model)[-1] if get_origin(model) in (dict, list) else model.model_fields[part].annotation
        if type(None) in get_args(model):
            model = get_args(model)[0]
    return list(model.model_fields)


def _check_names(settings: Settings) -> None:
    for name in settings.roles.keys() - known_roles():
        raise GauntletError(f"Unknown role {name!r} in the settings.", suggest(name, known_roles()))
    if settings.profile not in settings.profiles:
        raise GauntletError(f"Unknown profile {settings.profile!r}.", suggest(settings.profile, settings.profiles))
    named = [role.runtime for role in settings.roles.values()] + settings.profiles[settings.profile]
    for name in named + [runtime.fallback for runtime in settings.runtimes.values() if runtime.fallback]:
        if name not in settings.runtimes:
            raise GauntletError(f"Unknown runtime {name!r} in the settings.", suggest(name, settings.runtimes))
