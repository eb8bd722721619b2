"""gzip, bzip2, xz and Zstandard streams, decompressed within limits."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from compression import zstd
from typing import Any, NamedTuple

from scoring.errors import InvalidFile
from scoring.task import MEGABYTE, Limits


class Codec(NamedTuple):
    name: str
    signature: bytes  # a regular expression
    stream_markers: tuple[bytes, ...]  # one of these is in the header of each concatenated stream
    open_stream: Callable[[io.BytesIO], Any]


_CODECS = (
    Codec("gzip", rb"\x1f\x8b", (b"\x1f\x8b\x08",), gzip.open),
    Codec("bzip2", rb"BZh\d(1AY&SY|\x17rE8P)", (b"BZh",), bz2.open),
    Codec("xz", rb"\xfd7zXZ", (b"\xfd7zXZ",), lzma.open),
    Codec("zstd", rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18", (b"\x28\xb5\x2f\xfd", b"*M\x18"), zstd.open),
)


def find_codec(content: bytes) -> Codec | None:
    return next((codec for codec in _CODECS if re.match(codec.signature, content)), None)


def decompress_stream(content: bytes, limits: Limits, prefix_size: int | None = None) -> bytes:
    """With `prefix_size`, return only that many bytes. Uncompressed `content` is returned unchanged."""
    if not (codec := find_codec(content)):
        return content
    if sum(map(content.count, codec.stream_markers)) > 20 * limits.members + 1000:  # bgzip writes one stream per 64 kB
        raise InvalidFile(f"The {codec.name} archive has too many parts. Compress it again.", "too large")
    unpacked = io.BytesIO()
    try:
        with codec.open_stream(io.BytesIO(content)) as file:
            if prefix_size:
                return bytes(file.read(prefix_size))
            while chunk := file.read(MEGABYTE):
                validate_unpacked_size(unpacked.tell() + len(chunk), limits)
                unpacked.write(chunk)
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        message = f"The {codec.name} archive is damaged or cut off. Compress it again."
        raise InvalidFile(message, "damaged archive") from error
    return unpacked.getvalue()


def validate_unpacked_size(size: int, limits: Limits) -> None:
    if size > limits.unpacked_bytes:
        raise InvalidFile(
            f"The file unpacks to more than {format_size(limits.unpacked_bytes)}. Leave out what is not needed.",
            "too large",
        )


def format_size(size: int) -> str:
    return f"{size / MEGABYTE:,.0f} MB" if size >= MEGABYTE else f"{size:,} bytes"
