"""Archives, compressed files, Parquet and NumPy arrays, for every task type and at the limits."""

import bz2
import gzip
import io
import lzma
import pickle
import warnings
import zipfile
from compression import zstd
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring import InvalidFile, Limits, detect_task, score
from tests.scoring.test_properties import fast_settings
from tests.support.archives import build_zip
from tests.support.binary_formats import build_npy, build_npz, build_parquet, build_tar

GOLD, RUN = b"a\nb\na\nb\n", b"a\nb\na\na\n"
SMALL_LIMITS = Limits(unpacked_bytes=200_000, members=5)
# Each type's column name, gold values and predicted values.
RECORDS = {
    "classification": ("label", ["a", "b", "a"], ["a", "b", "b"]),
    "ranking": ("label", ["a", "b", "a"], [["a", "b"], ["b", "a"], ["b", "a"]]),
    "multilabel": ("labels", [["a", "b"], [], ["a"]], [["a"], [], ["a", "b"]]),
    "regression": ("score", [0.5, 0.25, 1.5], [0.5, 1.0, 2.0]),
    "probability": ("label", [0, 1, 1], [0.5, 0.25, 0.75]),
    "sequence": ("tags", [["B-X", "O"], ["O"], ["B-Y"]], [["B-X", "O"], ["B-X"], ["O"]]),
    "span": ("spans", [[{"start": 0, "end": 4}], [], [{"start": 1, "end": 2}]], [[{"start": 0, "end": 2}], [], []]),
    "generation": ("text", ["a b c d", "é f", "g h"], ["a b c d", "é", "g"]),
    "qa": ("answers", [["a b"], ["c", "d"], ["e"]], ["a", "d", "f"]),
    "retrieval": ("documents", [["a"], ["b", "c"], ["d"]], [["x", "a"], ["b"], ["y"]]),
}


def build_duplicate_zip(first, second):
    output = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(output, "w") as archive:
        archive.writestr("run.txt", first)
        archive.writestr("run.txt", second)
    return output.getvalue()


CONTAINERS = {
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
    "duplicate zip entries": lambda content: build_duplicate_zip(content, content),
    **{
        f"tar {codec}": lambda content, codec=codec: build_tar(
            [("./out/run", content), ("./out/._run", b"\0\5"), ("README", b"Hello")], f"w:{codec}"
        )
        for codec in ("", "gz", "bz2", "xz", "zst")
    },
}


def build_npy_header(shape, dtype="<i8"):
    output = io.BytesIO()
    np.lib.format.write_array_header_1_0(output, {"descr": dtype, "fortran_order": False, "shape": shape})
    return output.getvalue()


def build_repeated_text(row_count):
    return pa.DictionaryArray.from_arrays([0] * row_count, ["x" * 10_000])


@pytest.mark.parametrize("name", CONTAINERS)
def test_packed_gold_and_run_score_as_unpacked(name):
    pack = CONTAINERS[name]
    assert score(pack(GOLD), pack(RUN)).scores == score(GOLD, RUN).scores
    assert score(GOLD, pack(build_npy(RUN.decode().split()))).scores["accuracy"] == 0.75


@pytest.mark.parametrize("name", CONTAINERS)
def test_decompression_stops_at_the_limit(name):
    with pytest.raises(InvalidFile, match="unpacks to more than"):
        score(GOLD, CONTAINERS[name](b"a\n" * 200_000), limits=SMALL_LIMITS)


@pytest.mark.parametrize("task_type", RECORDS)
def test_parquet_scores_as_json(task_type):
    name, *columns = RECORDS[task_type]
    gold, run = ([{"id": f"t{index}", name: value} for index, value in enumerate(values)] for values in columns)
    actual = score(build_parquet(gold), build_parquet(run[::-1], row_group_size=2), type=task_type)
    assert actual.scores == score(gold, run, type=task_type).scores


@pytest.mark.parametrize("task_type", ["classification", "ranking", "regression", "probability", "generation"])
def test_numpy_arrays_score_as_json(task_type):
    name, gold, run = RECORDS[task_type]
    expected, ids = score(gold, run, type=task_type).scores, ["t7", "t8", "t9"]
    assert score(build_npy(gold), build_npz(arr_0=run), type=task_type).scores == expected
    named_gold, named_run = build_npz(id=ids, **{name: gold}), build_npz(id=ids[::-1], predictions=run[::-1])
    assert score(named_gold, named_run, type=task_type).scores == expected


def test_tar_holds_several_references():
    gold = build_tar([("a.txt", b"x y\nz\n"), ("b.txt", b"x\nw\n")], "w:gz")
    assert score(gold, b"x\nz\n", type="generation", metrics="exact_match").scores == {"exact_match": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_duplicate_zip(GOLD, RUN), "two different files named 'run.txt'"),
        (build_tar([("run.txt", GOLD), ("./run.txt", RUN)]), "two different files named 'run.txt'"),
        (build_tar([(f"{index}.md", b"") for index in range(6)]), "more than 5 files"),
        (build_tar([("run.gz", gzip.compress(RUN))]), "another archive"),
        (bz2.compress(b"") * 2000, "too many parts"),
        (pickle.dumps(["a", "b"]), "pickle.*to_csv"),
        (build_npy(["a", "b"], dtype=object), r"pickled.*astype\(str\)"),
        (build_npz(a=np.array([{}]), b=[1]), "pickled"),
        (build_npz(a=[1, 2], b=[1]), "not the columns of one table"),
        (build_npy(np.zeros((2, 2, 2))), r"shape \(2, 2, 2\)"),
        (build_npy_header((10**12, 0)), "more than 2,000,000 rows"),
        (build_npy_header((4, 10**12), "<U0"), "more than 20,000,000 cells"),
        (build_npy_header((4,), "<U100000000"), "damaged"),
        (build_parquet(pa.table({"label": pa.nulls(2_000_001)})), "more than 2,000,000 rows"),
        (build_parquet(pa.table({"label": build_repeated_text(100)}), store_schema=False), "unpacks to more"),
        (
            build_parquet(pa.table({"label": pa.ListArray.from_arrays([0, 100], build_repeated_text(100))})),
            "unpacks to more",
        ),
        (build_zip({"run.parquet": build_parquet([{"label": "a"}])[:-5]}), "Parquet file is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_container_names_the_cause(content, message):
    with pytest.raises(InvalidFile, match=message):
        score(GOLD, content, limits=SMALL_LIMITS)


SAMPLES = [
    *(pack(RUN) for pack in CONTAINERS.values()),
    build_npy(list("abaa")),
    build_npz(id=[1, 2, 3, 4], label=list("abaa")),
    build_parquet([{"label": label, "tags": [label]} for label in "abaa"]),
]


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
@fast_settings
@given(st.integers(0, 2000), st.integers(0, 255), st.booleans())
def test_corrupt_file_is_read_or_refused(sample, index, byte, is_truncated):
    index %= len(sample)
    content = sample[:index] + bytes([byte]) + (b"" if is_truncated else sample[index + 1 :])
    with suppress(InvalidFile):
        assert score(GOLD, content).items == 4
    with suppress(InvalidFile):
        assert detect_task(content).type
