"""Checks what a user wrote against a model, and words the refusal."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from gauntlet.core.status import GauntletError
from gauntlet.core.text import suggest

M = TypeVar("M", bound=BaseModel)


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
        return unknown_key(where, source, _keys_at(model, fault["loc"][:-1]))
    if fault["type"] == "missing":
        return GauntletError(f"{where} is missing from {source}.", "Add it.")
    problem = fault["msg"].removeprefix("Value error, ")
    return GauntletError(f"{where or 'The content'} in {source} cannot be {fault['input']!r:.80}.", f"{problem}.")


def unknown_key(where: str, source: str, known: list[str]) -> GauntletError:
    return GauntletError(f"Unknown key {where!r} in {source}.", suggest(where.rpartition(".")[2], known))


def _keys_at(model: Any, location: tuple[int | str, ...]) -> list[str]:
    for part in location:
        model = get_args(model)[-1] if get_origin(model) in (dict, list) else model.model_fields[part].annotation
        if type(None) in get_args(model):
            model = get_args(model)[0]
    return list(model.model_fields)
