"""Answer types as the JSON Schema that providers accept."""

import inspect

import jsonschema
import pytest

from gauntlet.core.records import answers
from gauntlet.runtimes.schemas import schema_of

ANSWER_TYPES = [
    kind for _, kind in inspect.getmembers(answers, inspect.isclass) if issubclass(kind, answers.AnswerModel)
]


def nodes(schema):
    """Yield a schema, and every schema inside it."""
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    if "items" in schema:
        children.append(schema["items"])
    for child in children:
        yield from nodes(child)


@pytest.mark.parametrize("kind", ANSWER_TYPES)
def test_schemas_keep_to_what_strict_modes_accept(kind):
    schema = schema_of(kind)
    jsonschema.Draft7Validator.check_schema(schema)
    allowed = {"title", "type", "description", "enum", "anyOf", "items", "properties", "required"}
    for node in nodes(schema):
        assert node.keys() - allowed <= {"additionalProperties"}
        if node.get("type") == "object":
            assert node["required"] == list(node["properties"])
            assert node["additionalProperties"] is False
    assert sum("anyOf" in node for node in nodes(schema)) <= 16  # Anthropic's limit on unions.


def test_a_schema_keeps_every_field_and_explains_its_bounds():
    task = answers.Task(id="T1", title="Add")
    plan = answers.Plan(
        requirements=[{"id": "R1", "text": "Adds."}], tasks=[task.model_copy(update={"covers": ["R1"]})]
    )
    jsonschema.validate(plan.model_dump(), schema_of(answers.Plan))
    fields = schema_of(answers.Task)["properties"]
    assert fields.keys() == answers.Task.model_fields.keys()
    assert "pattern" in fields["id"]["description"]
