"""The manual's examples and reference pages match the code."""

import json
import re
import shlex
import textwrap

import click
import pytest
from django.utils.text import slugify

from competition.schema import Section, parse_definition
from scoring.task import TASK_TYPES
from tallyboard.cli import main
from tests.docs.examples import CODE_BLOCKS, DOCS_DIRECTORY, ROOT, list_code_blocks

HEADER = """\
format: 1
slug: example
title: Example
phases: [{slug: dev, opens: 2027-01-01}, {slug: test, opens: 2027-02-01}]
"""
# By block title: the YAML that precedes the example in a complete definition, and the example's indentation.
YAML_CONTEXTS = {
    "tallyboard.yaml": ("", 0),
    "Top-level keys": (HEADER + "subtasks: [{slug: main, phases: {test: {}}}]\n", 0),
    "A subtask": (HEADER + "subtasks:\n  -\n", 4),
    "A subtask's phase": (HEADER + "subtasks:\n  - slug: main\n    phases:\n      test:\n", 8),
}
API_PREFIXES = {
    "PHASE": "COMPETITION/subtasks/{}/phases/{}",
    "TRACK": "COMPETITION/tracks/{}/phases/{}",
    "COMPETITION": "/competitions/{}",
}


def read_page(name):
    return (DOCS_DIRECTORY / f"{name}.md").read_text()


def list_commands():
    script = "".join(block.content for block in list_code_blocks("sh")).replace("\\\n", " ")
    return sorted(
        {line.strip() for line in re.findall(r"""(?<![\w/-])tallyboard ([^\n#|&")]*(?:"[^"\n]*"[^\n#]*)?)""", script)}
    )


def normalize_endpoint(endpoint):
    for name, path in API_PREFIXES.items():
        endpoint = endpoint.replace(name, path)
    return re.sub(r"\{\w+\}", "{}", endpoint.replace("/api/v1", ""))


def list_schema_keys(model):
    """Request bodies of the API extend some sections, with keys that the YAML file does not have."""
    sections = (subclass for subclass in model.__subclasses__() if not subclass.__module__.endswith(".api"))
    return set(model.model_fields).union(*map(list_schema_keys, sections))


def test_code_blocks_declare_their_language():
    assert {block.language for block in CODE_BLOCKS} == {"sh", "yaml", "python", "json", "text"}


@pytest.mark.parametrize("block", list_code_blocks("yaml"), ids=str)
def test_yaml_example_is_valid(block):
    prefix, indentation = YAML_CONTEXTS[block.title]
    definition = parse_definition((prefix + textwrap.indent(block.content, " " * indentation)).encode())
    assert definition.subtasks


@pytest.mark.parametrize("command_line", list_commands())
def test_command_and_its_options_exist(command_line):
    command, arguments = main, shlex.split(command_line)
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), arguments.pop(0))
    assert command
    option_names = {name for parameter in command.params for name in parameter.opts}
    assert {argument for argument in arguments if argument.startswith("--")} <= option_names


def test_api_page_lists_exactly_the_endpoints():
    documented = re.findall(r"`((?:GET|POST|PUT|PATCH|DELETE) [^`?]+)", read_page("api"))
    expected = json.loads((ROOT / "tallyboard/operation_ids.json").read_text())
    assert set(map(normalize_endpoint, documented)) == set(map(normalize_endpoint, expected))


def test_yaml_page_lists_every_key():
    assert list_schema_keys(Section) <= set(re.findall(r"`(\w+)`", read_page("tallyboard-yaml")))


@pytest.mark.parametrize("type_name", TASK_TYPES)
def test_task_types_page_lists_the_type(type_name):
    assert f"[`{type_name}`]" in read_page("task-types")


@pytest.mark.parametrize("file_name", ["README.md", "CHANGELOG.md"])
def test_links_into_the_manual_resolve(file_name):
    """Zensical validates only the links inside docs/."""
    links = re.findall(r"\]\(docs/([^)#]+)#?([^)]*)\)", (ROOT / file_name).read_text())
    assert links
    for path, anchor in links:
        assert (DOCS_DIRECTORY / path).exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", (DOCS_DIRECTORY / path).read_text(), re.MULTILINE)
            assert anchor in {slugify(heading) for heading in headings}, path
