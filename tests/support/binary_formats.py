"""Writers of tar, Parquet and NumPy files."""

import io
import tarfile

import numpy as np
import pyarrow as pa
from pyarrow import parquet


def build_tar(members, mode="w"):
    """`members` are (path, content) pairs, so that a path can repeat."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode=mode) as archive:
        for path, content in members:
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return output.getvalue()


def build_parquet(table, **options):
    """`table` is a list of records or an Arrow table."""
    output = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(table) if isinstance(table, list) else table, output, **options)
    return output.getvalue()


def build_npy(values, **options):
    output = io.BytesIO()
    np.save(output, np.array(values, **options))
    return output.getvalue()


def build_npz(**arrays):
    output = io.BytesIO()
    np.savez_compressed(output, **arrays)
    return output.getvalue()
