"""Answer types as JSON Schema that providers accept, and answers as JSON data."""

import re
from functools import cache
from typing import Any

from pydantic import BaseModel

from gauntlet.core.documents import parse_json

Json = dict[str, Any]

_KEPT = ("type", "enum", "description")
_SHAPE = (*_KEPT, "properties", "required", "items", "anyOf", "title", "default", "additionalProperties", "$defs")


@cache
def schema_of(model: type[BaseModel], strict: bool = True) -> Json:
    """Only what the grammars of Anthropic, OpenAI and local servers all take: no references, defaults or bounds.

    `strict` makes every field required, which OpenAI demands and which avoids Anthropic's limit on optional ones.
    """
    full = model.model_json_schema()

    def plain(node: Json) -> Json:
        if reference := node.get("$ref"):
            return plain(full["$defs"][reference.rpartition("/")[2]] | {k: v for k, v in node.items() if k != "$ref"})
        result = {key: node[key] for key in _KEPT if key in node}
        if bounds := [f"{key}: {value}" for key, value in node.items() if key not in _SHAPE]:
            result["description"] = f"{node.get('description', '')} ({', '.join(bounds)})".strip()
        if "anyOf" in node:
            result["anyOf"] = [plain(option) for option in node["anyOf"]]
        if "items" in node:
            result["items"] = plain(node["items"])
        if "properties" in node:
            result["properties"] = {name: plain(field) for name, field in node["properties"].items()}
            result["required"] = list(node["properties"]) if strict else node.get("required", [])
            result["additionalProperties"] = False
        return result

    return {"title": model.__name__} | plain(full)


def parsed(text: str | None) -> object:
    """The JSON in a model's last message, or else the message as it came."""
    fenced = re.fullmatch(r"```(?:json)?(.*)```", (text or "").strip(), re.DOTALL)
    try:
        return parse_json(fenced[1] if fenced else text or "")
    except ValueError:
        return text
