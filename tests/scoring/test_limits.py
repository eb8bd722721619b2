import gzip
import io

import pandas as pd
import pytest

from scoring import InvalidFile, Limits, Task, read_gold, read_predictions
from tests.support.file_formats import create_workbook, create_zip

GOLD = read_gold(b"a\nb\nb\n", Task())
SMALL_LIMITS = Limits(upload_bytes=50_000, unpacked_bytes=60_000, members=20)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a" * 50_001, "larger than 50,000 bytes"),
        (create_zip(es="a" * 60_001), "unpacks to more than 60,000 bytes"),
        (gzip.compress(b"a" * 60_001), "unpacks to more than 60,000 bytes"),
        (create_zip(**{"xl/workbook.xml": " " * 60_001}), "unpacks to more than 60,000 bytes"),
        (create_zip(**{f"file{index}": "" for index in range(21)}), "more than 20 files"),
        (gzip.compress(b"") * 2000, "too many parts"),
        (create_zip(es=gzip.compress(b"a\nb\nb")), "holds another archive"),
        (gzip.compress(create_zip(es="a\nb\nb")), "holds another archive"),
        (create_zip(es="a\nb\nb")[:-30], "damaged or cut off"),
        (create_zip(en="a\nb\nb"), "another subtask's file"),
        (create_zip(**{"xl/workbook.xml": "?"}), "workbook is damaged"),
        (b"[" * 40_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_over_limit_is_rejected(content, message):
    with pytest.raises(InvalidFile, match=message):
        read_predictions(content, GOLD, member="es", other_members=["en"], limits=SMALL_LIMITS)


def test_file_at_limits_is_accepted():
    files = {f"file{index}": "" for index in range(19)} | {"es": "b\nb\na".ljust(60_000)}
    assert read_predictions(create_zip(**files), GOLD, member="ES", limits=SMALL_LIMITS).values.tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (lambda: b"a\n" * 2_000_001, "more than 2,000,000 rows"),
        (lambda: (b"1," * 5000 + b"1\n") * 4001, "more than 20,000,000 cells"),
        (lambda: b"[" + b"[]," * 5_000_000 + b"1]", "more than 20,000,000 cells"),
        (lambda: create_zip(**{"xl/workbook.xml": b"<c/>" * 8_000_001}), "more than 2,000,000 cells"),
    ],
)
def test_table_over_row_or_cell_limit_is_rejected(build_content, message):
    with pytest.raises(InvalidFile, match=message):
        read_gold(build_content(), Task())


def test_line_count_far_above_item_count_is_rejected():
    with pytest.raises(InvalidFile, match="far more lines than the 3 items"):
        read_predictions(b"a\n" * 200_000, GOLD)


def test_workbook_needs_exactly_one_data_sheet():
    run, buffer = pd.DataFrame({"label": list("bba")}), io.BytesIO()
    assert read_predictions(create_zip(run=create_workbook(run)), GOLD).values.tolist() == [1, 1, 0]
    with pd.ExcelWriter(buffer) as writer:
        run.to_excel(writer, sheet_name="first")
        run.to_excel(writer, sheet_name="second")
        run.to_excel(writer, sheet_name="Read me")
    with pytest.raises(InvalidFile, match=r"several sheets with data: 'first', 'second'\. Keep"):
        read_predictions(buffer.getvalue(), GOLD)
