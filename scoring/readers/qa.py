"""Answers to questions: SQuAD 1.1 and 2.0, JSON by id, JSON Lines and tables."""

from contextlib import suppress
from typing import Any

from scoring.errors import InvalidFile
from scoring.readers.nested_json import build_json_table, is_json, parse_json
from scoring.readers.records import Items, normalize_content, read_records, select_values
from scoring.readers.table import ParseContext, Table
from scoring.readers.texts import parse_text, parse_texts, select_references
from scoring.task import DEFAULT_LIMITS, Limits

_VALUE_NAMES = ("answers", "answer", "golden_answers", "prediction_text", "answer_text", "text", "label")


def read_gold(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> Items[list[list[str]]]:
    """The accepted answers of each question; none if it is unanswerable."""
    content = normalize_content(content, limits)
    table = _read_squad(content, context) or read_records(content, context, limits, _VALUE_NAMES)
    return select_references(table, context, _VALUE_NAMES, parse_texts)


def read_predictions(content: bytes, context: ParseContext, limits: Limits = DEFAULT_LIMITS) -> list[str]:
    """An empty answer predicts that the question is unanswerable."""
    table = read_records(normalize_content(content, limits), context, limits, _VALUE_NAMES)
    answers = select_values(table, context, _VALUE_NAMES, parse_text, "invalid text").values
    if not any(answers):
        context.notes.append("Every answer is empty, which predicts that no question is answerable.")
    return answers


def _read_squad(content: bytes, context: ParseContext) -> Table | None:
    if not is_json(content) or b'"qas"' not in content:
        return None
    text = content.decode()
    document: Any = None
    with suppress(InvalidFile):
        document = parse_json(text)
    if document is None:  # MRQA has one paragraph a line, after a header record
        lines = [parse_json(line, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        document = {"data": [{"paragraphs": [line for line in lines if isinstance(line, dict) and "qas" in line]}]}
    try:
        records = [
            {
                "id": question.get("qid") or question["id"],
                "answers": [] if question.get("is_impossible") else question["answers"],
            }
            for article in document["data"]
            for paragraph in article["paragraphs"]
            for question in paragraph["qas"]
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise InvalidFile(
            "The file does not follow SQuAD's layout: 'data', 'paragraphs', 'qas', then 'id' and 'answers'.",
            "wrong columns",
        ) from error
    return build_json_table(records, context)
