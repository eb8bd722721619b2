"""Finds the images that a page refers to in its competition folder or bundle, and validates logos."""

import hashlib
import io
import posixpath
import re
from collections.abc import Callable
from html import unescape
from urllib.parse import unquote
from xml.etree import ElementTree

from PIL import Image

from competition.definitions.source import SourceFiles
from scoring.errors import UserError

IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
# Each has two groups: the text before a reference, and the reference. The lengths are bounded for linear time.
REFERENCE_PATTERNS = [
    re.compile(r"""(<img\b[^<>]{0,1000}?\ssrc\s*=\s*["']?)((?<=["'])[^"'<>]+|[^\s"'<>]+)""", re.IGNORECASE),
    re.compile(r"(!\[[^\[\]]{0,1000}\]\(\s*<?)((?<=<)[^<>\n]+|[^\s()<>]+)"),
    re.compile(
        rf"(^ {{0,3}}\[[^\[\]\n]+\]: *)(\S+(?:{'|'.join(map(re.escape, IMAGE_EXTENSIONS))}))(?!\S)", re.MULTILINE
    ),
]


def replace_image_references(text: str, replace: Callable[[str], str]) -> str:
    """Apply `replace` to each image reference in `text`, which is Markdown or HTML."""
    for pattern in REFERENCE_PATTERNS:
        text = pattern.sub(lambda match: match[1] + replace(match[2]), text)
    return text


def find_image(source: SourceFiles, page_path: str, reference: str) -> str | None:
    """Return the path of `reference`, which is relative to the page's directory or to the root of `source`."""
    path = unquote(unescape(reference)).lstrip("/")
    if not path.lower().endswith(IMAGE_EXTENSIONS):  # pages are public, so no other file may be published
        return None
    candidates = (posixpath.join(posixpath.dirname(page_path), path), path)
    return next((posixpath.normpath(candidate) for candidate in candidates if candidate in source), None)


def build_image_name(source: SourceFiles, path: str) -> str:
    return hashlib.sha256(source.read_bytes(path)).hexdigest()[:32] + posixpath.splitext(path)[1].lower()


def is_valid_image(name: str, content: bytes) -> bool:
    """The extension selects the content type of the response, and a browser renders SVG only under its own."""
    try:
        if name.lower().endswith(".svg"):
            return ElementTree.fromstring(content).tag.rpartition("}")[2] == "svg"
        Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF", "WEBP")).verify()
    except OSError, SyntaxError, ValueError, LookupError, Image.DecompressionBombError:
        return False
    return True


def validate_logo(name: str, content: bytes) -> None:
    if not is_valid_image(name, content):
        raise UserError(f"{name} is not the image that its name says, or is damaged. Save the logo again.")
