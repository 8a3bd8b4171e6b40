"""Masking the secrets in text and JSON data, before they are stored or shown."""

from collections.abc import Iterator, Mapping
from typing import Any

MARK = "[REDACTED]"
MAX_REMEMBERED = 500
"""Each is searched for in every string, so a flood of them would make redaction quadratic."""


def _strings(data: object) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list | tuple):
        for each in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from _strings(each)


def _replaced(data: Any, texts: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {_replaced(key, texts): _replaced(value, texts) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(_replaced(each, texts) for each in data)
    return texts.get(data, data) if isinstance(data, str) else data
