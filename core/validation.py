"""Checks what a user wrote against a pydantic model, and turns any error into one message with its remedy."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from gauntlet.core.status import GauntletError
from gauntlet.core.text import suggest

M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], values: object, source: str) -> M:
    """Return `values` as a `model`, or raise GauntletError. `source` names where they were written."""
    try:
        result = model.model_validate(values)
    except ValidationError as error:
        raise _explain(model, error, source) from None
    _refuse_booleans_as_numbers(values, result.model_dump(), source)
    return result


def unknown_key(dotted_key: str, source: str, known: list[str]) -> GauntletError:
    """Return the error for a key that does not exist, which suggests the nearest of the `known` ones."""
    last_part = dotted_key.rpartition(".")[2]
    return GauntletError(f"Unknown key {dotted_key!r} in {source}.", suggest(last_part, known))


def _explain(model: type[BaseModel], error: ValidationError, source: str) -> GauntletError:
    """Return one error for the most telling of the problems that pydantic found."""
    problems = error.errors(include_url=False)
    # A mistyped key also makes the right one missing, and is the better thing to report.
    unknown_keys = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problem = (unknown_keys or problems)[0]

    dotted_key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if unknown_keys:
        return unknown_key(dotted_key, source, _keys_at(model, problem["loc"][:-1]))
    if problem["type"] == "missing":
        return GauntletError(f"{dotted_key} is missing from {source}.", "Add it.")
    subject = dotted_key or "The content"
    remedy = problem["msg"].removeprefix("Value error, ")
    return GauntletError(f"{subject} in {source} cannot be {problem['input']!r:.80}.", f"{remedy}.")


def _keys_at(model: Any, location: tuple[int | str, ...]) -> list[str]:
    """Return the field names of the model that lies at `location` inside `model`."""
    for part in location:
        if get_origin(model) in (dict, list):
            model = get_args(model)[-1]  # The type of its values.
        else:
            model = model.model_fields[part].annotation
        if type(None) in get_args(model):
            model = get_args(model)[0]  # The X of `X | None`.
    return list(model.model_fields)


def _refuse_booleans_as_numbers(given: object, parsed: object, source: str, location: tuple[str, ...] = ()) -> None:
    """Raise where a boolean was parsed as a number. Pydantic reads `true` as 1, so `max_retries: yes` would pass."""
    if isinstance(given, bool) and type(parsed) in (int, float):
        raise GauntletError(f"{'.'.join(location)} in {source} cannot be {given}.", "Give a number.")
    if isinstance(given, Mapping) and isinstance(parsed, Mapping):
        for key, value in given.items():
            _refuse_booleans_as_numbers(value, parsed.get(key), source, (*location, key))
    elif isinstance(given, list) and isinstance(parsed, list):
        for given_item, parsed_item in zip(given, parsed, strict=False):
            _refuse_booleans_as_numbers(given_item, parsed_item, source, location)
