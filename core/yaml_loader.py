"""Parses YAML that someone else wrote, within limits on nesting and on what its aliases stand for."""

import re
from typing import Any

import yaml

from gauntlet.core.documents import MAX_DEPTH, TOO_DEEP, within_depth

SIZE_OF_A_VALUE = 10
"""What each value counts for beside its text, so that many tiny values reach the limit too."""

_TEXT = "tag:yaml.org,2002:str"
_INTEGER = "tag:yaml.org,2002:int"
_FLOAT = "tag:yaml.org,2002:float"
_MERGE = "tag:yaml.org,2002:merge"

# How PyYAML gives a place: `in "<unicode string>", line 2, column 5:`, then that line, then a caret under it.
_PLACE_WITH_EXCERPT = re.compile(r'\s*in "<unicode string>"(, line \d+, column \d+):\n.*\n *\^')
_LEADING_ZEROS = re.compile(r"^([-+]?)[0_]+(?=\d)")  # -007


def load_yaml(text: str, alias_limit: int) -> Any:
    """Parse one document, whose aliases may repeat up to `alias_limit` characters. Raises ValueError."""
    try:
        return within_depth(_Loader(text, alias_limit).get_single_data)
    except yaml.YAMLError as error:
        problem = _PLACE_WITH_EXCERPT.sub(r"\1", str(error))
        raise ValueError(" ".join(problem.split())) from None
    except (LookupError, AttributeError, TypeError):
        # PyYAML does not check a value against an explicit tag, as in `!!bool maybe`.
        raise ValueError("a value does not fit its !! tag") from None


class _Loader(yaml.SafeLoader):
    """A loader that checks each node as it is read, before any alias is spelled out or any mapping is merged."""

    def __init__(self, text: str, alias_limit: int) -> None:
        super().__init__(text)
        self._alias_limit = alias_limit
        self._repeated_characters = 0
        self._depth = 0
        self._sizes: dict[yaml.Node, int] = {}
        """What an alias of each finished node would repeat."""

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        if self._depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        is_alias = self.check_event(yaml.AliasEvent)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        assert node
        if is_alias:
            self._count_alias(node)
            return node
        if isinstance(node, yaml.MappingNode):
            _check_keys(node)
        elif isinstance(node, yaml.ScalarNode) and index is not None:  # A key has no index.
            _read_number_as_typed(node)
        self._sizes[node] = SIZE_OF_A_VALUE + self._size_of_content(node)
        return node

    def _count_alias(self, node: yaml.Node) -> None:
        if node not in self._sizes:  # It is still being read, so the alias is inside it.
            raise ValueError(f"the anchor on line {node.start_mark.line + 1} holds an alias of itself")
        self._repeated_characters += self._sizes[node]
        if self._repeated_characters > self._alias_limit:
            raise ValueError(f"its aliases repeat more than the limit of {self._alias_limit:,} characters")

    def _size_of_content(self, node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            return sum(self._sizes[key] + self._sizes[value] for key, value in node.value)
        if isinstance(node, yaml.SequenceNode):
            return sum(self._sizes[item] for item in node.value)
        return len(node.value)


def _check_keys(mapping: yaml.MappingNode) -> None:
    """Make every key text, and refuse one that is given twice, of which PyYAML would keep only the last."""
    seen = set()
    for key, _ in mapping.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"the key on line {line} is not text")
        if key.value in seen:
            raise ValueError(f"the key {key.value!r:.80} is given twice, the second time on line {line}")
        seen.add(key.value)
        if key.tag != _MERGE:
            key.tag = _TEXT


def _read_number_as_typed(node: yaml.ScalarNode) -> None:
    """Read a number by the rules of YAML 1.2. PyYAML follows 1.1, in which 010 is 8 and 1:30 is 90."""
    if node.tag in (_INTEGER, _FLOAT) and ":" in node.value:
        node.tag = _TEXT
    elif node.tag == _INTEGER:
        node.value = _LEADING_ZEROS.sub(r"\1", node.value)
