"""Converts Parquet files and NumPy arrays to JSON, which the readers of all task types accept."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from math import prod
from pathlib import PurePosixPath
from typing import Any

import orjson

from scoring.errors import InvalidFile
from scoring.lazy_imports import LazyModule, np
from scoring.messages import format_examples
from scoring.readers.compression import validate_unpacked_size
from scoring.readers.table import ParseContext, validate_cell_count
from scoring.task import Limits

pa, pc, pq = map(LazyModule, ("pyarrow", "pyarrow.compute", "pyarrow.parquet"))

type ArrayReducer = Callable[[dict[str, Any]], dict[str, Any]]  # replaces arrays, by name, before they become JSON

NPY_SIGNATURE = b"\x93NUMPY"
_PICKLE_SIGNATURE = re.compile(rb"\x80[\2\3][\](c}]|\x80[\4\5]\x95")
_BATCH_SIZE = 4096


def is_binary_table(content: bytes) -> bool:
    return content.startswith((NPY_SIGNATURE, b"PAR1\x15"))


def convert_binary_table(content: bytes, limits: Limits, reduce_arrays: ArrayReducer = dict) -> bytes:
    """Return `content` unchanged unless it is a Parquet or .npy file."""
    if _PICKLE_SIGNATURE.match(content):
        raise InvalidFile(
            "This is a pickle, which is never opened because it can run code. Save the table with to_csv or "
            "to_parquet, or the array with numpy.save.",
            "unreadable file",
        )
    if not is_binary_table(content):
        return content
    if content.startswith(NPY_SIGNATURE):
        return convert_arrays({"": content}, limits, reduce_arrays)
    try:
        return _dump_rows(_iter_parquet_rows(content, limits), limits)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InvalidFile("The Parquet file is damaged or cut off. Save it again.", "unreadable file") from error


def convert_arrays(files: Mapping[str, bytes], limits: Limits, reduce_arrays: ArrayReducer = dict) -> bytes:
    """`files` are the members of an .npz file. Each array becomes a column."""
    arrays = reduce_arrays({PurePosixPath(name).stem: _load_array(content) for name, content in files.items()})
    if len(files) == 1:
        return _dump_rows(_iter_array_rows(*arrays.values()), limits)
    if len(set(map(len, arrays.values()))) > 1 or len(arrays) < len(files):
        raise InvalidFile(
            f"The arrays {format_examples(list(arrays))} are not the columns of one table. "
            "Save only the predictions and their ids.",
            "wrong columns",
        )
    validate_cell_count(sum(array.size for array in arrays.values()))
    rows = zip(*map(_iter_array_rows, arrays.values()), strict=True)
    return _dump_rows((dict(zip(arrays, row, strict=True)) for row in rows), limits)


def _dump_rows(rows: Iterable[Any], limits: Limits) -> bytes:
    output = io.BytesIO()
    for row in rows:
        try:
            output.write((b",\n" if output.tell() else b"[") + orjson.dumps(row, _convert_to_text))
        except orjson.JSONEncodeError as error:
            raise InvalidFile("The file holds a value that is not valid text. Save it again.") from error
        validate_unpacked_size(output.tell(), limits)
    if not output.tell():
        raise InvalidFile("The file is empty: it has no rows of data. Check that it was saved.", "empty file")
    output.write(b"]")
    return output.getvalue()


def _convert_to_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _validate_row_count(row_count: int) -> None:
    ParseContext(bool).validate_row_count(row_count)


def _load_array(content: bytes) -> Any:
    """The header is validated first, because NumPy allocates the shape that it declares."""
    file, npy = io.BytesIO(content), np.lib.format
    try:
        is_version_1 = npy.read_magic(file) == (1, 0)
        shape, _, dtype = npy.read_array_header_1_0(file) if is_version_1 else npy.read_array_header_2_0(file)
        _validate_array_header(shape, dtype)
        if not 0 <= prod(shape) * dtype.itemsize <= len(content):
            raise ValueError
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except InvalidFile:
        raise
    except Exception as error:  # NumPy passes on the errors of Python's tokenizer and parser
        raise InvalidFile("The NumPy file is damaged or cut off. Save it again.", "unreadable file") from error
    if (
        array.dtype.kind == "U"
        and array.nbytes
        and np.frombuffer(array.tobytes(), f"{dtype.str[0]}u4").max() > 0x10FFFF
    ):
        raise InvalidFile("The NumPy file holds invalid text. Save it again.", "unreadable file")
    return array[:, 0] if array.shape[1:] == (1,) else array


def _validate_array_header(shape: tuple[int, ...], dtype: Any) -> None:
    if dtype.hasobject:
        raise InvalidFile(
            "The array holds pickled Python objects, which are never opened because they can run code. Save it with "
            "numpy.save(name, array.astype(str)), or as CSV or JSON.",
            "unreadable file",
        )
    field_types = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    if not 1 <= len(shape) <= (1 if dtype.names else 2) or any(field.kind not in "biufSU" for field in field_types):
        raise InvalidFile(
            f"The array has the shape {str(shape)[:60]} and the type {dtype.name}. "
            "Save one value, or one row of numbers or texts, for each item.",
            "wrong columns",
        )
    _validate_row_count(shape[0])
    validate_cell_count(prod(max(size, 1) for size in shape) * len(field_types))


def _iter_array_rows(array: Any) -> Iterator[Any]:
    for start in range(0, len(array), _BATCH_SIZE):
        rows = array[start : start + _BATCH_SIZE].tolist()
        yield from (dict(zip(array.dtype.names, row, strict=True)) for row in rows) if array.dtype.names else rows


def _iter_parquet_rows(content: bytes, limits: Limits) -> Iterator[dict[str, Any]]:
    """Strings stay dictionary-encoded until their expanded size is known, since a small file may repeat a long one."""
    metadata = pq.read_metadata(pa.BufferReader(content))
    _validate_row_count(metadata.num_rows)
    batch_size, delta_paths = _inspect_parquet_columns(metadata, limits)
    paths = {metadata.schema.column(index).path for index in range(metadata.num_columns)}
    file = pq.ParquetFile(pa.BufferReader(content), metadata=metadata, read_dictionary=sorted(paths - delta_paths))
    names = ["" if name == "__index_level_0__" else name for name in file.schema_arrow.names]  # pandas' unnamed index
    if len(set(names)) < len(names):
        raise InvalidFile("Two columns of the Parquet file have the same name. Rename one.", "wrong columns")
    range_indices = _read_range_indices(file.schema_arrow, metadata.num_rows)
    byte_count = row_count = 0
    for group_index in range(metadata.num_row_groups):
        for batch in file.iter_batches(batch_size, [group_index], use_threads=False):
            validate_unpacked_size(byte_count := byte_count + sum(map(_measure_array, batch.columns)), limits)
            _validate_row_count(row_count := row_count + batch.num_rows)
            indices = {name: list(values[row_count - len(batch) : row_count]) for name, values in range_indices.items()}
            yield from pa.table(indices | dict(zip(names, batch.columns, strict=True))).to_pylist()


def _read_range_indices(schema: Any, row_count: int) -> dict[str, range]:
    """pandas stores an index of evenly spaced integers, even one of ids, in the metadata instead of a column."""
    try:
        ranges = {
            str(index["name"] or ""): range(index["start"], index["stop"], index["step"])
            for index in (schema.pandas_metadata or {}).get("index_columns", ())
            if isinstance(index, dict)
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("The pandas metadata is malformed.") from error
    # An unnamed ascending index only counts the rows, and pandas ignores an index of another length.
    return {name: values for name, values in ranges.items() if len(values) == row_count and (name or values.step < 0)}


def _inspect_parquet_columns(metadata: Any, limits: Limits) -> tuple[int, set[str]]:
    """Validate the declared sizes. Return a batch size within `limits`, and the paths of delta-encoded strings."""
    validate_cell_count(100 * metadata.num_row_groups * metadata.num_columns)  # a chunk is as slow as 100 cells
    cell_count = byte_count = max_row_bytes = 0
    delta_paths = set()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        row_bytes = 0
        for index in range(metadata.num_columns):
            chunk, column = group.column(index), metadata.schema.column(index)
            cell_count += chunk.num_values
            byte_count += chunk.total_uncompressed_size + chunk.num_values * max(column.length, 0)
            if (
                any(encoding.startswith("DELTA") for encoding in chunk.encodings)
                and column.physical_type == "BYTE_ARRAY"
            ):
                delta_paths.add(column.path)  # any value may be as long as the whole chunk
                row_bytes += chunk.total_uncompressed_size * (chunk.num_values if column.max_repetition_level else 1)
        max_row_bytes = max(max_row_bytes, row_bytes)
    validate_cell_count(cell_count)
    validate_unpacked_size(max(byte_count, max_row_bytes), limits)
    return min(_BATCH_SIZE, limits.unpacked_bytes // max(max_row_bytes, 1)), delta_paths


def _measure_array(array: Any) -> int:
    """The size in bytes of an Arrow array whose dictionaries are expanded."""
    if isinstance(array, pa.ExtensionArray):
        return _measure_array(array.storage)
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_measure_array, array.flatten()))
    return _measure_array(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)
