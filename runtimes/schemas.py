"""Turns answer types into JSON Schema that providers accept, and answers into JSON data.

The plugin's hooks import this before every tool call, so it imports nothing that is slow to load.
"""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from gauntlet.core.documents import parse_json

if TYPE_CHECKING:
    from pydantic import BaseModel

Json = dict[str, Any]

_COPIED_KEYWORDS = ("type", "enum", "description")
_REBUILT_KEYWORDS = ("properties", "required", "items", "anyOf", "additionalProperties")
_DROPPED_KEYWORDS = ("title", "default", "$defs")
# Any other keyword is a bound, such as `minimum` or `pattern`.
_NOT_BOUNDS = (*_COPIED_KEYWORDS, *_REBUILT_KEYWORDS, *_DROPPED_KEYWORDS)

# ```json {"verdict": "APPROVE"} ```
_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


@cache
def schema_of(model: "type[BaseModel]", strict: bool = True) -> Json:
    """Return a model's schema with no references, defaults or bounds, so that every provider's grammar takes it.

    `strict` makes every field required, which OpenAI demands and which avoids Anthropic's limit on optional ones.
    """
    schema = model.model_json_schema()
    return {"title": model.__name__} | _simplify(schema, schema.get("$defs", {}), strict)


def parsed(text: str | None) -> object:
    """Return the JSON in a text, with or without a code fence. A text that is not JSON comes back as it is."""
    document = text or ""
    if fenced := _CODE_FENCE.fullmatch(document.strip()):
        document = fenced[1]
    try:
        return parse_json(document)
    except ValueError:
        return text


def _simplify(node: Json, definitions: Json, strict: bool) -> Json:
    node = _resolve_reference(node, definitions)
    simple = {keyword: node[keyword] for keyword in _COPIED_KEYWORDS if keyword in node}
    # The grammar cannot enforce a bound, so the model is told of it in words.
    bounds = [f"{keyword}: {value}" for keyword, value in node.items() if keyword not in _NOT_BOUNDS]
    if bounds:
        simple["description"] = f"{node.get('description', '')} ({', '.join(bounds)})".strip()
    if "anyOf" in node:
        simple["anyOf"] = [_simplify(option, definitions, strict) for option in node["anyOf"]]
    if "items" in node:
        simple["items"] = _simplify(node["items"], definitions, strict)
    if "properties" in node:
        fields = node["properties"]
        simple["properties"] = {name: _simplify(field, definitions, strict) for name, field in fields.items()}
        simple["required"] = list(fields) if strict else node.get("required", [])
        simple["additionalProperties"] = False
    return simple


def _resolve_reference(node: Json, definitions: Json) -> Json:
    """Put the definition in place of a `$ref`. Keywords beside the reference, such as a description, win."""
    while "$ref" in node:
        beside = dict(node)
        name = beside.pop("$ref").rpartition("/")[2]
        node = definitions[name] | beside
    return node
