"""Loads YAML with limits on size, depth and alias expansion."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import yaml

from scoring.errors import UserError
from scoring.task import MEGABYTE

MAX_BYTES = MEGABYTE
MAX_DEPTH = 30
MAX_VALUES = 50_000  # after alias expansion
MAX_DIGITS = 100


@dataclass
class NodeSize:
    values: int = 1
    characters: int = 0
    depth: int = 0


class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Keeps scalars such as `010`, `1.10` and `no` as typed. The schema converts those that are not text fields."""

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> Any:
        values = super().construct_sequence(node, deep)
        pairs = zip(node.value, values, strict=True)
        return [child.value or None if value is None else value for child, value in pairs]  # `null` can be a label

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Convert the built-in exceptions that PyYAML propagates, as for February 30, to YAML errors."""
        if isinstance(node, yaml.ScalarNode) and node.tag.endswith(":value"):  # a bare `=`
            return node.value
        try:
            if node.tag.endswith((":int", ":float")) and len(node.value) > MAX_DIGITS:
                raise ValueError
            value = super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError, TypeError) as error:
            kind = node.tag.rpartition(":")[2].replace("timestamp", "date").replace("int", "number")
            raise build_yaml_error(node, f"{str(node.value)[:40]} is not a possible {kind}") from error
        is_altered = type(value) in (int, float) and str(value) != node.value
        return node.value if is_altered or type(value) in (bool, date) else value


def load_yaml(content: bytes, name: str) -> Any:
    if len(content) > MAX_BYTES:
        raise UserError(f"{name} is larger than {MAX_BYTES // MEGABYTE} MB. Keep long texts in files of their own.")
    try:
        validate_size(content)
        return yaml.load(content, Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if b"\n\t" in content else ""
        raise UserError(f"{name} is not valid YAML: {line}{error.problem}.{hint}") from error
    except yaml.YAMLError as error:
        raise UserError(f"{name} is not plain UTF-8 text. Save it as UTF-8.") from error


def find_duplicate_keys(content: bytes) -> list[str]:
    """List the keys that a later duplicate overrides. `load_yaml` must have accepted `content`."""
    duplicates, stack = set(), [yaml.compose(content, Loader)]
    while stack:
        node = stack.pop()
        if isinstance(node, yaml.SequenceNode):
            stack += node.value
        elif isinstance(node, yaml.MappingNode):
            stack += [value for _, value in node.value]
            keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
            last_keys = {key.value: key for key in keys}
            duplicates |= {(key.start_mark.line + 1, key.value) for key in keys if last_keys[key.value] is not key}
    return [f"{key} in line {line}" for line, key in sorted(duplicates)]


def validate_size(content: bytes) -> None:
    """Check the limits on the parser's event stream, before any object is constructed."""
    anchors: dict[str | None, NodeSize] = {}
    stack: list[tuple[str | None, NodeSize]] = [(None, NodeSize())]
    for event in yaml.parse(content, Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            anchors.pop(event.anchor, None)
            stack.append((event.anchor, NodeSize()))
            child_size = NodeSize(values=0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, child_size = stack.pop()
            anchors[anchor] = child_size
        elif isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise build_yaml_error(event, "a text holds a null character")
            child_size = anchors[event.anchor] = NodeSize(characters=len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise build_yaml_error(event, f"the alias *{event.anchor} names nothing that ends before it")
            child_size = anchors[event.anchor]
        else:
            continue
        parent_size = stack[-1][1]
        parent_size.values += child_size.values
        parent_size.characters += child_size.characters
        parent_size.depth = max(parent_size.depth, child_size.depth + 1)
        if len(stack) + child_size.depth > MAX_DEPTH:
            raise build_yaml_error(event, f"it is nested more than {MAX_DEPTH} levels deep")
        if parent_size.values > MAX_VALUES or parent_size.characters > MAX_BYTES:
            problem = f"with its aliases written out, it has more than {MAX_VALUES:,} values or 1 MB"
            raise build_yaml_error(event, problem)


def build_yaml_error(source: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=source.start_mark)
