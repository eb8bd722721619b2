"""Reads a roster, as a university system exports it: CSV or xlsx, with a header and any other columns."""

import csv
import io
import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from competition.core.text import fold_accents
from competition.mail.recipients import Recipient, validate_recipient
from scoring.errors import UserError
from scoring.readers.archives import is_workbook, unpack_file
from scoring.readers.table import ParseContext
from scoring.readers.workbook import read_workbook
from scoring.task import MEGABYTE, Limits

MAX_STUDENTS = 5000
MAX_COLUMNS = 200
MAX_PREAMBLE_ROWS = 20  # titles above the header
ROSTER_LIMITS = Limits(upload_bytes=5 * MEGABYTE, unpacked_bytes=30 * MEGABYTE)
BLANK_ROW = re.compile(r"```\w*|[-=_~*]*")  # also a Markdown fence, or a horizontal rule
# These match a column title after `fold_title`.
EMAIL_TITLE = re.compile(r".*(e?mail|correo|courriel)(address|adresse|electronico)?")
OWN_EMAIL_TITLE = re.compile(r"(student|university|school)?e?mail(address|adresse)?")  # not an advisor's
FULL_NAME_TITLE = re.compile(r"student|(student|full|display)?name|nombre")
FIRST_NAME_TITLE = re.compile(r"(student)?(first|given|fore)names?|vorname|prenom")
LAST_NAME_TITLE = re.compile(r"(student)?(last|family|sur)name|nachname|nom|apellidos?")
ID_TITLE = re.compile(r"(student|user|sisuser|net|orgdefined)?id(number)?|student(no|number)|matri\w+|username")


class Student(NamedTuple):
    recipient: Recipient
    key: str  # identifies the student when the roster is imported again
    cells: dict[str, str]


@lru_cache(maxsize=MAX_COLUMNS)
def fold_title(title: str) -> str:
    return re.sub(r"[\W_]", "", fold_accents(title))


def find_cell(cells: dict[str, str], title_pattern: re.Pattern[str]) -> str:
    return next((value for title, value in cells.items() if value and title_pattern.fullmatch(fold_title(title))), "")


def build_student(cells: dict[str, str]) -> Student:
    """Without a column of e-mail addresses, as in a Canvas export, any cell that is one is used."""
    email_titles = (OWN_EMAIL_TITLE, EMAIL_TITLE)
    email_title = next(
        (pattern for pattern in email_titles if any(map(pattern.fullmatch, map(fold_title, cells)))), None
    )
    addresses = (value for value in cells.values() if re.fullmatch(r"[^\s@]+@[^\s@]+", value))
    address = find_cell(cells, email_title) if email_title else next(addresses, "")
    first_name, last_name, full_name, student_id = (
        find_cell(cells, pattern) for pattern in (FIRST_NAME_TITLE, LAST_NAME_TITLE, FULL_NAME_TITLE, ID_TITLE)
    )
    name = f"{first_name} {last_name}" if first_name and last_name else full_name or first_name or last_name
    recipient = Recipient(name or ("" if address else student_id), address)
    return Student(recipient, address.lower() or student_id or name, cells)


def read_roster(content: bytes) -> list[Student]:
    rows = [(number, [" ".join(cell.split()) for cell in row]) for number, row in enumerate(read_rows(content), 1)]
    rows = [(number, row) for number, row in rows if not BLANK_ROW.fullmatch("".join(row))]
    header_index = find_header([row for _, row in rows[:MAX_PREAMBLE_ROWS]])
    header, body = rows[header_index][1], rows[header_index + 1 :]
    if not 0 < len(body) <= MAX_STUDENTS or len(header) > MAX_COLUMNS:
        raise UserError(
            f"A roster has 1 to {MAX_STUDENTS:,} students below its header, and up to {MAX_COLUMNS} columns."
        )
    titles = [
        f"{title} (column {index + 1})".strip() if not title or title in header[:index] else title
        for index, title in enumerate(header)
    ]
    students: dict[str, Student] = {}
    for number, row in body:
        student = build_student(dict(zip(titles, row + [""] * len(titles), strict=False)))
        if student.recipient == ("Points Possible", ""):  # the second header row of a Canvas gradebook
            continue
        try:
            validate_student(student, row[len(titles) :], students)
        except UserError as error:
            raise UserError(f"Row {number}: {error} Nobody was invited.") from error
        students[student.key] = student
    return list(students.values())


def validate_student(student: Student, extra_cells: list[str], earlier_students: dict[str, Student]) -> None:
    if any(extra_cells):
        raise UserError("It has more cells than the header has columns.")
    if not student.key:
        raise UserError("It has no name, student id or e-mail address.")
    validate_recipient(student.recipient)
    if student.key in earlier_students:
        raise UserError(f"An earlier row also has {student.key}. Keep one row for each student.")


def find_header(rows: list[list[str]]) -> int:
    """The header is the first row with the most recognized titles. Failing that, it precedes the first address."""
    patterns = (EMAIL_TITLE, FULL_NAME_TITLE, FIRST_NAME_TITLE, LAST_NAME_TITLE, ID_TITLE)
    first_data_index = next((index for index, row in enumerate(rows) if "@" in "".join(row[1:])), len(rows))
    title_counts = [
        sum(any(pattern.fullmatch(fold_title(cell)) for pattern in patterns) for cell in row if "@" not in cell)
        for row in rows
    ]
    if any(title_counts):
        return title_counts.index(max(title_counts))
    if 0 < first_data_index < len(rows):
        return first_data_index - 1
    raise UserError("The roster needs a header row, with a column such as Name, Student ID or Email.")


def read_rows(content: bytes) -> list[list[str]]:
    content = unpack_file(content, ROSTER_LIMITS, [])
    if is_workbook(content, ROSTER_LIMITS):
        grid = read_workbook(content, ParseContext(bool, item_count=MAX_STUDENTS), ROSTER_LIMITS)
        return list(map(list, grid.rows))
    text = content.decode("utf-8-sig")
    if "\0" in text:
        raise UserError("The roster is not a CSV or xlsx file. Save it as one of those.")

    def count_header_cells(delimiter: str) -> int:
        """A delimiter inside names, such as the comma of "Lovelace, Ada", does not divide the header."""
        rows = list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), MAX_PREAMBLE_ROWS))
        try:
            return len(rows[find_header(rows)])
        except UserError:
            return 0

    try:
        delimiter = max("\t;,", key=count_header_cells)
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))
    except csv.Error as error:
        raise UserError(f"The roster is not valid CSV: {error}.") from error
