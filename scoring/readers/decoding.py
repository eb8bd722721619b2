"""Converts UTF-16, UTF-32 and Windows-1252 text to UTF-8."""

import re

from charset_normalizer import from_bytes

from scoring.errors import InvalidFile

# On a column of labels, the library cannot distinguish one code page from another, so it gets only the commonest.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# A UTF-8 character or a word of another script, which Windows-1252 would garble.
_FOREIGN_BYTES = re.compile(rb"[\x80-\xff]{3,}|[\xc2-\xdf][\x80-\xbf]")
_ASCII_BYTES = bytes(range(128))


def convert_to_utf8(content: bytes, notes: list[str]) -> bytes:
    """Valid UTF-8 is returned unchanged."""
    # The library's noise measure prefers garbled text to emojis. With a sample of one byte, only validity counts.
    match = from_bytes(
        content, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match and match.encoding != "cp1252":
        return content if match.encoding == "utf_8" else str(match).encode()
    if b"\0" in content:
        raise InvalidFile("This is not a text, JSON, xlsx or Parquet file. Save it as UTF-8 text.", "unreadable file")
    if not match or not _is_western_text(content):
        line_number = content.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise InvalidFile(f"Line {line_number} is not UTF-8 text. Save the file as UTF-8.", "unreadable file")
    notes.append("The file is not UTF-8, so it was read as Windows-1252. If that garbles letters, save it as UTF-8.")
    return str(match).encode()


def _is_western_text(content: bytes) -> bool:
    """Whether most non-ASCII bytes are single accented letters or punctuation marks."""
    foreign_count = len(content) - len(_FOREIGN_BYTES.sub(b"", content))
    return 2 * foreign_count < len(content.translate(None, _ASCII_BYTES))
