import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baselines.common.files import read_headerless_rows, read_records
from scoring.errors import InvalidFile


def read_cells(path):
    return [row.cells for row in read_records(path, ["text", "label"])]


@pytest.mark.parametrize(
    "content",
    [
        "text,label\nhello,1\n",
        "\ufeffLabel;Text\r\n1;hello\r\n;\r\n",
        "Exported posts\n\nid\ttext\tlabel\n7\thello\t1",
        '"text", "label"\n"hello", "1"\n',
        '\n{"Text": "hello\\ud83d", "label": 1, "more": {}}\n\n',
    ],
)
def test_record_formats_parse_identically(tmp_path, content):
    (tmp_path / "posts").write_bytes(content.encode())
    (tmp_path / "posts.gz").write_bytes(gzip.compress(content.encode()))
    assert read_cells(tmp_path / "posts") == read_cells(tmp_path / "posts.gz") == [["hello", "1"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "header names text, label"),
        (b"text,label\na,1\nb,c,1\n", "line 3: this row has 3 columns"),
        (b'text,label\n"open,1\nb,1\n', "quotes"),
        (b'{"text": "a", "label": 1}\n{"text": ', "line 2: this is not a JSON object"),
        (b'{"body": "a"}', "The fields are: body"),
        (b"text,label\ncaf\xe9,1", "not UTF-8"),
    ],
)
def test_invalid_file_error_states_cause(tmp_path, content, message):
    (tmp_path / "posts").write_bytes(content)
    with pytest.raises(InvalidFile, match=message):
        read_cells(tmp_path / "posts")


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.text('ab ,;"\t\n😀'), max_size=5), st.sampled_from(",;\t"))
def test_table_and_json_lines_parse_identically(tmp_path_factory, texts, separator):
    rows = [[f"<{text}>", "1"] for text in [*texts, "last"]]
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([["text", "label"], *rows])
    path = tmp_path_factory.mktemp("posts") / "posts"
    for content in (table.getvalue(), "\n".join(json.dumps({"text": text, "label": 1}) for text, _ in rows)):
        path.write_bytes(content.encode())
        assert read_cells(path) == rows


@pytest.mark.parametrize(
    "content",
    [
        "a, b\t🐶\nc\t🐱\n".encode("utf-16"),
        "My pairs\t\r\n\r\nPhrase\tEmoji\r\na, b\t🐶\r\nc\t🐱".encode(),
        '"a, b",🐶\nc,🐱\n'.encode(),
        "a, b;🐶;True\nc;🐱;False\n".encode(),
    ],
)
def test_headerless_formats_parse_identically(tmp_path, content):
    (tmp_path / "pairs").write_bytes(content)
    assert [row.cells for row in read_headerless_rows(tmp_path / "pairs", ["phrase", "emoji"])] == [
        ["a, b", "🐶"],
        ["c", "🐱"],
    ]


def test_unquoted_comma_is_rejected(tmp_path):
    (tmp_path / "pairs").write_bytes("c,🐱\na, b,🐶\n".encode())
    with pytest.raises(InvalidFile, match="line 2: expected phrase, emoji"):
        read_headerless_rows(tmp_path / "pairs", ["phrase", "emoji"])
